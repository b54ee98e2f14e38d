"""Each published layout, read through the catalog."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageColor

from diffjax.datasets.catalog import load_dataset
from diffjax.datasets.inspection import inspect_dataset, require_usable
from diffjax.errors import DataError, SettingsError
from diffjax.images import load_image
from diffjax.records import Change
from tests.layouts import BOX, LAYOUTS, SCENES, color_of, write_json, write_layout

PUBLISHED = [*LAYOUTS[1:], "clevr_dc_renamed"]


def load(layout, data, changed_only=True):
    flags = {"changed_only": changed_only} if layout == "clevr_change" else {}
    return load_dataset(layout.removesuffix("_renamed"), data, **flags)


def counts(dataset, *keys):
    splits = inspect_dataset(dataset, 1)["splits"].values()
    return [[split[key] for split in splits] for key in keys]


@pytest.mark.parametrize("layout", ["pairs", *PUBLISHED])
def test_images_meet_their_own_captions(tmp_path, layout):
    dataset = load(layout, write_layout(layout, tmp_path))
    require_usable(dataset)
    for split, scenes in SCENES.items():
        for scene, pair in zip(scenes, dataset.splits[split], strict=True):
            assert load_image(pair.before).getpixel((0, 0)) == (*divmod(scene, 256), 200)
            assert len(pair.captions) == 2
            if pair.change != Change("no_change"):
                color = pytest.approx(ImageColor.getrgb(color_of(scene)), abs=16)
                assert load_image(pair.after).getpixel((28, 20)) == color
                assert color_of(scene) in pair.captions[0]


@pytest.mark.parametrize("layout", PUBLISHED)
def test_a_missing_image_is_named_and_shifts_nothing(tmp_path, layout):
    whole = load(layout, write_layout(layout, tmp_path))
    gone = whole.splits["train"][2].after
    gone.unlink()
    dataset = load(layout, tmp_path)
    assert dataset.splits == whole.splits
    assert counts(dataset, "missing_images") == [[1, 0, 0]]
    with pytest.raises(DataError, match=gone.name):
        require_usable(dataset)


@pytest.mark.parametrize("layout", PUBLISHED)
def test_a_wrong_folder_says_what_was_looked_for(tmp_path, layout):
    with pytest.raises(DataError, match=r"has no \w+\.json"):
        load(layout, tmp_path)
    with pytest.raises(DataError, match="does not exist"):
        load(layout, tmp_path / "absent")


def test_wrong_settings():
    with pytest.raises(SettingsError, match="did you mean levir_cc"):
        load_dataset("LEVIR-CC", None)
    with pytest.raises(SettingsError, match="needs --data"):
        load_dataset("clevr_dc", None)


def test_a_doubled_image_folder(tmp_path):
    write_layout("spot_the_diff", tmp_path / "resized_images")
    shutil.move(tmp_path / "resized_images" / "annotations", tmp_path)
    assert counts(load("spot_the_diff", tmp_path), "missing_images") == [[0, 0, 0]]


def test_clevr_change_has_distractors_types_and_boxes(tmp_path):
    dataset = load_dataset("clevr_change", write_layout("clevr_change", tmp_path))
    changed, distractor = dataset.splits["train"][:2]
    assert (changed.id, changed.change) == ("000400.png", Change("color", tuple(BOX), tuple(BOX)))
    assert (distractor.id, distractor.change) == ("000400.png_n", Change("no_change"))
    assert distractor.after.name == "CLEVR_nonsemantic_000400.png"
    assert dataset.grammar == "clevr"


def test_scenes_without_captions_are_reported(tmp_path):
    write_json(write_layout("clevr_dc", tmp_path) / "captions.json", {"2": ["x"], "999": ["y"]})
    warnings = " ".join(load("clevr_dc", tmp_path).warnings)
    assert "nothing for 19 scenes" in warnings
    assert "in no split: 999" in warnings


KEYS = "img_id sentences img0 img1 sents uid images filename split raw tokens train color 2"
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4) | st.just("train"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return {layout: write_layout(layout, tmp_path_factory.mktemp(layout)) for layout in PUBLISHED}


@given(st.sampled_from(PUBLISHED), st.data(), JSON)
def test_any_annotations_give_pairs_or_a_clear_error(written, layout, data, value):
    path = data.draw(st.sampled_from(sorted(written[layout].rglob("*.json"))))
    original = path.read_text()
    root = [json.loads(original)]
    parent, key = root, 0
    while isinstance(parent[key], dict | list) and data.draw(st.integers(0, 3)):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else [0, -1]))
    parent[key] = value
    write_json(path, root[0])
    try:
        assert len(load(layout, written[layout], changed_only=False).splits) == 3
    except DataError as error:
        assert path.name in str(error)
    finally:
        path.write_text(original)


def test_real_spot_the_diff(real_data):
    dataset = load("spot_the_diff", real_data / "spot-the-diff")
    assert counts(dataset, "pairs", "captions", "empty_captions", "pairs_without_captions") == [
        [8566, 1493, 1270],
        [17676, 3310, 2107],
        [53, 6, 7],
        [37, 4, 7],
    ]


def test_real_image_editing(real_data):
    dataset = load("image_editing", real_data / "image-editing-request")
    assert counts(dataset, "pairs") == [[3061, 383, 495]]


def test_real_levir_cc(real_data):
    dataset = load("levir_cc", real_data / "levir-cc")
    pairs, captions, missing, types = counts(
        dataset, "pairs", "captions", "missing_images", "change_types"
    )
    assert pairs == [6815, 1333, 1929]
    assert captions == [5 * count for count in pairs]
    assert missing[0] == 2 * (6815 - 3)
    assert sum(split["no_change"] for split in types) == 5039


@pytest.mark.parametrize(
    ("name", "expected"), [("clevr_change", [33830, 1988, 3985]), ("clevr_dc", [40800, 2400, 4800])]
)
def test_real_clevr_splits(real_data, name, expected):
    """The real splits and types, whose folders hold no captions."""
    dataset = load(name, real_data / name.replace("_", "-"))
    assert [len(pairs) for pairs in dataset.splits.values()] == expected
    assert all(bool(pair.change) == (name == "clevr_change") for pair in dataset.splits["test"])
    with pytest.raises(DataError, match="no pair of test has a caption"):
        require_usable(dataset, ["test"])


@pytest.mark.parametrize("name", ["", "garden_captions.json"])
def test_levir_ccs_layout_under_other_names(name):
    data = Path(__file__).parent / "data" / "garden" / name
    assert "--before_folder" in load_dataset("levir_cc", data).warnings[0]
    folders = {"before_folder": "{split}/rgb/A", "after_folder": "{split}/rgb/B"}
    found = counts(load_dataset("levir_cc", data, **folders), "pairs", "captions", "missing_images")
    assert found == [[2, 1, 1], [4, 2, 2], [0, 0, 0]]
