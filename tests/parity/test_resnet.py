import json

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

from diffjax.backbones.catalog import RESNETS
from diffjax.backbones.resnet_weights import load_resnet_weights
from diffjax.errors import WeightsError
from diffjax.features.extractor import backbone_features
from diffjax.features.spec import FeatureSpec
from diffjax.layers.pooling import adaptive_average_pool
from tests.parity.torch_layout import DATA, assert_close, read


@pytest.mark.parametrize("stage", [3, 4])
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_imagenet_features_equal_torchvisions(name, stage):
    case = read("resnet")
    image = case["input"]["image"]
    spec = FeatureSpec(RESNETS[name](stage), *image.shape[:2])
    with jax.default_matmul_precision("highest"):
        features = jax.jit(backbone_features, static_argnums=0)(
            spec, load_resnet_weights(name, stage), image[None]
        )
    assert features.shape[1:] == spec.shape
    assert_close(features[0], case["output"][f"{name}_stage{stage}"], name)


@pytest.mark.parametrize("name", ["pool_12x15", "pool_7x7", "pool_23x30"])
def test_adaptive_pooling_equals_pytorchs(name):
    case = read("resnet")
    with jax.default_matmul_precision("highest"):
        pooled = adaptive_average_pool(case["input"][name][None], (14, 14))
    assert_close(pooled[0], case["output"][name], name)


def test_a_resnet101_file_loads_as_that_and_as_nothing_else(tmp_path):
    shapes = json.loads((DATA / "resnet101_shapes.json").read_text())
    stored = {name: np.full(shape, i, np.float16) for i, (name, shape) in enumerate(shapes.items())}
    path = str(tmp_path / "resnet101.safetensors")
    save_file(stored, path)

    weights = load_resnet_weights("resnet101", 4, path)
    used = {int(array.flat[0]) for array in weights.values()}
    unused = [name for i, name in enumerate(shapes) if i not in used]
    assert all(name.startswith("fc.") or name.endswith("_tracked") for name in unused)
    for other in ("resnet18", "resnet50", "resnet152"):
        with pytest.raises(WeightsError, match=f"does not hold {other} weights"):
            load_resnet_weights(other, 4, path)


def test_the_transformers_librarys_file_gets_advice_of_its_own(tmp_path):
    save_file(
        {"resnet.embedder.embedder.convolution.weight": np.ones(1)}, tmp_path / "model.safetensors"
    )
    with pytest.raises(WeightsError, match="names of the transformers library"):
        load_resnet_weights("resnet50", 4, str(tmp_path))
