"""A model's own captions are trained on, and are never references."""

import pytest

import diffjax
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.saved import read_saved, saved_text
from diffjax.errors import DataError
from diffjax.records import Caption
from diffjax.reports.answers import AnswerTable
from diffjax.settings.data import scored_dataset
from diffjax.workflows.evaluation.other_data import as_foreign

REVIEWED = "id,before,after,caption,diffjax_review"
JOB = "id,before,after,input_caption,caption,confidence,change_probability,unfamiliar,alternatives"


def write(folder, header, *kinds, count=60):
    """For each pair, a row of each kind."""
    rows = [f"{n},{n}a.png,{n}b.png,{kind}" for n in range(count) for kind in kinds]
    (folder / "pairs.csv").write_text("\n".join([header, *rows]))
    return folder / "pairs.csv"


def captions_by_split(path, **flags):
    dataset = scored_dataset(diffjax.Settings(data=path, **flags))
    return [{text for pair in own for text in pair.captions} for own in dataset.splits.values()]


def test_accepted_suggestions_are_only_trained_on(tmp_path):
    path = write(tmp_path, REVIEWED, "guess,accepted", "typed,written", "older,")
    own = {"typed", "older"}
    assert captions_by_split(path) == [own | {"guess"}, own, own]


def test_a_split_of_only_suggestions_is_filled_with_what_people_wrote(tmp_path):
    path = write(tmp_path, REVIEWED, "guess,accepted")
    train = diffjax.load_dataset("pairs", path).splits["train"]
    rows = [f"\n{p.id},{p.before.name},{p.after.name},typed,written" for p in train[:4]]
    path.write_text(path.read_text() + "".join(rows))
    assert captions_by_split(path) == [{"guess", "typed"}, {"typed"}, {"typed"}]


@pytest.mark.parametrize(
    ("header", "row"), [(REVIEWED, "guess,accepted"), (JOB, "typed,guess,0.9,0.9,false,[]")]
)
def test_a_table_of_only_a_models_captions_scores_nothing(tmp_path, header, row):
    path = write(tmp_path, header, row)
    for use in (
        lambda: captions_by_split(path),
        lambda: as_foreign(PairsConfig().given(path, tmp_path), "test"),
        lambda: diffjax.score({str(n): "guess" for n in range(60)}, path, "bleu"),
    ):
        with pytest.raises(DataError, match="A model wrote every caption"):
            use()


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        (JOB, "typed,guess,0.9,0.9,false,[]", "caption:input_caption"),
        (f"{JOB},diffjax_review", ",typed,0.9,0.9,false,[],written", ""),
        (f"{JOB},model_caption,diffjax_review", ",typed,0.9,0.9,false,[],guess,", ""),
    ],
)
def test_a_persons_captions_in_a_jobs_table_are_references(tmp_path, header, row, columns):
    assert captions_by_split(write(tmp_path, header, row), columns=columns) == [{"typed"}] * 3


@pytest.fixture
def mixed(tmp_path):
    """Pair 0 and pair 1 have a person's caption and a suggestion, and pair 2 only a suggestion."""
    path = write(tmp_path, REVIEWED, "guess,accepted", "typed,written", count=3)
    path.write_text(path.read_text().rpartition("\n")[0])
    return path


def test_another_table_is_scored_by_what_people_wrote(mixed, tmp_path):
    pairs = as_foreign(PairsConfig().given(mixed, tmp_path), "test").splits["test"]
    assert {pair.id: pair.captions for pair in pairs} == {"0": ("typed",), "1": ("typed",)}


@pytest.mark.parametrize("ids", ["01", "012"])
@pytest.mark.parametrize("as_pairs", [False, True])
def test_repeating_the_suggestions_earns_no_score(mixed, tmp_path, ids, as_pairs):
    references = PairsConfig().given(mixed, tmp_path).pairs if as_pairs else mixed
    scores = diffjax.score(dict.fromkeys(ids, "guess"), references, "rouge")
    assert scores["rouge_l"] == 0 and "1 have no other" in " ".join(scores["warnings"])


def test_pairs_given_in_python_keep_their_authors_on_disk(mixed, tmp_path):
    given = PairsConfig().given(mixed, tmp_path)
    (tmp_path / "saved.json").write_text(saved_text(given, tmp_path))
    assert [pair.suggested for pair in read_saved(tmp_path / "saved.json").pairs] == [
        ("guess",)
    ] * 3


def test_a_job_on_a_reviewed_table_does_not_inherit_who_wrote_its_captions(tmp_path):
    own = ["before", "after", "caption", "diffjax_review"]
    table = AnswerTable(path := tmp_path / "out.csv", own, list(Caption("").to_dict()))
    rows = (
        [f"{n}a.png", f"{n}b.png", *(("mine", "written"), ("taken", "accepted"))[n % 2]]
        for n in range(60)
    )
    lines = [table.line(dict(zip(own, x, strict=True)), Caption("guess").to_dict()) for x in rows]
    path.write_bytes(b"".join([*table.header(), *lines]))
    with pytest.raises(DataError, match="A model wrote every caption"):
        scored_dataset(diffjax.Settings(data=str(path)))
    splits = scored_dataset(
        diffjax.Settings(data=str(path), columns="caption:input_caption")
    ).splits
    assert {pair.captions for pair in splits["test"]} == {("mine",)}
