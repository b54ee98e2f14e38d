"""The forms in which the field keeps predictions and references, against known scores."""

import csv
import json

import openpyxl
import pytest

from diffjax.cli.score import main
from diffjax.datasets.pairs import read_pairs
from diffjax.errors import DataError
from diffjax.files.captions.matching import read_matched
from diffjax.files.delimited import format_csv
from diffjax.text.no_change import says_no_change
from diffjax.workflows.score import score

SAID = {
    "1": "a red kite is stuck in the tree",
    "2": "the garden gate is now shut",
    "3": "two deck chairs were folded away",
    "4": "snow now covers the shed roof",
}
TRUTH = {
    "1": ["a red kite is stuck in the oak tree", "a kite hangs from a branch"],
    "2": ["the garden gate is now shut tight", "someone closed the gate"],
    "3": ["both deck chairs were folded away", "the chairs are gone"],
    "4": ["snow now covers the roof of the shed", "the shed is white with snow"],
}
RIGHT = [0.763, 0.843, 4.210]
CLEAN = read_matched(SAID, TRUTH)


def scores(*sources, **options):
    summary = score(*sources, "bleu,rouge,cider", **options)
    return [round(summary[key], 3) for key in ("bleu4", "rouge_l", "cider")]


def matches(*sources, **options):
    """Whether the captions are paired as in the clean files, which spares starting Java."""
    matched = read_matched(*sources, **options)
    return (matched.predictions, matched.references) == (CLEAN.predictions, CLEAN.references)


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        if name.endswith(".csv"):
            with path.open("w", newline="") as file:
                csv.writer(file).writerows(content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return write


def test_the_clean_files_have_the_known_scores():
    assert scores(SAID, TRUTH) == RIGHT


def test_lists_of_words_are_sentences():
    first = {id_: texts[0].split() for id_, texts in TRUTH.items()}
    assert scores(SAID, first) == [0.707, 0.843, 7.416]
    assert "4 lists of words" in read_matched(SAID, first).warnings[0]
    nested = {id_: [text.split() for text in texts] for id_, texts in TRUTH.items()}
    assert matches({id_: text.split() for id_, text in SAID.items()}, nested)


def test_decoder_markers_are_removed_and_named():
    forms = ["<START> {} <END>", "{}</s>", "[CLS] {} <pad> <pad>", "{}<|im_end|>"]
    said = {id_: form.format(SAID[id_]) for id_, form in zip(SAID, forms, strict=True)}
    assert matches(said, TRUTH)
    (warning,) = read_matched(said, TRUTH).warnings
    assert "4 of 4 predictions" in warning and "<START>, <END>, </s>, [CLS], <pad>" in warning


def test_an_unknown_word_stays_and_is_named():
    matched = read_matched({1: "a <unk> left"}, {1: "a van left"})
    assert matched.predictions == ["a <unk> left"] and "(<unk>)" in matched.warnings[0]


def test_references_of_all_splits(save, capsys):
    said, truth = save("p.json", SAID), save("r.json", TRUTH | {"5": ["a ladder"], "6": ["ice"]})
    with pytest.raises(DataError, match="--only_predicted"):
        score(said, truth)
    flags = ["--only_predicted", "--json", "--metrics=cider"]
    main([f"--predictions={said}", f"--references={truth}", *flags])
    summary = json.loads(capsys.readouterr().out)
    assert round(summary["cider"], 3) == 4.210 and "2 of the 6 ids" in summary["warnings"][0]


@pytest.mark.parametrize("form", ["00000{}.png", "{}.JPG", "test/{}.tif"])
def test_ids_with_a_file_ending(form):
    assert matches(SAID, {form.format(id_): texts for id_, texts in TRUTH.items()})


def test_ids_match_only_where_one_pairing_is_possible():
    truth = {"000001.png_n": "x", "000001.png": "y"}
    assert read_matched({"1": "a", "1_n": "b"}, truth).predictions == ["b", "a"]
    for said, ids in (("1", ["1.png", "1.jpg"]), ("val/1.png", ["test/1.png"])):
        with pytest.raises(DataError, match="extra"):
            read_matched({said: "a"}, dict.fromkeys(ids, "x"), only_predicted=True)


def test_images_and_sentences():
    images = [
        {
            "filename": f"plot_{id_}.png",
            "imgid": n,
            "sentences": [{"raw": a}, {"tokens": b.split()}],
        }
        for n, (id_, (a, b)) in enumerate(TRUTH.items())
    ]
    assert matches({f"plot_{id_}.png": text for id_, text in SAID.items()}, {"images": images})
    assert matches(dict(enumerate(SAID.values())), {"images": images}, columns="id:imgid")


@pytest.mark.parametrize("name", ["p.txt", "p.json"])
def test_captions_without_ids_are_matched_on_request(save, name):
    texts = list(SAID.values())
    said = save(name, "\n".join(texts) + "\n" if name == "p.txt" else texts)
    with pytest.raises(DataError, match=r"no ids.*--by_order"):
        read_matched(said, TRUTH)
    assert matches(said, TRUTH, by_order=True)
    with pytest.raises(DataError, match=r"4 predictions .* 5 pairs"):
        read_matched(said, TRUTH | {"5": "x"}, by_order=True)


def test_lines_keep_their_blanks_and_are_never_ids_with_captions(save):
    truth = dict.fromkeys("abc", "x")
    matched = read_matched(save("p.txt", "a van, red\n\nc\n"), truth, by_order=True)
    assert matched.predictions == ["a van, red", "", "c"]
    with pytest.raises(DataError, match="add the header"):
        read_matched(save("p.txt", "1\ta\n2\tb\n3\tc\n"), truth, by_order=True)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("prediction,reference_1,reference_2", ""),
        ("prediction,reference,reference_2", ""),
        ("caption,ground_truth,ground_truth.1", ""),
        ("mine,x,y", "prediction:mine,reference:x,reference:y"),
    ],
)
def test_both_sides_in_one_row_need_no_ids(save, header, columns):
    table = save("t.csv", [header.split(","), *([SAID[id_], *TRUTH[id_]] for id_ in SAID)])
    assert matches(table, table, columns=columns)


