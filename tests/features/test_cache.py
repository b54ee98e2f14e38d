import functools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from diffjax.backbones.catalog import RESNETS
from diffjax.errors import DataError, RunError
from diffjax.features.cache import FeatureCache
from diffjax.features.extractor import Extractor, load_pixels
from diffjax.features.spec import FeatureSpec

SPEC = FeatureSpec(RESNETS["resnet18"](stage=1), 16, 16)


class Backbone:
    """Fills a grid with the number that the file holds, and remembers what it was asked."""

    def __init__(self, fails_after=None):
        self.seen, self.fails_after = [], fails_after

    def __call__(self, files, keys):
        if self.fails_after is not None and len(self.seen) >= self.fails_after:
            raise KeyboardInterrupt
        self.seen += files
        return np.stack([np.full(SPEC.shape, int(file.read_text())) for file in files])


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr("diffjax.features.cache.cores", lambda: 2)  # for writes of 128 images
    paths = [tmp_path / f"{i}.png" for i in range(300)]
    for i, path in enumerate(paths):
        path.write_text(str(i))
    return paths


def values(root, files, backbone, spec=SPEC, weights="a"):
    features = FeatureCache(root, spec, weights).features(files, backbone)(files)
    assert features.dtype == np.float16
    assert (features == features[:, :1, :1, :1]).all()
    return features[:, 0, 0, 0].tolist()


def test_only_new_content_is_extracted(tmp_path, files):
    values(tmp_path, files[:3], Backbone())
    renamed = files[0].rename(tmp_path / "renamed.png")
    files[1].write_text("77")
    backbone = Backbone()
    assert values(tmp_path, [renamed, files[1], files[2], files[1]], backbone) == [0, 77, 2, 77]
    assert backbone.seen == [files[1]]


@pytest.mark.parametrize("other", [{"weights": "b"}, {"spec": replace(SPEC, image_width=15)}])
def test_other_weights_or_preprocessing_never_share_features(tmp_path, files, other):
    values(tmp_path, files[:3], Backbone())
    backbone = Backbone()
    values(tmp_path, files[:3], backbone, **other)
    assert backbone.seen == files[:3]


def test_extraction_resumes_after_an_interruption_in_mid_write(tmp_path, files):
    first, second = Backbone(fails_after=100), Backbone()
    with pytest.raises(KeyboardInterrupt):
        values(tmp_path, files, first)
    for name in ("features.f16", "keys.bin"):
        with (FeatureCache(tmp_path, SPEC, "a").folder / name).open("ab") as file:
            file.write(b"torn")
    assert values(tmp_path, files, second) == list(range(300))
    assert first.seen and sorted(first.seen + second.seen) == sorted(files)


def test_a_truncated_file_is_filled_again(tmp_path, files):
    values(tmp_path, files, Backbone())
    with (FeatureCache(tmp_path, SPEC, "a").folder / "features.f16").open("ab") as file:
        file.truncate(10 * SPEC.bytes_per_image + 5)
    assert values(tmp_path, files[::-1], Backbone()) == list(range(300))[::-1]


def test_two_runs_share_the_work(tmp_path, files):
    backbone = Backbone()
    with ThreadPoolExecutor(2) as pool:
        forward, backward = pool.map(lambda f: values(tmp_path, f, backbone), [files, files[::-1]])
    assert forward == backward[::-1] == list(range(300))
    assert sorted(backbone.seen) == sorted(files)


def test_two_hosts_extract_at_the_same_time(tmp_path, files):
    both_at_work = threading.Barrier(2, timeout=60)

    def host(_):
        backbone = Backbone()

        def extract(images, keys):
            if not backbone.seen:
                both_at_work.wait()
            return backbone(images, keys)

        assert values(tmp_path, files, extract) == list(range(300))
        return backbone.seen

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(host, range(2))
    assert sorted(one + other) == sorted(files)


def test_images_for_fine_tuning_are_decoded_once(tmp_path):
    paths = [tmp_path / f"{colour}.png" for colour in ("red", "blue")]
    for path in paths:
        Image.new("RGB", (40, 30), path.stem).save(path)
    wanted = np.stack([SPEC.read(path) for path in paths])
    for decode in (functools.partial(load_pixels, SPEC), None):
        found = FeatureCache(tmp_path, SPEC, "", wanted[0]).features(paths, decode)(paths)
        np.testing.assert_array_equal(found, wanted, strict=True)


def test_free_space_is_checked_first(tmp_path, files, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    backbone = Backbone()
    with pytest.raises(RunError, match=r"300 images need .* GB.*--cache_dir"):
        values(tmp_path, files, backbone)
    assert not backbone.seen


@pytest.mark.parametrize("name", ["features.f16", "keys.bin"])
def test_zeroed_bytes_are_noticed_and_only_those_images_are_redone(tmp_path, files, name):
    values(tmp_path, files, Backbone())
    with (FeatureCache(tmp_path, SPEC, "a").folder / name).open("r+b") as file:
        file.seek(5000)
        file.write(bytes(100))
    backbone = Backbone()
    assert values(tmp_path, files, backbone) == list(range(300))
    assert 0 < len(backbone.seen) < 5


def test_a_cache_that_is_emptied_during_extraction_leaves_no_empty_rows(tmp_path, files):
    backbone = Backbone()

    def emptying(images, keys):
        if 0 < len(backbone.seen) <= 128:
            shutil.rmtree(tmp_path / "features")
        return backbone(images, keys)

    assert values(tmp_path, files, emptying) == list(range(300))


def test_an_image_that_is_edited_meanwhile_is_not_cached_under_its_old_key(tmp_path):
    path, extractor = tmp_path / "a.png", Extractor(SPEC, SPEC.backbone.load(""))
    Image.new("RGB", (16, 16), "red").save(path)

    def editing(images, keys):
        Image.new("RGB", (16, 16), "blue").save(path)
        return extractor(images, keys)

    with pytest.raises(DataError, match=r"a\.png changed"):
        FeatureCache(tmp_path, SPEC, "a").features([path], editing)
    assert not list(tmp_path.rglob("keys.bin"))
