"""An LSTM with additive attention over the cells of both images, side by side."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear, cells_of, embedding, softmax
from diffjax.layers.noise import dropout
from diffjax.layers.positions import GridPositions
from diffjax.layers.recurrent import LSTMCell, LSTMState, unroll
from diffjax.models.interface import INFERENCE, Context, Encoding, Scores, Shapes
from diffjax.models.lstm_attention.config import LstmAttentionConfig

Shared = tuple[Array, Array]


class LstmAttention(nnx.Module):
    couples_pairs = False

    def __init__(self, config: LstmAttentionConfig, shapes: Shapes, rngs: nnx.Rngs):
        self.config = config
        width, (rows, columns) = config.width, shapes.grid
        self.projection = Linear(shapes.channels, width, rngs)
        self.positions = GridPositions((2 * rows, columns), width, rngs, deviation=0.1)
        self.key = Linear(width, config.map_width, rngs)
        self.query = Linear(width, config.map_width, rngs)
        self.energy = Linear(config.map_width, 1, rngs)
        self.embedding = embedding(shapes.vocabulary_size, config.word_width, 1.0, rngs)
        self.cell = LSTMCell(config.word_width + width, width, rngs)
        self.output = Linear(width, shapes.vocabulary_size, rngs)

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        cells = jnp.concatenate([cells_of(before), cells_of(after)], 1)
        memory = jax.nn.relu(self.projection(cells) + self.positions()[None])
        return Encoding(dropout(memory, self.config.dropout, context.noise))

    def start(self, encoding: Encoding, captions: int, length: int) -> tuple[Shared, LSTMState]:
        memory = encoding.memory
        return (memory, self.key(memory)), self.cell.empty_state(len(memory), captions)

    def _advance(
        self, shared: Shared, state: LSTMState, word: Array
    ) -> tuple[LSTMState, tuple[Array, Array]]:
        memory, keys = shared
        energies = self.energy(jnp.tanh(keys[:, None] + self.query(state.output)[:, :, None]))
        weights = softmax(energies[..., 0])
        state = self.cell(jnp.concatenate([word, weights @ memory], -1), state)
        return state, (state.output, weights)

    def step(
        self, shared: Shared, cache: LSTMState, tokens: Array, position: Array
    ) -> tuple[Array, LSTMState]:
        cache, (hidden, _) = self._advance(shared, cache, self.embedding(tokens))
        return self.output(hidden), cache

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        rate, noise = self.config.dropout, context.noise
        shared, state = self.start(encoding, *tokens.shape[1:])
        words = dropout(self.embedding(tokens), rate, noise)
        hidden, weights = unroll(lambda *now: self._advance(shared, *now), state, words)
        return Scores(self.output(dropout(hidden, rate, noise)), weights)

    def locate(self, encoding: Encoding, attention: Array) -> Array:
        return attention.reshape(*attention.shape[:-1], 2, -1)