def test_a_list_in_a_cell_of_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in (["id", "prediction", "reference"], *([i, SAID[i], str(TRUTH[i])] for i in SAID)):
        book.active.append(row)
    book.save(path)
    assert matches(path, path)


@pytest.mark.parametrize(
    "both",
    [
        {id_: {"candidate": SAID[id_], "references": TRUTH[id_]} for id_ in SAID},
        {"predictions": SAID, "references": TRUTH},
        {"predictions": list(SAID.values()), "references": list(TRUTH.values())},
    ],
)
def test_both_sides_in_one_json_file(save, both):
    assert matches(save("both.json", both), save("both.json", both))


def test_one_column_is_never_both_sides(save):
    table = save("t.csv", [["image_id", "caption", "human"], [1, "a van", "a box"]])
    with pytest.raises(DataError, match=r"'caption' would be both.*'human'"):
        read_matched(table, table)


def test_a_file_of_ids_and_captions_alone_is_scored_against_itself_with_a_warning(save):
    table = save("t.csv", [["image_id", "caption"], [1, "a van"]])
    assert "both the predictions and the references" in read_matched(table, table).warnings[0]


def test_unknown_keys_are_named_once():
    both = {id_: {"mine": SAID[id_], "theirs": TRUTH[id_]} for id_ in SAID}
    with pytest.raises(DataError, match="'prediction' among 'mine', 'theirs'") as error:
        read_matched(both, both)
    assert "\n" not in str(error.value)


def test_our_table_of_pairs_serves_as_references(save):
    rows = [
        [f".\\a{id_}.png", f"b{id_}.png", text, id_ if id_ == "1" and not n else "", id_ != "4"]
        for id_, texts in TRUTH.items()
        for n, text in enumerate(texts)
    ]
    table = save("pairs.csv", [["before", "after", "caption", "id", "changed"], *rows])
    pairs = [pair for part in read_pairs(table).splits.values() for pair in part]
    said = {pair.id: SAID[pair.after.stem[1:]] for pair in pairs}
    assert matches(said, table)
    assert score(said, table, "rouge")["by_changed"]["unchanged"]["pairs"] == 1


def test_our_table_of_results_reads_back(save):
    table = save("out.txt", format_csv(["image_id", "caption"], [["-3", "=x"], ["'-3", "@y"]]))
    assert read_matched(table, {"-3": "a", "'-3": "b"}).predictions == ["=x", "@y"]


@pytest.mark.parametrize(
    "caption",
    [
        "nothing is different in this garden",
        "everything is as it was",
        "no changes in this picture",
        "the garden appears the same",
        "no visible change",
        "both photos look alike",
        "I can't see any difference between the two images.",
    ],
)
def test_everyday_ways_to_say_no_change(caption):
    assert says_no_change(caption)
    assert not says_no_change(f"{caption} but a van has arrived")
    assert not says_no_change(f"the van left, {caption}")
