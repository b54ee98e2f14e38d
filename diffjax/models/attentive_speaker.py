"""An LSTM decoder with additive attention over a memory of cells."""

import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, embedding, softmax
from diffjax.layers.noise import Noise, dropout
from diffjax.layers.recurrent import LSTMCell, LSTMState, unroll
from diffjax.models.config import RecurrentConfig
from diffjax.models.interface import INFERENCE, Context, Encoding, Scores

Shared = tuple[Array, Array, Array | None]
"""The memory, its keys, and which cells [B, K or 1, M] may be looked at, if not all."""


class AttentiveSpeakerModel(nnx.Module):
    """Subclasses write `encode`, whose memory is [B, M, width], and `locate`."""

    couples_pairs = False

    def __init__(self, config: RecurrentConfig, words: int, rngs: nnx.Rngs):
        self.dropout_rate, width = config.dropout, config.width
        self.key = Linear(width, config.map_width, rngs)
        self.query = Linear(width, config.map_width, rngs)
        self.energy = Linear(config.map_width, 1, rngs)
        self.embedding = embedding(words, config.word_width, 1.0, rngs)
        self.cell = LSTMCell(config.word_width + width, width, rngs)
        self.output = Linear(width, words, rngs)

    def start(self, encoding: Encoding, captions: int, length: int) -> tuple[Shared, LSTMState]:
        memory = encoding.memory
        return (memory, self.key(memory), None), self.cell.empty_state(len(memory), captions)

    def _advance(
        self, shared: Shared, state: LSTMState, word: Array
    ) -> tuple[LSTMState, tuple[Array, Array]]:
        memory, keys, allowed = shared
        hidden = jnp.tanh(keys[:, None] + self.query(state.output)[:, :, None])
        energies = self.energy(hidden)[..., 0]
        weights = softmax(energies if allowed is None else jnp.where(allowed, energies, -1e9))
        state = self.cell(jnp.concatenate([word, weights @ memory], -1), state)
        return state, (state.output, weights)

    def step(
        self, shared: Shared, cache: LSTMState, tokens: Array, position: Array
    ) -> tuple[Array, LSTMState]:
        cache, (hidden, _) = self._advance(shared, cache, self.embedding(tokens))
        return self.output(hidden), cache

    def read(self, shared: Shared, state: LSTMState, tokens: Array, noise: Noise | None) -> Scores:
        """Teacher forcing, from what `start` gives."""
        words = dropout(self.embedding(tokens), self.dropout_rate, noise)
        hidden, weights = unroll(lambda *now: self._advance(shared, *now), state, words)
        return Scores(self.output(dropout(hidden, self.dropout_rate, noise)), weights)

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        return self.read(*self.start(encoding, *tokens.shape[1:]), tokens, context.noise)
