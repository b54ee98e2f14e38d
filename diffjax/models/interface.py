"""What every trainable model offers.

B counts pairs, K the captions (or beams) of each pair, T tokens, V words and N cells.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.layers.noise import Noise
from diffjax.records import Weights


@dataclass(frozen=True)
class Shapes:
    """What the data and the backbone decide about a model."""

    grid: tuple[int, int]
    channels: int
    vocabulary_size: int


@dataclass(frozen=True)
class Context:
    """The circumstances of one forward pass. The default is inference on one device."""

    noise: Noise | None = None
    axis_name: str | None = None  # pmap's axis, when other devices hold the rest of the batch
    pair_ids: Array | None = None  # [B]; equal where a batch holds the same pair twice
    key: Array | None = None  # for random draws other than dropout; new in every step
    changed: Array | None = None  # [B], in training: whether each pair shows a change at all
    token_count: Array | None = None  # what a summed loss is divided by, if not this part's count
    change_bias: Array | None = None  # [B], in inference: makes `Encoding.change_logit` the verdict
    proposals: Array | None = None  # [B, P, D], from `ModelConfig.proposals`
    proposal_rank: Array | None = None  # [B], in inference: describe the n-th likeliest, from 0
    pretrained: Weights | None = None  # from `PretrainedConfig.pretrained`

    def total(self, x: Any) -> Any:
        """Sums over the devices that share the batch."""
        return x if self.axis_name is None else jax.lax.psum(x, self.axis_name)

    def mean(self, x: Array) -> Array:
        """The mean of all elements of x, over the whole batch."""
        return self.total(x.astype(jnp.float32).sum()) / self.total(x.size)

    def gather(self, x: Array) -> Array:
        """The whole batch's rows of x."""
        return x if self.axis_name is None else jax.lax.all_gather(x, self.axis_name, tiled=True)


INFERENCE = Context()


class Loss(NamedTuple):
    """An extra loss, already taken over the whole batch."""

    value: Array
    weight: float


class Summary(NamedTuple):
    """A change as a whole. Each is [B, any size]."""

    before: Array  # what stood there
    after: Array
    geometry: Array
    scene: Array  # both whole images


@dataclass(frozen=True)
class Encoding:
    memory: Array  # [B, M, width]: what the decoder reads
    places: Array | None = None  # whatever `locate` needs to place the memory on the images
    heads: Array | None = None  # [B, H, N]
    matching: Array | None = None  # [B, 2, N, N]
    losses: dict[str, Loss] = field(default_factory=dict)
    change_logit: Array | None = None  # [B], from a model that decides whether anything changed
    summary: Summary | None = None  # from which --decode=retrieval may choose a known sentence
    word_chances: Array | None = None  # [B, V]: a second opinion on which words a change calls for


@dataclass(frozen=True)
class Scores:
    logits: Array  # [B, K, T, V]
    attention: Any = None  # [B, K, T, M], from a model that can `locate` it
    losses: dict[str, Loss] = field(default_factory=dict)


class CaptionModel(Protocol):
    @property
    def couples_pairs(self) -> bool:
        """Whether a loss compares the pairs of a batch, which then cannot be taken in parts."""

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        """Reads two feature grids [B, height, width, C]."""

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        """Predicts the token after each of tokens [B, K, T]."""

    def start(self, encoding: Encoding, captions: int, length: int) -> tuple[Any, Any]:
        """Returns what all steps share, and a cache whose arrays begin with [B, K]."""

    def step(self, shared: Any, cache: Any, tokens: Array, position: Array) -> tuple[Array, Any]:
        """tokens [B, K] -> the next token's logits [B, K, V], and the new cache."""

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        """Attention over the memory [B, K, T, M] -> over both images [B, K, T, 2, N]. Optional."""


def on_both_images(maps: Array) -> Array:
    """[..., N] -> [..., 2, N], for models whose memory does not tell the images apart."""
    return jnp.stack([maps, maps], -2)
