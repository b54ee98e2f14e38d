import json
import shutil

import pytest

from diffjax.datasets.catalog import load_dataset
from diffjax.datasets.inspection import format_inspection, inspect_dataset, require_usable
from diffjax.errors import DataError
from tests.layouts import write_layout


@pytest.fixture
def flawed(tmp_path):
    table = write_layout("pairs", tmp_path)
    images = tmp_path / "images"
    (images / "10_a.png").unlink()
    (images / "7_b.png").write_text("not a picture")
    for side in "ab":  # a test pair that is a training pair under another name
        shutil.copy(images / f"2_{side}.png", images / f"3_{side}.png")
    shutil.copy(images / "2_a.png", images / "copy.png")
    extra = "x,images/copy.png,images/2_b.png,,train\n"
    extra += "y,images/2_a.png,images/2_a.png,same,train\n" * 2
    table.write_text(table.read_text() + extra)
    return load_dataset("pairs", table)


def test_the_report_counts_each_flaw(flawed):
    report = json.loads(json.dumps(inspect_dataset(flawed, bytes_per_image=100_000)))
    train = report["splits"]["train"]
    assert (train["pairs"], train["captions"]) == (14, 27)
    for key in ("missing_images", "empty_captions", "pairs_without_captions", "identical_pairs"):
        assert train[key] == 1
    assert (train["duplicate_pairs"], train["duplicate_captions"]) == (1, 1)
    assert (train["caption_words"]["min"], train["caption_words"]["max"]) == (1, 7)
    assert report["splits"]["val"]["unreadable_images"] == 1
    assert report["shared_images"] == {"train/val": 0, "train/test": 2, "val/test": 0}
    text = format_inspection(report)
    assert "3.8 MB for 38 images" in text
    assert "10_a.png (pair 10): no such file" in text


def test_all_bad_images_are_refused_at_once(flawed):
    with pytest.raises(DataError, match=r"(?s)10_a.png.*no such file.*7_b.png.*not an image"):
        require_usable(flawed)
    require_usable(flawed, ["test"])
