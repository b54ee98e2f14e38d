from pathlib import Path

import pytest

from diffjax.metrics.comparison import compare
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.metrics.summary import format_summary, score_keys
from diffjax.metrics.verdict import verdict
from diffjax.records import Caption, Change, Pair

REFERENCES = ["a dent at the top", "a dent at the top left", "a dent and a crack, top", "no change"]
FACTS = {
    "kind": {"0": ("dent",), "1": ("dent",), "2": ("dent", "crack"), "elsewhere": ("stain",)},
    "place": {"0": ("top",), "1": ("top left",), "2": ("top", "top")},
}
SAID = ["Dent, at the top.", "a dent at the top", "a dent and a stain at the top", "a dent"]


def scored(captions=SAID, references=REFERENCES, facts=FACTS, change=None, **others):
    pairs = [Pair(str(i), Path(), Path(), (r,), change=change) for i, r in enumerate(references)]
    return evaluate_captions(pairs, captions, facts=facts, use_java=False, **others)


def cells(table):
    labels, rows = table["labels"], enumerate(table["counts"])
    return {(labels[a], labels[b]): n for a, row in rows for b, n in enumerate(row) if n}


def test_facts_are_shares_of_the_changed_pairs_with_intervals():
    evaluation = scored()
    summary, keys = evaluation.summary, ["facts", "fact_kind", "fact_place"]
    assert [summary[key] for key in keys] == pytest.approx([1 / 3, 2 / 3, 2 / 3])
    assert score_keys([summary])[:3] == keys and set(keys) <= summary["intervals"].keys()
    assert evaluation.faults == [
        "",
        "the wrong place",
        "the wrong kind",
        "a change where there is none",
    ]
    assert summary["facts_details"]["wrong_cases"][1] == {
        "id": "2",
        "caption": SAID[2],
        "facts": {"kind": {"true": ["crack", "dent"], "stated": ["dent", "stain"]}},
    }
    assert "place: states “top”, should state “top left”" in format_summary(summary)
    assert verdict(summary).startswith("The caption has every fact right (kind, place) for 33.3%")


def test_facts_change_no_other_score():
    plain, checked = scored(facts={}).summary, scored().summary
    assert not any(key.startswith("fact") for key in plain)
    assert all(checked[key] == plain[key] for key in score_keys([plain]))


@pytest.mark.parametrize(("change", "share"), [(None, 0), (Change("change"), 0.5)])
def test_a_pair_without_phrases_counts_only_if_the_table_calls_it_changed(change, share):
    references, facts = ["eine Delle", "alles wie vorher"], {"art": {"0": ("Delle",)}}
    assert scored(["alles wie vorher"] * 2, references, facts, change).summary["facts"] == share


def test_the_confusion_table_counts_each_true_phrase():
    said = ["nothing", "dent and crack", "a stain", "no change"]
    assert cells(scored(said).summary["facts_details"]["confusion"][0]) == {
        ("dent", "(none)"): 1,
        ("dent", "dent"): 1,
        ("(none)", "crack"): 1,
        ("dent", "stain"): 1,
        ("crack", "stain"): 1,
    }
    several = scored(["a crack and a stain", *REFERENCES[1:]]).summary["facts_details"]
    assert cells(several["confusion"][0])["dent", "(several)"] == 1


def test_a_large_vocabulary_gives_bounded_details():
    names = [f"part{i}" for i in range(300)]
    facts = {"part": {str(i): (name,) for i, name in enumerate(names)}}
    said = names[:100] + names[101:] + names[100:101]
    summary = scored(said, names, facts, metrics=["rouge"]).summary
    details = summary["facts_details"]
    table = cells(details["confusion"][0])
    assert (details["wrong"], len(details["wrong_cases"])) == (200, 100)
    assert len(details["confusion"][0]["labels"]) <= 16 and sum(table.values()) == 300
    assert sum(count for (true, stated), count in table.items() if true == stated) == 100
    assert max(map(len, format_summary(summary).splitlines())) <= 100


@pytest.mark.parametrize("name", ["details", "cider", "bleu", "Defect Kind"])
def test_a_column_of_any_name_gets_a_key_of_its_own(name):
    summary = scored(facts={name: FACTS["kind"]}).summary
    assert summary[f"fact_{name.lower().replace(' ', '_')}"] == pytest.approx(2 / 3)
    assert summary["cider"] == scored().summary["cider"]


@pytest.mark.parametrize(
    ("said", "confidences", "auc"),
    [
        (SAID, [0.9, 0.2, 0.3, 1.0], 1.0),
        (SAID, [0.5, 0.5, 0.9, 0.0], 0.25),
        (SAID, [None] * 4, None),
        (REFERENCES, [0.9, 0.2, 0.3, 1.0], None),
    ],
)
def test_confidence_auc_ranks_right_against_wrong_captions(said, confidences, auc):
    findings = [Caption("", confidence=confidence) for confidence in confidences]
    assert scored(said, findings=findings).summary.get("confidence_auc") == auc


def test_only_scores_of_the_same_facts_are_compared():
    first = scored().statistics
    assert compare(scored(REFERENCES).statistics, first)["facts"].difference == pytest.approx(2 / 3)
    fewer = compare(scored(facts={"kind": FACTS["kind"]}).statistics, first)
    assert "fact_kind" in fewer and "facts" not in fewer


def test_facts_that_cannot_be_judged_bring_a_warning():
    codes = scored(facts={"kind": dict.fromkeys("012", ("type_7",))}).summary
    assert any("0% of the references" in warning for warning in codes["warnings"])
    calm = scored(["a dent"], ["no change"]).summary
    assert "facts" not in calm and any("Facts were not" in text for text in calm["warnings"])


def test_the_commonest_phrase_is_a_share_of_the_captions_that_state_a_change():
    stock, own = "beside the road on bareland", "at the top of it"
    said = [
        f"a house {stock} {stock}",
        f"Two villas {stock}.",
        "a shed",
        "there is no change at all",
    ]
    references = [f"one {stock}", f"a barn {own}", f"two sheds {own}", "no change"]
    summary = scored(said, references, {}).summary
    assert summary["commonest_phrase_share"] == pytest.approx(2 / 3)
    assert summary["commonest_phrase"] == {
        "phrase": stock,
        "captions": 3,
        "share_in_references": 1 / 3,
        "references_phrase": own,
        "references_share": 2 / 3,
    }
    assert f"“{stock}” is in 67%" in format_summary(summary)
    assert scored(["a shed"] * 4, references, {}).summary["commonest_phrase_share"] == 0
    assert "commonest_phrase_share" not in scored(["no change"] * 4, references, {}).summary
