"""Folders as Hugging Face's library and Spark write them."""

import datasets
import pyarrow
import pytest
from pyarrow import parquet

from diffjax.datasets.pairs import read_pairs
from tests import boxes


@pytest.fixture
def rows(tmp_path):
    rows = []
    for number in range(12):
        paths = {side: str(tmp_path / f"{side}{number}.png") for side in ("before", "after")}
        for path, image in zip(paths.values(), boxes.draw(number), strict=False):
            image.save(path)
        rows.append(paths | {"caption": f"caption {number}", "colour": [number % 2, 2]})
    return rows


def test_an_eval_split_validates_and_a_list_of_classes_has_names(tmp_path, rows):
    classes = datasets.Sequence(datasets.ClassLabel(names=["red", "green", "blue"]))
    splits = {"train": rows[:6], "eval": rows[6:9], "test": rows[9:]}
    datasets.DatasetDict(
        {k: datasets.Dataset.from_list(v).cast_column("colour", classes) for k, v in splits.items()}
    ).save_to_disk(tmp_path / "saved")
    read = read_pairs(tmp_path / "saved", facts="colour")
    assert [pair.captions[0] for pair in read.splits["val"]] == [f"caption {n}" for n in (6, 7, 8)]
    assert set(read.facts["colour"][read.splits["val"][0].id]) == {"red", "blue"}


def test_the_shards_of_spark_are_one_table(tmp_path, rows):
    (folder := tmp_path / "spark").mkdir()
    (folder / "_SUCCESS").touch()
    for shard in range(2):
        name = f"part-0000{shard}-5f1c2a9e-77b0-4c1d-9e55-0a1b2c3d4e5f-c000.snappy.parquet"
        parquet.write_table(pyarrow.Table.from_pylist(rows[shard::2]), folder / name)
    assert len(read_pairs(folder).pairs) == 12
