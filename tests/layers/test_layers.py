import jax
import numpy as np
import pytest
from flax import nnx

import diffjax
from diffjax.layers import draws
from diffjax.layers.noise import Noise, dropout


@pytest.mark.parametrize("heads", [2, 5])
def test_difference_attention_alone_starts_as_the_trajectory(heads):
    before, after = np.random.default_rng(0).normal(size=(2, 3, 2, 5, 16)).astype(np.float32)
    attended, weights = diffjax.DifferenceAttention(16, heads, rngs=nnx.Rngs(0))(before, after)
    expected = np.linspace(before, after, heads, axis=1).reshape(3, heads, 10, 16)
    np.testing.assert_allclose(attended, expected, atol=1e-5)
    np.testing.assert_allclose(weights.sum(-1), 1, atol=1e-5)


def test_asking_at_some_cells_gives_those_rows_of_the_whole_result():
    before, after = np.random.default_rng(0).normal(size=(2, 1, 10, 16)).astype(np.float32)
    module = diffjax.DifferenceAttention(16, 3, rngs=nnx.Rngs(0))
    for head in module.heads:
        head.gamma[...] = 0.7
    some = module(before, after, at=np.array([[7, 2]]))
    for part, whole in zip(some, module(before, after), strict=True):
        np.testing.assert_allclose(part, whole[:, :, [7, 2]], atol=1e-5)


def test_one_head_is_refused():
    with pytest.raises(ValueError, match="at least 2"):
        diffjax.DifferenceAttention(16, 1, rngs=nnx.Rngs(0))


def test_dropout_masks_have_the_rate_and_are_independent():
    ones, noise = np.ones((400, 256), np.float32), Noise(jax.random.key(0))
    first, second = (np.asarray(dropout(ones, 0.25, noise)) for _ in range(2))
    other_key = np.asarray(dropout(ones, 0.25, Noise(jax.random.key(1))))
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    for other in (second, other_key, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.015
    np.testing.assert_array_equal(dropout(ones, 0.25, Noise(jax.random.key(0))), first)


@pytest.mark.parametrize("shape", [(), (3, 5), (129, 128), (1025, 1024)])
def test_first_weights_are_those_that_jax_would_draw(shape):
    key = jax.random.key(7)
    plain = jax.random.uniform(key, shape, minval=-0.3, maxval=0.3)
    np.testing.assert_array_equal(draws.uniform(key, shape, 0.3), plain, strict=True)
    plain = 0.1 * jax.random.normal(key, shape)
    np.testing.assert_array_equal(draws.normal(key, shape, deviation=0.1), plain, strict=True)
