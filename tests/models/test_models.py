import jax
import numpy as np
import pytest

from diffjax.datasets.catalog import DATASETS
from diffjax.inference.network import Network
from diffjax.models.catalog import MODELS
from diffjax.models.cell_words import change_map, most_changed, neighbourhoods
from diffjax.models.dirl.model import ccr_loss
from diffjax.models.interface import Context
from diffjax.settings.presets import resolve


def paper(dataset, **chosen):
    return resolve({"dataset": dataset, "preset": "paper", **chosen})


def test_paper_presets_have_the_published_sizes():
    assert round(Network(paper("blocks"), 1000).template.size / 1e6, 1) == 292.1
    assert round(Network(paper("clevr_dc"), 87).template.size / 1e6, 2) == 13.89
    assert paper("blocks").features.shape == (14, 14, 2048)
    assert paper("clevr_dc").features.shape == (14, 14, 1024)
    assert (paper("spot_the_diff").heads, paper("spot_the_diff").batch_size) == (2, 16)
    assert paper("blocks", heads=2).batch_size == 16


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_every_model_has_settings_for_every_data_set(preset):
    for dataset in DATASETS.built_in:
        for model in MODELS.built_in:
            settings = resolve({"dataset": dataset, "model": model, "preset": preset})
            assert settings.model == model
            assert preset == "quick" or settings.captions_per_pair == 1


@pytest.mark.parametrize(
    "ablation", [{"mlp": False}, {"dirl_weight": 0}, {"coordinates": True, "input_norms": False}]
)
def test_dirl_ablations_change_its_weights_and_still_run(ablation):
    full, ablated = (Network(paper("clevr_dc", **a), 87) for a in ({}, ablation))
    assert ablated.template.size != full.template.size
    grid = jax.ShapeDtypeStruct((2, 14, 14, 1024), np.float32)
    encoding = jax.eval_shape(
        lambda w, x: vars(ablated.template.build(w).encode(x, x)), ablated.template.shapes, grid
    )
    assert encoding["matching"].shape == (2, 2, 196, 196)
    assert ("dirl_loss" in encoding["losses"]) == ("dirl_weight" not in ablation)


@pytest.mark.parametrize("model", ["dirl", "mccformers"])
@pytest.mark.parametrize("difference_start", [False, True])
def test_a_difference_start_sees_changes_and_nothing_else(model, difference_start):
    chosen = {"model": model, "difference_start": difference_start}
    template = Network(resolve({**chosen, "image_height": 32, "image_width": 48}), 9).template
    built = template.build(template.initial_weights(0))
    one, other = np.random.default_rng(0).normal(size=(2, 1, 2, 3, 256)).astype(np.float32)

    @jax.jit
    def logits(before, after):
        return built.score(built.encode(before, after), np.ones((1, 1, 2), np.int32)).logits

    assert np.allclose(logits(one, one), logits(other, other), atol=1e-3) == difference_start
    assert not np.allclose(logits(one, one), logits(one, other), atol=1e-3)


def test_captions_of_one_pair_are_not_each_others_negatives():
    text, vision = np.random.default_rng(0).normal(size=(2, 2, 3, 4, 8)).astype(np.float32)
    tokens = np.ones((2, 3, 4), np.int32)
    assert ccr_loss(text[:1], vision[:1], tokens[:1], 0.5) == 0
    assert ccr_loss(text, vision, tokens, 0.5, Context(pair_ids=np.array([7, 7]))) == 0
    assert ccr_loss(text, vision, tokens, 0.5, Context(pair_ids=np.array([7, 8]))) > 0.1


def test_focus_keeps_the_cells_around_a_change():
    before = np.random.default_rng(0).normal(size=(1, 6, 9, 4)).astype(np.float32)
    after = before.copy()
    after[0, 3, 6] += 1
    chosen = most_changed(change_map(before, after), 9)
    assert sorted(chosen[0].tolist()) == [9 * r + c for r in (2, 3, 4) for c in (5, 6, 7)]
    patch = neighbourhoods(jax.numpy.asarray(after), np.array([[9 * 3 + 6]]), 1)
    np.testing.assert_array_equal(patch[0, 0], after[0, 2:5, 5:8].reshape(9, 4))
