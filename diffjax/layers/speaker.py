"""A transformer decoder with its word embeddings and output layer: tokens in, logits out."""

from dataclasses import dataclass

import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.attention import KeysValues
from diffjax.layers.basic import Linear, embedding, layer_norm
from diffjax.layers.noise import Noise, dropout
from diffjax.layers.positions import add_sinusoids
from diffjax.layers.transformer import BlockConfig, Decoded, TransformerDecoder


@dataclass(frozen=True)
class SpeakerConfig:
    block: BlockConfig
    layers: int
    vocabulary_size: int
    tied: bool = False  # the output layer shares the embedding, which is scaled by sqrt(width)
    word_width: int = 0  # if set, embeddings have this width and a linear layer follows them
    word_norm: bool = False
    xavier_words: bool = False  # embeddings start Xavier uniform, not normal


class Speaker(nnx.Module):
    def __init__(self, config: SpeakerConfig, rngs: nnx.Rngs):
        width, words = config.block.width, config.vocabulary_size
        self.config = config
        deviation = width**-0.5 if config.tied else 1.0
        self.embedding = embedding(words, config.word_width or width, deviation, rngs)
        if config.xavier_words:
            table = self.embedding.embedding
            table[...] = nnx.initializers.xavier_uniform()(rngs.params(), table.shape)
        self.widen = Linear(config.word_width, width, rngs) if config.word_width else None
        self.word_norm = layer_norm(width, rngs) if config.word_norm else None
        self.decoder = TransformerDecoder(config.block, config.layers, rngs)
        self.output = None if config.tied else Linear(width, words, rngs)
        self.output_bias = nnx.Param(jnp.zeros(words)) if config.tied else None

    def _embed(self, tokens: Array, start: Array | int, noise: Noise | None) -> Array:
        x = self.embedding(tokens)
        x = add_sinusoids(x * x.shape[-1] ** 0.5 if self.config.tied else x, start)
        for layer in (self.widen, self.word_norm):
            x = x if layer is None else layer(x)
        return dropout(x, self.config.block.dropout, noise)

    def _logits(self, hidden: Array) -> Array:
        if self.output is not None:
            return self.output(hidden)
        assert self.output_bias is not None
        rows = hidden.reshape(-1, hidden.shape[-1]) @ self.embedding.embedding[...].T
        return (rows + self.output_bias[...][None]).reshape(*hidden.shape[:-1], -1)

    def __call__(
        self, memory: Array, tokens: Array, noise: Noise | None = None
    ) -> tuple[Array, Decoded]:
        """Teacher forcing: memory [batch, M, width], tokens [batch, captions, T] -> logits."""
        x = self._embed(tokens, 0, noise)
        decoded, _ = self.decoder(x, self.decoder.read(memory), noise=noise)
        return self._logits(decoded.hidden), decoded

    def start(
        self, memory: Array, captions: int, length: int
    ) -> tuple[list[KeysValues], list[KeysValues]]:
        """The memory's keys and values, and an empty cache for `length` tokens."""
        projected = self.decoder.read(memory)
        return projected, self.decoder.empty_cache(projected, captions, length)

    def step(
        self, memory: list[KeysValues], cache: list[KeysValues], tokens: Array, position: Array
    ) -> tuple[Array, list[KeysValues]]:
        """tokens [batch, captions] -> the next token's logits, and the new cache."""
        x = self._embed(tokens[..., None], position, None)
        decoded, cache = self.decoder(x, memory, cache, position)
        return self._logits(decoded.hidden[:, :, 0]), cache
