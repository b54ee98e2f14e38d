"""DUDA's decoder: one LSTM chooses among a few pooled vectors, and another writes."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, embedding, softmax
from diffjax.layers.noise import Noise, dropout
from diffjax.layers.recurrent import LSTMCell, LSTMState, unroll
from diffjax.models.config import RecurrentConfig
from diffjax.models.interface import INFERENCE, Context, Encoding, Scores

Cache = tuple[LSTMState, LSTMState]
Shared = tuple[Array, Array]


class DynamicSpeakerModel(nnx.Module):
    """Subclasses write `encode`, whose memory is [B, vectors, channels], and `locate`."""

    couples_pairs = False

    def __init__(
        self, config: RecurrentConfig, vectors: int, channels: int, words: int, rngs: nnx.Rngs
    ):
        self.dropout_rate, width = config.dropout, config.width
        self.embedding = embedding(words, config.word_width, 1.0, rngs)
        self.summary = Linear(vectors * channels, width, rngs)
        self.chooser = LSTMCell(2 * width, width, rngs)
        self.choice = Linear(width, vectors, rngs)
        self.talker = LSTMCell(config.word_width + channels, width, rngs)
        self.output = Linear(width, words, rngs)

    def start(
        self, encoding: Encoding, captions: int, length: int, noise: Noise | None = None
    ) -> tuple[Shared, Cache]:
        memory = encoding.memory
        summary = jax.nn.relu(self.summary(memory.reshape(len(memory), 1, -1)))
        summary = dropout(jnp.repeat(summary, captions, 1), self.dropout_rate, noise)
        empty = self.talker.empty_state(len(memory), captions)
        return (memory, summary), (empty, empty)

    def _advance(
        self, shared: Shared, cache: Cache, word: Array
    ) -> tuple[Cache, tuple[Array, Array]]:
        (memory, summary), (choosing, talking) = shared, cache
        choosing = self.chooser(jnp.concatenate([summary, talking.output], -1), choosing)
        weights = softmax(self.choice(choosing.output))
        talking = self.talker(jnp.concatenate([word, weights @ memory], -1), talking)
        return (choosing, talking), (talking.output, weights)

    def step(
        self, shared: Shared, cache: Cache, tokens: Array, position: Array
    ) -> tuple[Array, Cache]:
        cache, (hidden, _) = self._advance(shared, cache, jax.nn.relu(self.embedding(tokens)))
        return self.output(hidden), cache

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        rate, noise = self.dropout_rate, context.noise
        shared, cache = self.start(encoding, tokens.shape[1], tokens.shape[2], noise)
        words = dropout(jax.nn.relu(self.embedding(tokens)), rate, noise)
        hidden, weights = unroll(lambda *now: self._advance(shared, *now), cache, words)
        return Scores(self.output(dropout(hidden, rate, noise)), weights)
