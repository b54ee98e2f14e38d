"""What the ideas behind mvam, ddla, sdcm and fcc imply."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from diffjax.inference.network import Network
from diffjax.layers.noise import Noise
from diffjax.models.ddla.clusters import find_clusters
from diffjax.models.interface import Context
from diffjax.models.mvam.raf import MapReinforcement
from diffjax.settings import Settings
from diffjax.training.objectives import CrossEntropy
from diffjax.training.self_critical import SelfCritical
from diffjax.training.state import Batch
from diffjax.vocabulary import END, START

TINY = {
    "stage": 1,
    "image_height": 16,
    "image_width": 16,
    "width": 16,
    "word_width": 8,
    "map_width": 8,
}
BEFORE, AFTER = np.random.default_rng(0).normal(size=(2, 1, 4, 4, 64)).astype(np.float32)
TOKENS = np.array([[[START, 5, 7, 6, END]]], np.int32)
LEFT, RIGHT = [0, 0, 0.4, 0.5, 0.1, 0.2, 0.2], [0.6, 0.5, 0.3, 0.5, 0.05, 0.7, 0.8]


def build(name):
    template = Network(Settings(model=name, dropout=0.0, **TINY), 9).template
    return template.build(jax.tree.map(jnp.asarray, template.initial_weights(0)))


def test_mvam_finds_the_new_cell_wherever_the_others_went():
    changed = jax.jit(lambda model, *grids: model.encode(*grids).places[0])
    model, moved = build("mvam"), np.roll(BEFORE, (1, 2), (1, 2))
    calm = changed(model, BEFORE, BEFORE)
    np.testing.assert_allclose(calm, np.full((2, 16), calm[0, 0]), atol=1e-5)
    np.testing.assert_allclose(changed(model, BEFORE, moved), calm, atol=1e-5)
    moved[0, 1, 1] = AFTER[0, 1, 1]
    maps = changed(model, BEFORE, moved)
    assert np.flatnonzero(maps[1] > 0.5).tolist() == [5]
    np.testing.assert_allclose(changed(model, moved, BEFORE), maps[::-1], atol=1e-5)


def test_raf_adds_a_gradient_and_without_weight_is_self_critical_training():
    def reward(samples, references):
        return samples[..., :3].sum(-1) / 10

    batch, base = (
        Batch(BEFORE, AFTER, TOKENS, np.zeros(1)),
        SelfCritical(reward, CrossEntropy(0), 0.5),
    )

    def gradient(objective):
        def loss(model):
            return objective(model, BEFORE, AFTER, batch, Context(key=jax.random.key(0)))["loss"]

        return jax.jit(jax.grad(loss))(build("mvam"))

    plain, idle, raf = map(gradient, (base, *(MapReinforcement(base, x, x) for x in (0.0, 0.5))))
    assert idle.offset[...] == pytest.approx(float(plain.offset[...]), abs=1e-6)
    assert abs(raf.offset[...] - plain.offset[...]) > 1e-3
    np.testing.assert_allclose(raf.output.bias[...], plain.output.bias[...], atol=1e-6)


@pytest.mark.parametrize("name", ["sdcm", "fcc"])
def test_a_distance_cannot_tell_appearing_from_disappearing(name):
    logits = jax.jit(lambda model, *grids: model.score(model.encode(*grids), TOKENS).logits)
    model = build(name)
    np.testing.assert_array_equal(logits(model, BEFORE, AFTER), logits(model, AFTER, BEFORE))
    assert not np.allclose(logits(model, BEFORE, AFTER), logits(model, BEFORE, BEFORE), atol=1e-4)


@jax.jit
def likelihood(model, proposals, noise):
    """The caption's log-probability, the clusters' prior, and where the model looked."""
    context = Context(noise if noise is None else Noise(noise), proposals=proposals[None])
    encoding = model.encode(BEFORE, AFTER, context)
    scores = model.score(encoding, TOKENS[..., :-1], context)
    odds = jnp.take_along_axis(jax.nn.log_softmax(scores.logits), TOKENS[..., 1:, None], -1)
    return odds.sum(), encoding.log_prior[0], scores.attention.sum((0, 1, 2)).reshape(4, 4)


def test_ddla_sums_over_its_clusters_in_any_order():
    model, key, none = build("ddla"), jax.random.key(0), [0] * 7
    left, right = (likelihood(model, np.array([c]), None) for c in (LEFT, RIGHT))
    assert (left[2] > 0).sum() == 4 and (left[2][:2, :2] > 0).all()
    both, prior, _ = likelihood(model, np.array([LEFT, RIGHT, none]), key)
    assert both == pytest.approx(np.logaddexp(prior[0] + left[0], prior[1] + right[0]), abs=1e-4)
    turned = likelihood(model, np.array([none, RIGHT, LEFT]), key)[0]
    assert turned == pytest.approx(float(both), abs=1e-4)
    alone = likelihood(model, np.array([LEFT, none, none]), key)[0]
    assert alone == pytest.approx(float(left[0]), abs=1e-4) != float(right[0])


@pytest.mark.parametrize(("gap", "clusters"), [(60, 2), (25, 2), (15, 1)])
def test_squares_within_reach_are_one_cluster_and_a_speck_is_none(gap, clusters):
    before = np.zeros((224, 224, 3), np.uint8)
    after = before.copy()
    after[20:50, 10:40] = after[20:40, 40 + gap : 60 + gap] = after[200:202, 200:202] = 255
    found = find_clusters(before, after, 4) * 224
    assert found.any(1).sum() == clusters
    assert found[0, :4] == pytest.approx([10, 20, 30 if clusters == 2 else 50 + gap, 30])
    assert not find_clusters(before, before, 4).any()
