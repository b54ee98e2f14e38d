"""Batched greedy and beam search. Both stop as soon as every pair is finished."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.vocabulary import END, PAD, START, UNKNOWN

Step = Callable[[Any, Array, Array], tuple[Array, Any]]
"""(cache, tokens [batch, beams], position) -> (logits [batch, beams, words], cache)."""

IMPOSSIBLE = -1e9


def _log_probabilities(logits: Array, position: Array) -> Array:
    """Rules out the special words, and the empty caption."""
    words = jnp.arange(logits.shape[-1])
    banned = jnp.isin(words, jnp.array([PAD, START, UNKNOWN])) | ((words == END) & (position == 0))
    return jnp.where(banned[None, None], IMPOSSIBLE, jax.nn.log_softmax(logits.astype(jnp.float32)))


def greedy_search(step: Step, cache: Any, batch: int, length: int) -> Array:
    """Returns tokens [batch, length]: words, END if it fits, then padding. One beam a pair."""

    def advance(state: tuple[Array, Any, Array, Array]) -> tuple[Array, Any, Array, Array]:
        position, cache, tokens, done = state
        logits, cache = step(cache, tokens[:, position, None], position)
        word = jnp.where(done, PAD, _log_probabilities(logits, position)[:, 0].argmax(-1))
        return position + 1, cache, tokens.at[:, position + 1].set(word), done | (word == END)

    tokens = jnp.full((batch, length + 1), PAD, jnp.int32).at[:, 0].set(START)
    start = (jnp.int32(0), cache, tokens, jnp.zeros(batch, bool))
    final = jax.lax.while_loop(lambda s: (s[0] < length) & ~s[3].all(), advance, start)
    return final[2][:, 1:]


def length_penalty(length: Array | int, alpha: float) -> Array:
    return ((5 + jnp.asarray(length, jnp.float32)) / 6) ** alpha


class _Beams(NamedTuple):
    position: Array
    cache: Any
    tokens: Array  # [batch, beams, length + 1]
    log_probabilities: Array  # [batch, beams], best first
    best_tokens: Array  # [batch, length + 1]: the best finished caption
    best_score: Array  # [batch]


def beam_search(
    step: Step, cache: Any, batch: int, length: int, beams: int, alpha: float = 0.6
) -> Array:
    """Like `greedy_search`, but maximises log probability / `length_penalty`."""
    rows = jnp.arange(batch)

    def advance(state: _Beams) -> _Beams:
        position = state.position
        logits, cache = step(state.cache, state.tokens[:, :, position], position)
        totals = state.log_probabilities[..., None] + _log_probabilities(logits, position)

        ended = totals[..., END] / length_penalty(position + 1, alpha)
        ending = state.tokens[rows, ended.argmax(1)].at[:, position + 1].set(END)
        improved = ended.max(1) > state.best_score

        going_on = totals.at[..., END].set(IMPOSSIBLE).reshape(batch, -1)
        log_probabilities, choice = jax.lax.top_k(going_on, beams)
        parent, word = jnp.divmod(choice, logits.shape[-1])
        cache, tokens = jax.tree.map(lambda x: x[rows[:, None], parent], (cache, state.tokens))
        return _Beams(
            position + 1,
            cache,
            tokens.at[:, :, position + 1].set(word),
            log_probabilities,
            jnp.where(improved[:, None], ending, state.best_tokens),
            jnp.maximum(ended.max(1), state.best_score),
        )

    def can_improve(state: _Beams) -> Array:
        return state.log_probabilities[:, 0] / length_penalty(length, alpha) > state.best_score

    tokens = jnp.full((batch, beams, length + 1), PAD, jnp.int32).at[..., 0].set(START)
    only_first = jnp.full((batch, beams), IMPOSSIBLE, jnp.float32).at[:, 0].set(0)
    nothing_yet = jnp.full(batch, IMPOSSIBLE / 1e3, jnp.float32)
    final = jax.lax.while_loop(
        lambda state: (state.position < length) & can_improve(state).any(),
        advance,
        _Beams(jnp.int32(0), cache, tokens, only_first, tokens[:, 0], nothing_yet),
    )
    # A caption that ran out of room competes as it stands.
    return jnp.where(can_improve(final)[:, None], final.tokens[:, 0], final.best_tokens)[:, 1:]
