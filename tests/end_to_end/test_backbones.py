import jax
import numpy as np
import pytest

import diffjax
from diffjax.backbones.catalog import BACKBONES
from diffjax.backbones.ready_features import ReadyFeatures
from diffjax.errors import DataError, SettingsError
from diffjax.features.encoder import Inputs
from diffjax.features.extractor import Extractor, backbone_features
from diffjax.features.spec import FeatureSpec
from diffjax.inference.network import Fixed, Network
from diffjax.layers import products
from diffjax.models.catalog import MODELS
from diffjax.models.config import MemorisingConfig, PretrainedConfig
from diffjax.runs.checkpoints import Checkpoints
from diffjax.settings.presets import resolve
from tests.boxes import SMALL, draw, write_boxes

APART = MemorisingConfig | PretrainedConfig  # which read no grid in their network
NETWORKS = [n for n, c in MODELS.built_in_classes().items() if not issubclass(c, APART)]


@pytest.mark.parametrize("backbone", ["resnet34", "dinov2_large", "siglip_base", "clip_base"])
def test_every_model_takes_what_a_backbone_gives(backbone):
    chosen = {"backbone": backbone, "image_height": 50, "image_width": 75, "heads": 2}
    spec = resolve(chosen).features
    pixels = np.zeros((2, *spec.size, 3), np.uint8)
    weights = BACKBONES.find(backbone)().weight_shapes()
    grid = jax.eval_shape(lambda w: backbone_features(spec, w, pixels), weights)
    normaliser = dict.fromkeys(("mean", "scale"), np.ones(spec.channels, np.float32))
    for model in NETWORKS:
        network = Network(resolve(chosen | {"model": model}), 9)
        tokens = jax.eval_shape(
            network.search, Fixed(network.template.shapes, normaliser), Inputs(grid, grid)
        )
        assert tokens.shape == (2, 32)


def test_a_vision_transformer_is_cached_and_then_fine_tuned(tmp_path):
    flags = {k: v for k, v in SMALL.items() if k != "stage"} | {"steps": 4, "frozen_steps": 2}
    flags |= {"model": "focus", "backbone": "dinov2_small", "backbone_layers": 2, "tuned_layers": 1}
    diffjax.train(tmp_path / "run", data=write_boxes(tmp_path), fine_tune=True, **flags)
    params = Checkpoints(tmp_path / "run" / "checkpoints").params(4)
    tuned = {k.removeprefix("backbone."): v for k, v in params.items() if "backbone." in k}
    original = BACKBONES.find("dinov2_small")(backbone_layers=2).load("")
    assert tuned and all(name.startswith(("layers.1.", "last_norm")) for name in tuned)
    assert not np.array_equal(tuned["layers.1.expand.kernel"], original["layers.1.expand.kernel"])
    caption = diffjax.load(tmp_path / "run").caption(*draw(0)[:2], attention=True)
    assert caption.attention.words.shape[1:] == (2, 2, 2)


def grid_of(image):
    """[channels, rows, columns], as PyTorch has them."""
    return np.tile(np.moveaxis(np.asarray(image.reduce(8), np.float32), -1, 0), (4, 1, 1))


def test_ready_features_train_and_caption(in_process, tmp_path):
    table = write_boxes(tmp_path)
    table.write_text(table.read_text().replace(".png", ".npy"))
    for number in range(84):
        for side, image in zip("ab", draw(number), strict=False):
            np.save(tmp_path / f"{number}{side}.npy", grid_of(image))
    flags = {k: v for k, v in SMALL.items() if k != "stage" and "image" not in k}
    diffjax.train(tmp_path / "run", data=table, model="focus", backbone="features", **flags)

    captioner, unseen = diffjax.load(tmp_path / "run"), map(draw, range(300, 324))
    assert captioner.settings.features.shape == (3, 4, 12)
    right = [captioner.caption(grid_of(a), grid_of(b)).text == truth for a, b, truth in unseen]
    assert np.mean(right) >= 0.8
    examples = [tmp_path / "run" / "examples" / f"{side}.npy" for side in ("before", "after")]
    flags = (f"--workdir={tmp_path / 'run'}", f"--attention={tmp_path / 'where.png'}")
    assert "box" in in_process.output("caption", *flags, *examples)
    with pytest.raises(DataError, match=r"grid of \(7, 7, 12\), but the run's are \(3, 4, 12\)"):
        captioner.caption(np.zeros((12, 7, 7)), np.zeros((12, 3, 4)))
    with pytest.raises(DataError, match=r"is not a \.npy file"):
        captioner.caption(tmp_path / "0a.png", tmp_path / "0b.png")


@pytest.mark.parametrize(
    ("shape", "grid"),
    [
        ((14, 14, 1024), (14, 14, 1024)),
        ((1, 2048, 7, 7), (7, 7, 2048)),
        ((256, 384), (16, 16, 384)),
        ((14, 14, 4), (14, 14, 4)),
        ((4, 14, 14), (14, 14, 4)),
        ((10, 15, 256), (10, 15, 256)),
        ((16, 12, 10), None),
        ((8, 8, 8), None),
        ((197, 768), None),
    ],
)
def test_the_channels_are_found_or_asked_for(shape, grid):
    if grid is None:
        with pytest.raises(DataError, match=r"--feature_layout|class token"):
            ReadyFeatures().read(np.zeros(shape))
    else:
        assert ReadyFeatures().read(np.zeros(shape)).shape == grid


def test_two_networks_stand_side_by_side():
    joined, images = BACKBONES.find("dinov2_resnet")(backbone_layers=1), draw(0)[:2]
    images = [image.resize((168, 28)) for image in images]  # as the two resize differently
    parts = (
        joined,
        BACKBONES.find("dinov2_small")(backbone_layers=1),
        BACKBONES.find("resnet18")(),
    )
    both, tokens, cells = (Extractor(FeatureSpec(x, 28, 168), x.load(""))(images) for x in parts)
    np.testing.assert_allclose(both[..., :384], tokens, atol=0.01)
    # A patch's middle, at 7 + 14 i pixels, is nearest to these cells of 16 pixels.
    np.testing.assert_allclose(
        both[..., 384:], cells[:, :, [0, 1, 2, 3, 4, 5, 6, 7, 7, 8, 9, 10]], atol=0.01
    )
    with pytest.raises(SettingsError, match="two files"):
        joined.load("facebook/dinov2-small")


def test_rounded_products_move_the_features_of_both_networks_a_little(monkeypatch):
    monkeypatch.setattr(products, "_processor_has_bfloat16", lambda: True)
    joined = BACKBONES.find("dinov2_resnet")
    backbones = (joined(backbone_layers=1, round_products=x) for x in (False, True))
    exact, rounded = (
        np.float32(Extractor(FeatureSpec(x, 28, 168), x.load(""))(draw(0)[:2])) for x in backbones
    )
    for part in np.s_[..., :384], np.s_[..., 384:]:
        assert 0 < np.linalg.norm((rounded - exact)[part]) < 0.03 * np.linalg.norm(exact[part])
