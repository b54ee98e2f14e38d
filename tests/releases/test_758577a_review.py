"""The labels that commit 758577a stored. It wrote 758577a/review/; never write those files again.

There, `review` edited pairs.csv in place, after `changes` had made changes.csv from it.
"""

import csv
import shutil
from pathlib import Path

import pytest

from diffjax.datasets.pairs import read_pairs
from diffjax.datasets.tasks import table_tasks
from diffjax.server.review.label import Label, Sentence
from diffjax.server.review.store import Store
from tests.end_to_end.conftest import cli  # noqa: F401
from tests.server.stand_ins import Oracle, reviewing, until

PINNED = Path(__file__).parent / "758577a/review"
LABELS = [
    Label((Sentence("a red box appeared"), Sentence("+1 roter Kasten, groß")), True),
    Label((Sentence("a blue box appeared", "accepted"),), True),
    Label((Sentence("there is no change"),), False),
    Label(skipped=True),
    Label((Sentence("a black box appeared", ""),)),
    Label(),
]
OWN_CELLS = [
    {"site": "007", "remark": "=1+1"},
    {"site": "-3.5", "remark": "@home"},
    {"site": "Zürich", "remark": "+41 44, east"},
    {"site": "north", "remark": "- see above"},
    {"site": "south"},
    {"site": "west", "remark": "'tis fine"},
]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PINNED, tmp_path / "moved")


def original():
    (copy,) = (PINNED / "pairs.review/earlier").iterdir()
    return copy


def labels_of(store):
    with store.current() as sheet:
        return [entry.label for entry in sheet.entries.values()]


def test_it_opens_with_the_same_labels_and_cells(folder):
    with Store(folder / "pairs.csv").opened() as store, store.current() as sheet:
        assert labels_of(store) == LABELS and not store.notes
        assert list(map(sheet.own_cells, sheet.entries.values())) == OWN_CELLS
    assert (folder / "pairs.csv").read_bytes() == (PINNED / "pairs.csv").read_bytes()
    captions = {pair.after.name: pair.captions for pair in read_pairs(folder / "pairs.csv").pairs}
    assert [captions[f"{n}.png"] for n in (0, 1, 2, 4)] == [
        tuple(label.texts) for label in LABELS if label.captions
    ]


def test_an_edit_leaves_the_other_rows_and_the_earlier_copy_as_they_are(folder):
    with Store(folder / "pairs.csv").opened() as store, store.current() as sheet:
        store.save(list(sheet.entries)[5], Label(), LABELS[2])
    then, now = ((x / "pairs.csv").read_bytes().splitlines() for x in (PINNED, folder))
    assert now[:-1] == then[:-1] and b"there is no change" in now[-1]
    assert (folder / original().relative_to(PINNED)).read_bytes() == original().read_bytes()


def test_its_history_restores_every_label_to_a_stale_copy(folder):
    shutil.copy(original(), folder / "pairs.csv")
    with Store(folder / "pairs.csv").opened() as store:
        assert labels_of(store) == LABELS


def test_the_page_starts_on_its_suggestions_and_each_has_a_verdict(folder):
    with reviewing(Store(folder / "pairs.csv").opened(), Oracle()) as client:
        ids = client.get("api/queue", params={"filter": "all"}).json()
        until(lambda: len(client.get("api/suggestions", params={"id": ids}).json()) == len(LABELS))
        known = client.get("api/suggestions", params={"id": ids}).json()
    assert all("changed" in suggestion["answer"] for suggestion in known.values())


def test_its_job_knows_its_table_and_goes_on(cli, folder):  # noqa: F811
    def flagged():
        with (folder / "changes.csv").open(encoding="utf-8-sig", newline="") as file:
            return [row["flagged"] == "true" for row in csv.DictReader(file)]

    shutil.copy(original(), folder / "pairs.csv")
    whole = (folder / "changes.csv").read_bytes()
    (folder / "changes.csv").write_bytes(whole[: len(whole) // 2])
    assert cli("changes", f"--data={folder}/pairs.csv", f"--output={folder}/changes.csv")[0] == 0
    assert flagged() == [True, True, False, True, True, False]
    remarks = [task.cells["remark"] for task in table_tasks(folder / "changes.csv")]
    assert remarks == [cells.get("remark", "") for cells in OWN_CELLS]
