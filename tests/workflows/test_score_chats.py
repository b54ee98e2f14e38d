"""What chat models, fine-tuning libraries and annotation programs write."""

import json

import pytest

from diffjax.datasets.pairs import read_pairs
from diffjax.errors import DataError
from diffjax.files.captions.matching import read_matched
from diffjax.files.delimited import format_csv
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.text.no_change import says_no_change
from tests.workflows.test_score_files import SAID, TRUTH, matches

FIRST = {id_: texts[0] for id_, texts in TRUTH.items()}


def chat(answer, question="<image><image>Say what is new."):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


def worded(form):
    return {id_: form.replace("{}", text) for id_, text in SAID.items()}


@pytest.mark.parametrize(
    ("said", "truth", "other"),
    [
        ("response", "labels", lambda id_: {"messages": chat(SAID[id_])}),
        ("predict", "label", lambda _: {"prompt": "user\nSay what is new.\nassistant\n"}),
        ("output", "target", lambda _: {"text": "Say what is new."}),
        ("response", "caption", lambda _: {}),
    ],
)
def test_of_two_columns_that_could_be_meant_neither_is_guessed(said, truth, other):
    log = [{said: SAID[id_], truth: FIRST[id_]} | other(id_) for id_ in SAID]
    with pytest.raises(
        DataError, match="say which is which with --columns=prediction:NAME,reference:NAME"
    ):
        read_matched(log, log)
    matched = read_matched(log, log, columns=f"prediction:{said},reference:{truth}")
    assert matched.predictions == list(SAID.values())
    assert matched.references == [(text,) for text in FIRST.values()]


def test_a_class_label_is_no_rival_of_the_captions():
    assert matches(SAID, [{"id": id_, "text": TRUTH[id_], "label": "kite"} for id_ in SAID])


def test_a_column_that_repeats_the_predictions_is_not_the_references():
    log = [{"id": id_, "response": text, "messages": chat(text)} for id_, text in SAID.items()]
    with pytest.raises(DataError, match="'messages' repeats the prediction in every row"):
        read_matched(log, log)
    chats = [{"id": row["id"], "messages": row["messages"]} for row in log]
    assert "Every prediction, read from 'response'" in read_matched(log, chats).warnings[0]


@pytest.mark.parametrize(
    "write",
    [
        lambda texts: json.dumps({"text": texts}),
        lambda texts: json.dumps({"text": texts}, indent=1),
        lambda texts: json.dumps(texts, indent=1),
        lambda texts: str({"caption": texts}),
        lambda texts: str(tuple(texts)),
        lambda texts: f"{{'text': array({texts}, dtype=object)}}",
        lambda texts: str([json.dumps({"raw": text}) for text in texts]),
    ],
)
def test_an_object_in_a_cell_is_read_as_in_json(tmp_path, write):
    rows = [[id_, f"{id_}a", f"{id_}b", write(texts)] for id_, texts in TRUTH.items()]
    table = tmp_path / "export.csv"
    table.write_text(format_csv(["id", "before", "after", "caption"], rows))
    assert matches(worded('{"caption": "{}"}'), table)
    assert {pair.id: list(pair.captions) for pair in read_pairs(table).pairs} == TRUTH


def test_other_text_in_brackets_stays_text():
    for text in ("{the kite} is {gone}", '{"a", "b"}', "('left')", '{"caption": "cut o'):
        assert read_matched({1: text}, {1: "x"}).predictions == [text]
    with pytest.raises(DataError, match="an object with the keys"):
        read_matched({1: '{"added": "a kite"}'}, {1: "x"})


@pytest.mark.parametrize(
    "form",
    [
        "<think>\nThe lawn is alike.\n</think>\n\n{}",
        "The lawn is alike.</think>{}",
        "<reasoning>The lawn.</reasoning><answer>{}</answer>",
        "<|channel|>analysis<|message|>The lawn.<|end|><|channel|>final<|message|>{}<|return|>",
    ],
)
def test_reasoning_is_removed_and_counted(form):
    assert matches(worded(form), TRUTH)
    warning = read_matched(worded(form), TRUTH).warnings[0]
    assert warning.startswith("4 of 4 predictions hold a model's reasoning")


def test_an_answer_that_ends_inside_its_reasoning_is_empty():
    matched = read_matched(SAID | {"1": "<think>\nThe lawn and the"}, TRUTH)
    assert matched.predictions[0] == "" and "1 of 4 predictions were cut" in matched.warnings[0]


