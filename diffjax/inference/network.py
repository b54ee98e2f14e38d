"""A run's model as compiled functions of feature grids."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from diffjax.devices import quick_compilation
from diffjax.errors import SettingsError
from diffjax.features.encoder import Inputs
from diffjax.features.normaliser import Normaliser, fit_normaliser, normalise
from diffjax.inference.decoding.search import IMPOSSIBLE, Step, beam_search, greedy_search, sample
from diffjax.layers.template import Template
from diffjax.models.config import MemorisingConfig, PretrainedConfig
from diffjax.models.interface import CaptionModel, Context, Encoding, Shapes
from diffjax.records import Weights
from diffjax.runs.artifacts import split_params
from diffjax.settings import Settings
from diffjax.vocabulary import PAD, START

_INTERFACE = ("encode", "score", "start", "step")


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


class Fixed(NamedTuple):
    """What a trained network reads besides its inputs."""

    params: Weights
    normaliser: Normaliser
    pretrained: Weights | None = None
    is_word: Any = None  # [V], where the model has room for more words than there are


class Findings(NamedTuple):
    """What an `Encoding` says besides the memory. Any may be None."""

    change_logit: Any
    summary: Any
    word_chances: Any

    @classmethod
    def of(cls, encoding: Encoding) -> "Findings":
        return cls(encoding.change_logit, encoding.summary, encoding.word_chances)


class Network:
    def __init__(self, settings: Settings, vocabulary_size: int):
        self.settings, self._words = settings, vocabulary_size
        spec = settings.features
        self.shapes = Shapes(spec.grid, spec.channels, settings.room_for(vocabulary_size))
        self.template = model_template(settings, self.shapes)
        jit = functools.partial(jax.jit, compiler_options=quick_compilation())
        self.search = jit(self._search, static_argnums=2)
        self.sample = jit(self._sample, static_argnums=2)
        self.findings = jit(self._findings)
        self.explain = jit(self._explain)
        self.likelihood = jit(self._likelihood)

    @property
    def is_pretrained(self) -> bool:
        return isinstance(self.settings.model_config, PretrainedConfig)

    @functools.cached_property
    def pretrained(self) -> Weights | None:
        config = self.settings.model_config
        return config.pretrained() if isinstance(config, PretrainedConfig) else None

    def fixed(self, params: Weights, normaliser: Normaliser) -> Fixed:
        is_word = self.over_room(np.ones(self._words, bool), False)
        return Fixed(params, normaliser, self.pretrained, None if is_word.all() else is_word)

    def over_room(self, by_word: np.ndarray, spare: Any) -> np.ndarray:
        """A value for each word -> one for each of the model's logits."""
        return np.pad(
            by_word, (0, self.shapes.vocabulary_size - self._words), constant_values=spare
        )

    @functools.cached_property
    def decides_change(self) -> bool:
        """Whether the model has a `change_logit`, which then has a say in the verdict."""
        spec, propose = self.settings.features, self.settings.proposer
        pixels, grid = np.zeros((*spec.size, 3), np.uint8), np.zeros((1, *spec.shape), np.float16)
        proposals = propose(pixels, pixels)[None] if propose else None
        fixed = self.fixed(self.template.shapes, fit_normaliser("none", [], spec.channels))
        found = jax.eval_shape(self._findings, fixed, Inputs(grid, grid, proposals))
        return found.change_logit is not None

    def encode(self, fixed: Fixed, inputs: Inputs) -> tuple[CaptionModel, Encoding]:
        model = self.template.build(fixed.params)
        before, after = (normalise(fixed.normaliser, x) for x in (inputs.before, inputs.after))
        context = Context(
            change_bias=inputs.change_bias,
            proposals=inputs.proposals,
            proposal_rank=inputs.proposal_rank,
            pretrained=fixed.pretrained,
        )
        return model, model.encode(before, after, context)

    def _findings(self, fixed: Fixed, inputs: Inputs) -> Findings:
        return Findings.of(self.encode(fixed, inputs)[1])

    def _search(
        self, fixed: Fixed, inputs: Inputs, beams: int = 1, may_double: Array | None = None
    ) -> Array:
        """Tokens [B, max_length]."""
        model, encoding = self.encode(fixed, inputs)
        length, alpha = self.settings.max_length, self.settings.length_penalty
        shared, cache = model.start(encoding, beams, length)
        step = _step_of(model, shared, fixed.is_word)
        if beams == 1:
            return greedy_search(step, cache, len(inputs.before), length, may_double)
        return beam_search(step, cache, len(inputs.before), length, beams, alpha, may_double)

    def _sample(
        self, fixed: Fixed, inputs: Inputs, samples: int, seeds: Array, may_double: Array | None
    ) -> tuple[Array, Findings]:
        """Tokens [B, samples, max_length], from one seed a pair; and what else was found."""
        model, encoding = self.encode(fixed, inputs)
        length, temperature = self.settings.max_length, self.settings.sample_temperature
        shared, cache = model.start(encoding, samples, length)
        step, keys = _step_of(model, shared, fixed.is_word), jax.vmap(jax.random.key)(seeds)
        # Below that lies what label smoothing spreads over all words.
        options = length, temperature, may_double, self.settings.least_probability
        return sample(step, cache, keys, samples, *options), Findings.of(encoding)

    def _explain(self, fixed: Fixed, inputs: Inputs, tokens: Array) -> tuple[Array, Any, Any]:
        """Where the model looked for each decoded token [B, T, 2, N]; its heads; its matching."""
        model, encoding = self.encode(fixed, inputs)
        attention = model.score(encoding, _earlier(tokens)).attention
        return model.locate(encoding, attention)[:, 0], encoding.heads, encoding.matching

    def _likelihood(self, fixed: Fixed, inputs: Inputs, tokens: Array) -> Array:
        """The geometric mean of the probabilities of decoded tokens [B, T] -> [B]."""
        model, encoding = self.encode(fixed, inputs)
        odds = jax.nn.log_softmax(model.score(encoding, _earlier(tokens)).logits[:, 0])
        own = jnp.take_along_axis(odds, tokens[..., None], -1)[..., 0]
        return jnp.exp(own.mean(-1, where=tokens != PAD))


def _step_of(model: CaptionModel, shared: Any, is_word: Array | None) -> Step:
    def step(cache: Any, tokens: Array, position: Array) -> tuple[Array, Any]:
        logits, cache = model.step(shared, cache, tokens, position)
        if is_word is not None:
            logits = jnp.where(is_word[None, None], logits, IMPOSSIBLE)
        return logits, cache

    return step


def _earlier(tokens: Array) -> Array:
    """Decoded tokens [B, T] -> those that each followed [B, 1, T]."""
    return jnp.pad(tokens[:, None, :-1], ((0, 0), (0, 0), (1, 0)), constant_values=START)


def network_of(settings: Settings, vocabulary_size: int) -> Network | None:
    """None for a model that memorises."""
    is_memory = isinstance(settings.model_config, MemorisingConfig)
    return None if is_memory else Network(settings, vocabulary_size)
