"""The vision transformers against the outputs of the transformers library."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

from diffjax.backbones.catalog import BACKBONES, ClipBase, Dinov2Small
from diffjax.errors import WeightsError
from diffjax.features.extractor import backbone_features
from diffjax.features.spec import FeatureSpec
from tests.parity.torch_layout import assert_close, read

CASE = read("vit")


class ToyClip(ClipBase):
    architecture = replace(
        ClipBase.architecture, width=32, layers=2, heads=2, positions=4, expansion=2
    )


@pytest.fixture
def clip_file(tmp_path):
    arrays = {name.removeprefix("clip/"): array for name, array in CASE["param"].items()}
    save_file(arrays, tmp_path / "model.safetensors")
    return str(tmp_path)


@pytest.mark.parametrize("key", CASE["input"])
def test_features_equal_those_of_transformers(key, clip_file):
    name, image, expected = key.partition("/")[0], CASE["input"][key], CASE["output"][key]
    backbone = ToyClip() if name == "clip" else BACKBONES.find(name)()
    weights = backbone.load(clip_file if name == "clip" else "")
    spec = FeatureSpec(backbone, *image.shape[:2])
    with jax.default_matmul_precision("highest"):
        features = jax.jit(backbone_features, static_argnums=0)(spec, weights, image[None])
    assert_close(features[0, ..., :64], expected, key)


def test_any_size_is_stretched_to_whole_patches_and_never_cropped():
    spec = FeatureSpec(Dinov2Small(), 100, 50)
    image = np.zeros((100, 50, 3), np.uint8)
    image[-1] = 255
    assert (spec.size, spec.shape) == ((98, 56), (7, 4, 384))
    assert spec.read(image)[-1].min() > 200


def test_another_networks_file_is_refused(clip_file):
    for backbone in (Dinov2Small(), ClipBase()):
        with pytest.raises(WeightsError, match="does not hold"):
            backbone.load(clip_file)
