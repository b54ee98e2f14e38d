"""What every trainable model must do. A new line of the catalog is tested here without more ado."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from diffjax.features.encoder import Inputs
from diffjax.features.normaliser import fit_normaliser
from diffjax.inference.network import Fixed, Network
from diffjax.models.catalog import MODELS
from diffjax.models.config import MemorisingConfig, PretrainedConfig
from diffjax.settings import Settings
from diffjax.training import parallel
from diffjax.training.stages import make_step
from diffjax.training.state import Batch
from diffjax.training.step import Constants
from diffjax.vocabulary import END, PAD, START

WORDS = 12
TINY = {
    "stage": 1,
    "image_height": 16,
    "image_width": 20,
    "width": 16,
    "attention_heads": 2,
    "feed_forward": 32,
    "decoder_layers": 1,
    "word_width": 8,
    "map_width": 64,
    "heads": 3,
    "cells": 7,
    "max_length": 6,
    "label_smoothing": 0.0,
    "entropy_weight": 0.001,
}
CONSTANTS = Constants(fit_normaliser("none", [], 64))

APART = MemorisingConfig | PretrainedConfig  # the latter has pieces for words, and its own tests
TRAINABLE = [n for n, c in MODELS.built_in_classes().items() if not issubclass(c, APART)]
pytestmark = pytest.mark.parametrize("name", [*TRAINABLE, "own_model:Config"])


def make_batch():
    """Four pairs on a 4x5 grid, each with one caption twice; their lengths differ."""
    rng = np.random.default_rng(0)
    tokens = np.full((4, 2, 7), PAD, np.int32)
    for pair, length in enumerate((5, 2, 3, 4)):
        tokens[pair, :, : length + 2] = [START, 4 + pair, *rng.integers(4, WORDS, length - 1), END]
    before, after = rng.normal(size=(2, 4, 4, 5, 64)).astype(np.float32)
    return Batch(before, after, tokens, np.arange(4, dtype=np.int32), np.arange(4) > 0)


BATCH = make_batch()


@functools.cache
def network_of(name):
    return Network(Settings(model=name, dropout=0.0, **TINY), WORDS)


@functools.cache
def weights_of(name):
    """Away from their start, where gamma = 0 would hide the attention."""
    rng = np.random.default_rng(1)
    shapes = network_of(name).template.shapes
    return {k: rng.normal(0, 0.2, v.shape).astype(np.float32) for k, v in shapes.items()}


@functools.cache
def scorer(name):
    @jax.jit
    def score(tokens):
        model = network_of(name).template.build(jax.tree.map(jnp.asarray, weights_of(name)))
        encoding = model.encode(jnp.asarray(BATCH.before), jnp.asarray(BATCH.after))
        scores = model.score(encoding, tokens)
        return scores.logits, scores.losses, model.locate(encoding, scores.attention)

    return score


def test_cached_decoding_equals_teacher_forcing(name):
    tokens = np.random.default_rng(2).integers(1, WORDS, BATCH.tokens.shape, np.int32)

    @jax.jit
    def step_by_step(weights, before, after):
        model = network_of(name).template.build(weights)
        shared, cache = model.start(model.encode(before, after), *tokens.shape[1:])
        assert all(leaf.shape[:2] == tokens.shape[:2] for leaf in jax.tree.leaves(cache))
        inputs = (np.moveaxis(tokens, 2, 0), np.arange(tokens.shape[2]))
        return jax.lax.scan(lambda c, x: model.step(shared, c, *x)[::-1], cache, inputs)[1]

    stepped = np.moveaxis(step_by_step(weights_of(name), BATCH.before, BATCH.after), 0, 2)
    np.testing.assert_allclose(stepped, scorer(name)(tokens)[0], atol=1e-4)


def test_later_tokens_and_other_captions_change_nothing(name):
    changed = BATCH.tokens.copy()
    changed[:, 0, 3:] = 11
    changed[:, 1] = 10
    original, edited = (np.asarray(scorer(name)(t)[0][:, 0]) for t in (BATCH.tokens, changed))
    np.testing.assert_allclose(edited[:, :3], original[:, :3], atol=1e-5)
    assert not np.allclose(edited[:, 3:], original[:, 3:], atol=1e-5)


def test_padding_changes_no_logit_and_no_loss(name):
    logits, losses, _ = scorer(name)(BATCH.tokens)
    padded_logits, padded_losses, _ = scorer(name)(np.pad(BATCH.tokens, ((0, 0), (0, 0), (0, 4))))
    np.testing.assert_allclose(padded_logits[:, :, :7], logits, atol=1e-4)
    np.testing.assert_allclose(jax.tree.leaves(padded_losses), jax.tree.leaves(losses), rtol=1e-4)


def test_each_word_has_a_map_of_both_images(name):
    maps = np.asarray(scorer(name)(BATCH.tokens)[2])
    assert maps.shape == (4, 2, 7, 2, 20)
    assert (maps >= 0).all() and (maps.sum((-1, -2)) > 0).all()


def test_bfloat16_reaches_the_logits(name):
    def logits(weights, before, after):
        weights, before, after = jax.tree.map(jnp.bfloat16, (weights, before, after))
        model = network_of(name).template.build(weights)
        return model.score(model.encode(before, after), BATCH.tokens).logits

    assert jax.eval_shape(logits, weights_of(name), *BATCH[:2]).dtype == jnp.bfloat16


@functools.cache
def gradients_of(name):
    return jax.jit(make_step(network_of(name)).gradients, static_argnums=4)


@pytest.mark.slow
@pytest.mark.usefixtures("four_devices")
class TestGradients:
    """Both tests need the same program, which takes seconds to compile."""

    def test_four_devices_give_the_loss_and_gradients_of_one(self, name):
        step, weights = make_step(network_of(name)), weights_of(name)
        alone = gradients_of(name)(weights, CONSTANTS, BATCH, 1, None)
        devices = parallel.make_parallel("pmap")
        assert jax.device_count() == 4
        shared = devices.compile(step.gradients, weights)(
            devices.place_state(weights),
            devices.hold(CONSTANTS),
            devices.place_batch(BATCH),
            np.int32(1),
        )
        for one, four in zip(jax.tree.leaves(alone), jax.tree.leaves(shared), strict=True):
            np.testing.assert_allclose(four, one, atol=1e-4 * np.abs(one).max() + 1e-6)

    def test_a_tiny_batch_is_overfitted(self, name):
        weights = weights_of(name)
        means = squares = dict.fromkeys(weights, 0)
        for step in range(200):  # of Adam on the host, since optax's would need compiling
            found = jax.device_get(gradients_of(name)(weights, CONSTANTS, BATCH, step, None)[0])
            means = {k: 0.9 * means[k] + 0.1 * x for k, x in found.items()}
            squares = {k: 0.98 * squares[k] + 0.02 * x**2 for k, x in found.items()}
            moves = {k: x / (squares[k] ** 0.5 + 1e-9) for k, x in means.items()}
            weights = {k: x - 0.01 * moves[k] for k, x in weights.items()}
        decoded = network_of(name).search(Fixed(weights, CONSTANTS.normaliser), Inputs(*BATCH[:2]))
        np.testing.assert_array_equal(decoded, BATCH.tokens[:, 0, 1:])
