import socket
from dataclasses import replace

import numpy as np
import pytest
import tensorflow_datasets as tfds

from diffjax.datasets.catalog import load_dataset
from diffjax.datasets.tfds import make_builder, prepare
from diffjax.errors import DataError
from diffjax.images import load_image
from diffjax.records import Move
from tests.layouts import LAYOUTS, write_image, write_layout

LOCAL = tfds.download.DownloadConfig(try_download_gcs=False)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail("the network was used")

    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


def contents(dataset):
    return {
        split: [
            replace(p, before=load_image(p.before).tobytes(), after=load_image(p.after).tobytes())
            for p in pairs
        ]
        for split, pairs in dataset.splits.items()
    }


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_data_set_comes_back_as_it_went_in(tmp_path, name):
    data = write_layout(name, tmp_path / "raw")
    prepare(load_dataset(name, data), tmp_path / "tfds")
    original, restored = load_dataset(name, data), load_dataset(f"tfds:{name}", tmp_path / "tfds")
    assert contents(restored) == contents(original)
    assert restored.grammar == original.grammar

    record = tfds.data_source(name, split="test", data_dir=tmp_path / "tfds")[0]
    pair = original.splits["test"][0]
    np.testing.assert_array_equal(record["after"], load_image(pair.after))
    assert tuple(caption.decode() for caption in record["captions"]) == pair.captions


def test_moves_provenance_and_pairs_without_captions_survive(tmp_path):
    dataset = load_dataset("pairs", write_layout("pairs", tmp_path))
    move = Move("logo", 1, ((0.5, 0.25), (0.0, 1.0)))
    dataset.splits["test"][0] = replace(dataset.splits["test"][0], move=move, captions=())
    make_builder(replace(dataset, provenance="generated"), tmp_path).download_and_prepare(
        download_config=LOCAL
    )
    restored = load_dataset("tfds:pairs:1.0.0", tmp_path)
    assert contents(restored) == contents(dataset)
    assert restored.provenance == "generated"


def test_other_data_is_not_passed_off_as_prepared(tmp_path):
    data = write_layout("clevr_change", tmp_path / "raw")
    assert prepare(load_dataset("clevr_change", data), tmp_path) == prepare(
        load_dataset("clevr_change", data), tmp_path
    )
    with pytest.raises(DataError, match="already holds other data"):
        prepare(load_dataset("clevr_change", data, changed_only=True), tmp_path)


@tfds.core.registered.skip_registration()
def prepare_foreign(folder, caption_key, tensors=False):
    """Somebody else's data set: no ids, one caption a pair, RGBA images and no test split."""
    image = (
        tfds.features.Tensor(shape=(48, 64, 4), dtype=np.uint8)
        if tensors
        else tfds.features.Image()
    )

    def example(scene):
        path = folder / f"{scene}.png"
        write_image(path, scene, mode="RGBA")
        value = np.asarray(load_image(path).convert("RGBA")) if tensors else path
        return scene, {"before": value, "after": value, caption_key: f"scene {scene}"}

    class Theirs(tfds.core.GeneratorBasedBuilder):
        BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="small", version="2.0.0"),)

        def _info(self):
            features = {"before": image, "after": image, caption_key: tfds.features.Text()}
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager):
            scenes = {"train": range(10), "validation": [10]}
            return {split: self._generate_examples(numbers) for split, numbers in scenes.items()}

        def _generate_examples(self, scenes):
            return map(example, scenes)

    Theirs(data_dir=folder, file_format="array_record").download_and_prepare(download_config=LOCAL)


@pytest.mark.parametrize("tensors", [False, True])
def test_any_prepared_data_set_can_be_read(tmp_path, tensors):
    prepare_foreign(tmp_path, "captions", tensors)
    splits = load_dataset("tfds:theirs", tmp_path).splits
    assert [len(pairs) for pairs in splits.values()] == [9, 1, 1]
    (pair,) = splits["val"]
    assert pair.captions == ("scene 10",)
    assert load_image(pair.before).getpixel((0, 0)) == (0, 10, 200)


def test_clear_errors(tmp_path):
    with pytest.raises(DataError, match="no prepared data set theirs"):
        load_dataset("tfds:theirs", tmp_path)
    prepare_foreign(tmp_path, "sentence")
    with pytest.raises(DataError, match="no feature captions"):
        load_dataset("tfds:theirs/small", tmp_path)
    folder = prepare(load_dataset("pairs", write_layout("pairs", tmp_path / "raw")), tmp_path)
    next(folder.glob("*train.array_record*")).write_bytes(b"damaged")
    with pytest.raises(DataError, match="prepare it again"):
        load_dataset("tfds:pairs", tmp_path)
