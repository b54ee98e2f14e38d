"""The half of the interface that is the same for every model with a transformer decoder."""

import abc
from typing import Any

from flax import nnx
from jax import Array

from diffjax.layers.speaker import Speaker, SpeakerConfig
from diffjax.layers.transformer import BlockConfig
from diffjax.models.config import TransformerConfig
from diffjax.models.interface import INFERENCE, Context, Encoding, Scores, Shapes, on_both_images


def block_of(config: TransformerConfig, pre_norm: bool = True) -> BlockConfig:
    sizes = (config.width, config.attention_heads, config.feed_forward)
    return BlockConfig(*sizes, config.dropout, pre_norm)


def tied_speaker(config: TransformerConfig, shapes: Shapes, rngs: nnx.Rngs) -> Speaker:
    layers, words = config.decoder_layers, shapes.vocabulary_size
    return Speaker(SpeakerConfig(block_of(config), layers, words, tied=True), rngs)


class SpeakerModel(nnx.Module, abc.ABC):
    """Subclasses set `speaker` and write `encode`."""

    speaker: Speaker

    @property
    def couples_pairs(self) -> bool:
        return False

    @abc.abstractmethod
    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding: ...

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        logits, decoded = self.speaker(encoding.memory, tokens, context.noise)
        return Scores(logits, decoded.attention)

    def start(self, encoding: Encoding, captions: int, length: int) -> tuple[Any, Any]:
        return self.speaker.start(encoding.memory, captions, length)

    def step(self, shared: Any, cache: Any, tokens: Array, position: Array) -> tuple[Array, Any]:
        return self.speaker.step(shared, cache, tokens, position)

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        """The memory is the cells themselves, or `places` [B, M, N] spreads it over them."""
        if encoding.places is not None:
            attention = attention @ encoding.places[:, None]
        return on_both_images(attention)
