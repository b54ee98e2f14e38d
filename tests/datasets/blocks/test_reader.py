import json
from pathlib import Path

import pytest
from PIL import Image

from diffjax.datasets.blocks.reader import read_blocks
from diffjax.datasets.inspection import require_usable
from diffjax.errors import DataError
from diffjax.settings.presets import resolve


@pytest.mark.parametrize(
    ("decoration", "sizes"), [("logo", [667, 95, 181]), ("digit", [652, 96, 172])]
)
def test_real_annotations_give_the_published_counts(real_data, decoration, sizes):
    dataset = read_blocks(real_data / "blocks", decoration)
    assert [len(pairs) for pairs in dataset.splits.values()] == sizes
    assert {len(pair.captions) for pair in dataset.splits["test"]} == {9}
    assert "drawn" in dataset.provenance


@pytest.fixture
def folder(tmp_path):
    for stem in ("trainset", "devset", "testset"):
        sequence = {
            "filename": stem,
            "decoration": "logo",
            "images": [f"{stem}_{i}.png" for i in range(3)],
            "states": [[[0, 0.1, 0], [x, 0.1, 0.5]] for x in (-0.5, 0, 0.5)],
            "notes": [
                {"start": 1, "finish": 2, "type": "A0", "notes": ["bmw further on"]},
                {"start": 0, "finish": 2, "type": "A1", "notes": ["two moves at once"]},
                {"start": 0, "finish": 1, "type": "A0", "notes": ["bmw over adidas"]},
            ],
        }
        (tmp_path / f"{stem}.json").write_text(json.dumps(sequence) + "\n")
    return tmp_path


def test_boards_are_drawn_where_there_are_no_images(folder):
    dataset = read_blocks(folder)
    first, second = dataset.splits["val"]
    assert (first.id, first.captions, first.move.block) == ("devset:0", ("bmw over adidas",), 1)
    assert first.after == second.before and first.after.load().size == (480, 360)
    assert "lettered" in dataset.provenance


@pytest.mark.parametrize("layout", ["{}.img", "images/{}"])
def test_official_images_are_used_and_a_gap_is_named(folder, layout):
    for stem in ("trainset", "devset", "testset"):
        (folder / layout.format(stem)).mkdir(parents=True)
        for i in range(3):
            Image.new("RGBA", (8, 6)).save(folder / layout.format(stem) / f"{stem}_{i}.png")
    dataset = read_blocks(folder)
    assert isinstance(dataset.splits["test"][0].after, Path) and not dataset.provenance
    assert resolve({"dataset": "blocks", "data": str(folder)}, dataset).augment == 0
    (folder / layout.format("testset") / "testset_1.png").unlink()
    with pytest.raises(DataError, match=r"testset_1\.png"):
        require_usable(read_blocks(folder))


def test_faults_name_the_file_and_line(folder):
    with (folder / "devset.json").open("a") as file:
        file.write('{"decoration": "logo"}\n')
    with pytest.raises(DataError, match=r"devset\.json, line 2.*'states'"):
        read_blocks(folder)
    (folder / "testset.json").unlink()
    with pytest.raises(DataError, match="diffjax download blocks"):
        read_blocks(folder)