@pytest.mark.parametrize(
    ("form", "kind"),
    [
        *((form, "Markdown") for form in ("**Change:** {}", "### {}", "- {}", "```\n{}\n```")),
        ('Here it is: {"caption": "{}"}', "JSON"),
        ("<|im_start|>user\nWhat?<|im_end|>\n<|im_start|>assistant\n{}<|im_end|>", "the prompt"),
        ("user\nWhat?\nassistant\n{}", "the prompt"),
        ("USER: What? ASSISTANT: {}", "the prompt"),
        ("Say what is new in the second image. {}", "the prompt"),
    ],
)
def test_markup_and_prompts_are_named(form, kind):
    assert kind in read_matched(worded(form), TRUTH).warnings[0]


def test_a_caption_denies_a_change_if_each_of_its_sentences_does():
    assert says_no_change("The two photos appear to be identical. There are no visible changes.")
    assert says_no_change("There are no significant changes; the garden looks the same.")
    assert says_no_change("No, nothing has changed in the garden.")
    assert not says_no_change("The lawn is unchanged. Snow now covers the shed roof.")
    assert not says_no_change("No.")


def test_denials_in_too_many_words_are_named(make_pairs):
    long = "After a careful look I found no differences worth a mention"
    pairs = make_pairs([["a kite came"], ["there is no change"], [long]])
    said = ["a kite came", "I do not think that anything moved", "a van left"]
    summary = evaluate_captions(pairs, said, metrics=(), use_java=False).summary
    alarm, label = summary["warnings"]
    assert "only short denials" in alarm and said[1] in alarm and long in label


def with_paths(folder, captions):
    return [
        {"pre_image": f"{folder}{n}/pre.png", "post_image": f"{folder}{n}/post.png"}
        | {"change_caption": text}
        for n, text in captions.items()
    ]


@pytest.mark.parametrize("folder", ["../copy/gardens/plot", "C:\\data\\gardens\\plot", "plot"])
def test_a_path_matches_one_that_it_ends_with(folder):
    said, truth = with_paths(folder, SAID)[::-1], with_paths("gardens/plot", TRUTH)
    assert matches(said, truth) and "4 ids were matched" in read_matched(said, truth).warnings[0]


def test_ids_that_differ_in_their_folders_match_only_on_request():
    said = {f"backup/{id_}a.png|backup/{id_}b.png": text for id_, text in reversed(SAID.items())}
    truth = {f"test/{id_}a.png|test/{id_}b.png": texts for id_, texts in TRUTH.items()}
    for by_order in (False, True):
        with pytest.raises(DataError, match=r"differ only in their folders.*--by_file_name"):
            read_matched(said, truth, by_order=by_order)
    assert matches(said, truth, by_file_name=True)


@pytest.mark.parametrize(
    "row",
    [
        lambda question, answer: {"messages": chat(answer, question)},
        lambda question, answer: {"messages": chat(answer, [{"type": "text", "text": question}])},
        lambda question, answer: {"question": question, "answer": answer},
    ],
)
def test_several_questions_about_a_pair_are_named(tmp_path, row):
    def rows(question, answers):
        return [{"images": [f"{n}a", f"{n}b"]} | row(question, x) for n, x in answers.items()]

    table, captions = tmp_path / "chats.json", rows("What is new?", FIRST)
    table.write_text(json.dumps(captions))
    assert not any("different questions" in warning for warning in read_pairs(table).warnings)
    table.write_text(json.dumps(captions + rows("<image>How many?", {1: "1", 2: "1"})))
    matched = read_matched({f"{id_}a|{id_}b": text for id_, text in SAID.items()}, table)
    for warnings in (read_pairs(table).warnings, matched.warnings):
        assert "2 different questions: 'what is new?' (4), 'how many?' (2)" in warnings[0]


def test_an_inner_list_of_sentences_is_one_caption(tmp_path):
    captions = [["a kite came.", "the gate is shut."], ["the gate closed.", "a kite is new."]]
    joined = ("a kite came. the gate is shut.", "the gate closed. a kite is new.")
    table = tmp_path / "pairs.json"
    table.write_text(json.dumps([{"id": 1, "before": "a", "after": "b", "captions": captions}]))
    matched, dataset = read_matched({1: "a kite"}, table), read_pairs(table)
    assert matched.references == [joined] == [pair.captions for pair in dataset.pairs]
    assert all("2 lists of sentences" in own.warnings[0] for own in (matched, dataset))
