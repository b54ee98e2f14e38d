"""A run's model as compiled functions of feature grids."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.decoding.search import beam_search, greedy_search
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.layers.template import Weights
from diffjax.models.catalog import model_template
from diffjax.models.interface import CaptionModel, Encoding, Shapes
from diffjax.settings import Settings
from diffjax.training.step import summed_cross_entropy
from diffjax.vocabulary import START

BACKBONE_PREFIX = "backbone."


def split_params(params: Weights) -> tuple[Weights, Weights]:
    """A checkpoint's params -> the model's, and those of the backbone that were fine-tuned."""
    model = {k: v for k, v in params.items() if not k.startswith(BACKBONE_PREFIX)}
    tuned = {k.removeprefix(BACKBONE_PREFIX): v for k, v in params.items() if k not in model}
    return model, tuned


class Network:
    """Each compiled method takes (params, normaliser, before, after, ...)."""

    def __init__(self, settings: Settings, vocabulary_size: int):
        self.settings = settings
        shapes = Shapes(settings.features.grid, settings.features.channels, vocabulary_size)
        self.template = model_template(settings.model, dataclasses.asdict(settings), shapes)
        self.decode = jax.jit(self._decode)
        self.explain = jax.jit(self._explain)
        self.summed_loss = jax.jit(self._summed_loss)

    def _encode(
        self, params: Weights, normaliser: Normaliser, before: Array, after: Array
    ) -> tuple[CaptionModel, Encoding]:
        model = self.template.build(params)
        return model, model.encode(normalise(normaliser, before), normalise(normaliser, after))

    def _decode(
        self, params: Weights, normaliser: Normaliser, before: Array, after: Array
    ) -> Array:
        """Tokens [B, max_length]."""
        model, encoding = self._encode(params, normaliser, before, after)
        beams, length = self.settings.beam_size, self.settings.max_length
        shared, cache = model.start(encoding, beams, length)
        step = functools.partial(model.step, shared)
        if beams == 1:
            return greedy_search(step, cache, len(before), length)
        return beam_search(step, cache, len(before), length, beams, self.settings.length_penalty)

    def _explain(
        self, params: Weights, normaliser: Normaliser, before: Array, after: Array, tokens: Array
    ) -> tuple[Array, Any, Any]:
        """Where the model looked for each decoded token [B, T, 2, N]; its heads; its matching."""
        model, encoding = self._encode(params, normaliser, before, after)
        inputs = jnp.pad(tokens[:, :-1], ((0, 0), (1, 0)), constant_values=START)
        attention = model.score(encoding, inputs[:, None]).attention
        return model.locate(encoding, attention)[:, 0], encoding.heads, encoding.matching

    def _summed_loss(
        self, params: Weights, normaliser: Normaliser, before: Array, after: Array, tokens: Array
    ) -> Array:
        model, encoding = self._encode(params, normaliser, before, after)
        logits = model.score(encoding, tokens[..., :-1]).logits
        return summed_cross_entropy(logits, tokens[..., 1:], 0.0)
