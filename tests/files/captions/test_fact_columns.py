import json

import pytest

from diffjax.datasets.pairs import read_pairs
from diffjax.errors import DataError, SettingsError
from diffjax.workflows.score import score

TABLE = """id,before,after,caption,Defect Kind,place,notes
1,1a.png,1b.png,a dent and a crack,,top,
1,1a.png,1b.png,a crack and a dent,dent; crack,NA,
1,1a.png,1b.png,a crack beside a dent,Crack;Dent;,top,
2,2a.png,2b.png,a stain,"['stain']",top left,
3,3a.png,3b.png,no change,,,
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "pairs.csv").write_text(TABLE)
    return tmp_path / "pairs.csv"


def test_facts_are_read_apart_from_the_pairs(table):
    dataset = read_pairs(table, facts="defect_kind, place,PLACE")
    assert dataset.facts == {
        "defect_kind": {"1": ("dent", "crack"), "2": ("stain",)},
        "place": {"1": ("top",), "2": ("top left",)},
    }
    assert dataset.splits == read_pairs(table).splits


def test_the_vocabulary_is_that_of_the_whole_table(table):
    said = {1: "a dent and a crack at the top left"}
    summary = score(said, table, "rouge", facts=["defect kind", "place"], only_predicted=True)
    assert (summary["facts"], summary["fact_defect_kind"], summary["fact_place"]) == (0, 1, 0)


def test_json_may_hold_lists_and_numbers_and_leave_keys_out(tmp_path):
    references = {
        "a": {"caption": "2 vans and a bus", "kind": ["vans", "bus"], "count": 2.0},
        "b": {"caption": "no change"},
    }
    (tmp_path / "truth.json").write_text(json.dumps(references))
    said = {"a": "a bus and 2 vans", "b": "no change"}
    assert score(said, tmp_path / "truth.json", "rouge", facts="kind,count")["facts"] == 1


@pytest.mark.parametrize(
    "read", [read_pairs, lambda path, facts: score({1: "a"}, path, facts=facts)]
)
@pytest.mark.parametrize(
    ("facts", "edit", "message"),
    [
        ("plase", ("", ""), "no such column among .* did you mean 'place'"),
        ("notes", ("", ""), "--facts=notes: that column is empty in every row"),
        ("caption", ("", ""), "holds the captions"),
        ("place", (",NA,", ",left,"), "line 3: 'place' is 'left' here, but 'top' .* at line 2"),
        ("place", ("notes", "place"), "2 columns could be the fact 'place'"),
        ("defect kind", ("['stain']", "['a' b']"), "write phrases separated by"),
    ],
)
def test_a_faulty_column_is_named(table, read, facts, edit, message):
    table.write_text(TABLE.replace(*edit))
    with pytest.raises(DataError, match=message):
        read(table, facts=facts)


@pytest.mark.parametrize("cell", ["12", "12.0", "1.20E+01"])
def test_a_number_is_read_however_it_was_saved(table, cell):
    table.write_text(f"id,caption,count\n1,12 vans came,{cell}\n")
    assert score({1: "there are 12 vans"}, table, "rouge", facts="count")["facts"] == 1


def test_facts_need_columns_and_names(table):
    with pytest.raises(DataError, match="need a table with named columns"):
        score({1: "a dent"}, {1: "a dent"}, facts="kind")
    with pytest.raises(SettingsError, match="name columns"):
        read_pairs(table, facts="place,?")
