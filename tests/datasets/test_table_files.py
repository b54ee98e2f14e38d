"""Parquet, Arrow and folders with a table for each split."""

import io
import json
import sys

import datasets
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import feather, parquet

from diffjax.datasets.pairs import read_pairs
from diffjax.datasets.tasks import table_tasks
from diffjax.errors import DataError
from diffjax.files.captions.matching import read_matched
from diffjax.images import load_image
from diffjax.workflows.score import score


def png(shade):
    Image.new("L", (4, 3), shade).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def shades(pairs):
    return [[load_image(x).getpixel((0, 0))[0] for x in (p.before, p.after)] for p in pairs]


def hub_table(*numbers):
    """Its images all bear one name, and its class 0 means changed."""
    features = {"before": datasets.Image(), "after": datasets.Image()}
    features |= {"captions": [datasets.Value("string")]}
    features |= {"changed": datasets.ClassLabel(names=["changed", "unchanged"])}
    rows = [
        {
            "before": {"bytes": png(n), "path": "a.png"},
            "after": {"bytes": png(n + 100), "path": "b.png"},
        }
        | {"captions": [f"box {n} moved", "it moved"], "changed": n % 2}
        for n in numbers
    ]
    return datasets.Dataset.from_list(rows, datasets.Features(features))


@pytest.mark.parametrize("form", ["parquet", "saved", "feather"])
def test_images_and_classes_inside_a_table(tmp_path, form):
    table, path = hub_table(1, 2), tmp_path / "table"
    if form == "feather":
        feather.write_feather(table.data.table, path := path.with_suffix(".arrow"))
    else:
        table.to_parquet(path) if form == "parquet" else table.save_to_disk(path)
    pairs = read_pairs(path).pairs
    assert shades(pairs) == [[1, 101], [2, 102]]
    assert [pair.change.type for pair in pairs] == ["no_change", "change"]
    assert pairs[0].id == "a.png|b.png" != pairs[1].id
    if form != "saved":
        matched = read_matched({pair.id: "x" for pair in pairs}, path)
        assert matched.references == [pair.captions for pair in pairs]
    first, second = (json.loads(json.dumps(task.cells))["before"] for task in table_tasks(path))
    assert first == "a.png" and second.startswith("a.png#")


def test_a_saved_dataset_dict_keeps_its_splits_and_shards(tmp_path):
    splits = {"train": hub_table(1, 2, 3), "validation": hub_table(4), "test": hub_table(5)}
    datasets.DatasetDict(splits).save_to_disk(
        tmp_path, num_shards={"train": 2, "validation": 1, "test": 1}
    )
    read = read_pairs(tmp_path).splits
    assert [shades(read[split])[-1] for split in read] == [[3, 103], [4, 104], [5, 105]]
    assert len(read["train"]) == 3 and read["test"][0].id == "test/a.png|b.png"
    said = {"test/a.png|b.png": "box 5 moved"}
    assert score(said, tmp_path, [], only_predicted=True)["pairs"] == 1
    next(tmp_path.glob("train/*.arrow")).unlink()
    with pytest.raises(DataError, match=r"1 shards for train.*count 2"):
        read_pairs(tmp_path)


def write_tables(folder, *names, **more):
    for number, name in enumerate(names):
        row = {"before": f"{number}a.png", "after": f"{number}b.png", "text": "it moved"} | more
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("parquet"):
            parquet.write_table(pa.Table.from_pylist([row]), folder / name)
        else:
            (folder / name).write_text(json.dumps(row))
    return folder


@pytest.mark.parametrize(
    "form",
    [
        "{}/metadata.jsonl",
        "{}_Garden.json",
        "garden{}.json",
        "data/{}-00000-of-00001.parquet",
        "default/{}/0000.parquet",
    ],
)
def test_a_table_for_each_split(tmp_path, form):
    names = [form.format(split) for split in ("Train", "Validation", "Test")]
    others = ("._Train.json", "dataset_infos.json", "run/config.json", "run/predictions/test.json")
    splits = read_pairs(write_tables(tmp_path, *names, *others)).splits
    assert [[pair.before for pair in pairs] for pairs in splits.values()] == [
        [(tmp_path / name).parent / f"{number}a.png"] for number, name in enumerate(names)
    ]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (("train.json", "train_more.json"), "several tables for train: train.json, train_more"),
        (("train.json", "extra.json", "latest.json"), r"no split \(extra.json, latest.json\)"),
        (("train_val.json", "test.json"), r"no split \(train_val.json\)"),
        (("pairs.json", "pairs.jsonl"), "pairs.json, pairs.jsonl"),
        ((), "is a folder; name the file"),
    ],
)
def test_a_folder_in_doubt_is_refused(tmp_path, names, words):
    with pytest.raises(DataError, match=words):
        read_pairs(write_tables(tmp_path, *names))


def test_a_split_column_wins_only_over_a_lone_table(tmp_path):
    assert read_pairs(write_tables(tmp_path, "train.json", split="test")).splits["test"]
    with pytest.raises(DataError, match=r"train\.json, item 1: the split is 'test' in the table"):
        read_pairs(write_tables(tmp_path, "train.json", "test.json", split="test"))


def test_without_pyarrow_the_format_and_the_extra_are_named(tmp_path, monkeypatch):
    path = write_tables(tmp_path, "a.parquet") / "a.parquet"
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(DataError, match=r"Parquet or Arrow table.*\[parquet\]"):
        read_pairs(path)
