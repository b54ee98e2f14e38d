"""An LSTM cell, and running a recurrent step over whole captions."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.layers.basic import Linear

State = TypeVar("State")


class LSTMState(NamedTuple):
    output: Array
    cell: Array


class LSTMCell(nnx.Module):
    """Gates in PyTorch's order (input, forget, candidate, output), from one product."""

    def __init__(self, inputs: int, width: int, rngs: nnx.Rngs):
        self.width = width
        self.gates = Linear(inputs + width, 4 * width, rngs)

    def empty_state(self, *shape: int) -> LSTMState:
        zeros = jnp.zeros((*shape, self.width), self.gates.bias[...].dtype)
        return LSTMState(zeros, zeros)

    def __call__(self, x: Array, state: LSTMState) -> LSTMState:
        gates = self.gates(jnp.concatenate([x, state.output], -1))
        enter, forget, candidate, leave = jnp.split(gates, 4, -1)
        cell = jax.nn.sigmoid(forget) * state.cell + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
        return LSTMState(jax.nn.sigmoid(leave) * jnp.tanh(cell), cell)


def unroll(step: Callable[[State, Array], tuple[State, Any]], state: State, inputs: Array) -> Any:
    """Scans `step` along T of inputs [batch, captions, T, ...]; outputs have the same layout."""
    _, outputs = jax.lax.scan(step, state, jnp.moveaxis(inputs, 2, 0))
    return jax.tree.map(lambda output: jnp.moveaxis(output, 0, 2), outputs)
