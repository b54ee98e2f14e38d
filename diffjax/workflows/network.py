"""A run's model as compiled functions of feature grids."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.decoding.search import beam_search, greedy_search, sample
from diffjax.errors import SettingsError
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.layers.template import Template
from diffjax.models.interface import CaptionModel, Context, Encoding, Shapes
from diffjax.records import Weights
from diffjax.settings import Settings
from diffjax.training.objectives import summed_cross_entropy
from diffjax.vocabulary import START

BACKBONE_PREFIX = "backbone."
_LEAST_PROBABILITY = 0.005  # below this lies what label smoothing spreads over all words
_INTERFACE = ("encode", "score", "start", "step", "locate")

Given = dict[str, Any]


def split_params(params: Weights) -> tuple[Weights, Weights]:
    """A checkpoint's params -> the model's, and those of the backbone that were fine-tuned."""
    model = {k: v for k, v in params.items() if not k.startswith(BACKBONE_PREFIX)}
    tuned = {k.removeprefix(BACKBONE_PREFIX): v for k, v in params.items() if k not in model}
    return model, tuned


def model_template(settings: Settings, shapes: Shapes) -> Template[CaptionModel]:
    """Refuses a model that training would get wrong."""
    template = Template(functools.partial(settings.model_config.build, shapes))
    model = f"--model={settings.model}"
    if lacking := [name for name in _INTERFACE if not hasattr(template.outline, name)]:
        raise SettingsError(
            f"{model} lacks {', '.join(lacking)}. With a transformer decoder, derive it from "
            "diffjax.models.spoken.SpeakerModel, which needs only `encode`."
        )
    if untrainable := template.untrainable:
        raise SettingsError(
            f"{model} holds arrays that are not parameters: {', '.join(untrainable[:6])}. diffjax "
            "keeps no other state between steps. In place of nnx.BatchNorm, whose statistics "
            "would also differ between devices, use nnx.LayerNorm or nnx.GroupNorm. Wrap an "
            "array in nnx.Param to train it, or compute a constant where it is used."
        )
    if split_params(template.shapes)[1]:
        raise SettingsError(f"{model} has an attribute `backbone`, a name that --fine_tune needs.")
    return template


class Network:
    """Each compiled method takes (params, normaliser, before, after, ...).

    `given` holds fields of the `Context`.
    """

    def __init__(self, settings: Settings, vocabulary_size: int):
        self.settings = settings
        self.shapes = Shapes(settings.features.grid, settings.features.channels, vocabulary_size)
        self.template = model_template(settings, self.shapes)
        self.search = jax.jit(self._search, static_argnums=5)
        self.sample = jax.jit(self._sample, static_argnums=5)
        self.change_logits = jax.jit(lambda *inputs: self._encode(*inputs)[1].change_logit)
        self.explain = jax.jit(self._explain)
        self.summed_loss = jax.jit(self._summed_loss)

    def _encode(
        self,
        params: Weights,
        normaliser: Normaliser,
        before: Array,
        after: Array,
        given: Given | None,
    ) -> tuple[CaptionModel, Encoding]:
        model = self.template.build(params)
        before, after = normalise(normaliser, before), normalise(normaliser, after)
        return model, model.encode(before, after, Context(**given or {}))

    def _search(
        self,
        params: Weights,
        normaliser: Normaliser,
        before: Array,
        after: Array,
        given: Given | None = None,
        beams: int = 1,
        may_double: Array | None = None,
    ) -> Array:
        """Tokens [B, max_length]."""
        model, encoding = self._encode(params, normaliser, before, after, given)
        length, alpha = self.settings.max_length, self.settings.length_penalty
        shared, cache = model.start(encoding, beams, length)
        step = functools.partial(model.step, shared)
        if beams == 1:
            return greedy_search(step, cache, len(before), length, may_double)
        return beam_search(step, cache, len(before), length, beams, alpha, may_double)

    def _sample(
        self,
        params: Weights,
        normaliser: Normaliser,
        before: Array,
        after: Array,
        given: Given,
        samples: int,
        seeds: Array,
        may_double: Array | None = None,
    ) -> Array:
        """Tokens [B, samples, max_length], from one seed a pair."""
        model, encoding = self._encode(params, normaliser, before, after, given)
        length, temperature = self.settings.max_length, self.settings.sample_temperature
        shared, cache = model.start(encoding, samples, length)
        step, keys = functools.partial(model.step, shared), jax.vmap(jax.random.key)(seeds)
        return sample(
            step, cache, keys, samples, length, temperature, may_double, _LEAST_PROBABILITY
        )

    def _explain(
        self,
        params: Weights,
        normaliser: Normaliser,
        before: Array,
        after: Array,
        given: Given,
        tokens: Array,
    ) -> tuple[Array, Any, Any]:
        """Where the model looked for each decoded token [B, T, 2, N]; its heads; its matching."""
        model, encoding = self._encode(params, normaliser, before, after, given)
        inputs = jnp.pad(tokens[:, :-1], ((0, 0), (1, 0)), constant_values=START)
        attention = model.score(encoding, inputs[:, None]).attention
        return model.locate(encoding, attention)[:, 0], encoding.heads, encoding.matching

    def _summed_loss(
        self,
        params: Weights,
        normaliser: Normaliser,
        before: Array,
        after: Array,
        given: Given,
        tokens: Array,
    ) -> Array:
        model, encoding = self._encode(params, normaliser, before, after, given)
        logits = model.score(encoding, tokens[..., :-1]).logits
        return summed_cross_entropy(logits, tokens[..., 1:], 0.0)
