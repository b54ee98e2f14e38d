"""Batched greedy search, sampling and beam search. All stop once every pair is finished."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from diffjax.layers.noise import gumbel
from diffjax.vocabulary import END, PAD, START, UNKNOWN

Step = Callable[[Any, Array, Array], tuple[Array, Any]]
"""(cache, tokens [batch, beams], position) -> (logits [batch, beams, words], cache)."""

IMPOSSIBLE = -1e9
_LONGEST_REPEAT = 6


def _would_repeat(tokens: Array, position: Array, may_double: Array) -> Array:
    """[..., words]: whether a word would end a phrase that repeats the phrase just before it."""
    span = 2 * _LONGEST_REPEAT
    padded = jnp.pad(tokens, [(0, 0), (0, 0), (span, 0)], constant_values=PAD)
    last = jax.lax.dynamic_slice_in_dim(padded, position + 1, span, -1)[..., ::-1]
    words = jnp.arange(len(may_double))[None, None]
    repeats = (words == last[..., :1]) & (~may_double[None, None] | (words == last[..., 1:2]))
    for n in range(2, _LONGEST_REPEAT + 1):
        under_way = (last[..., : n - 1] == last[..., n : 2 * n - 1]).all(-1, keepdims=True)
        repeats |= under_way & (words == last[..., n - 1 : n])
    return repeats


def _log_probabilities(
    logits: Array, tokens: Array, position: Array, may_double: Array | None
) -> Array:
    """Rules out the special words, the empty caption and, given `may_double`, repetition."""
    words = jnp.arange(logits.shape[-1])
    special = jnp.isin(words, jnp.array([PAD, START, UNKNOWN])) | ((words == END) & (position == 0))
    banned = special[None, None]
    if may_double is not None:
        banned |= _would_repeat(tokens, position, jnp.asarray(may_double))
    return jnp.where(banned, IMPOSSIBLE, jax.nn.log_softmax(logits.astype(jnp.float32)))


def _over_rows(step: Step, cache: Any) -> tuple[Step, Any]:
    """The same with a cache [batch * beams, ...], which XLA updates in place.

    Where either axis has the size 1, it would copy the cache several times for each word.
    """

    def rows_of(cache: Any) -> Any:
        return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), cache)

    def step_rows(rows: Any, tokens: Array, position: Array) -> tuple[Array, Any]:
        cache = jax.tree.map(lambda x: x.reshape(*tokens.shape, *x.shape[1:]), rows)
        logits, cache = step(cache, tokens, position)
        return logits, rows_of(cache)

    return step_rows, rows_of(cache)


def _word_by_word(
    step: Step,
    cache: Any,
    shape: tuple[int, int, int],
    choose: Callable[[Array, Array], Array],
    may_double: Array | None,
) -> Array:
    *rows, length = shape
    step, cache = _over_rows(step, cache)

    def advance(state: tuple[Array, Any, Array, Array]) -> tuple[Array, Any, Array, Array]:
        position, cache, tokens, done = state
        logits, cache = step(cache, tokens[..., position], position)
        chosen = choose(_log_probabilities(logits, tokens, position, may_double), position)
        word = jnp.where(done, PAD, chosen)
        return position + 1, cache, tokens.at[..., position + 1].set(word), done | (word == END)

    tokens = jnp.full((*rows, length + 1), PAD, jnp.int32).at[..., 0].set(START)
    start = (jnp.int32(0), cache, tokens, jnp.zeros(rows, bool))
    final = jax.lax.while_loop(lambda s: (s[0] < length) & ~s[3].all(), advance, start)
    return final[2][..., 1:]


def greedy_search(
    step: Step, cache: Any, batch: int, length: int, may_double: Array | None = None
) -> Array:
    """Returns tokens [batch, length]: words, END if it fits, then padding. One beam a pair.

    With `may_double` [words], no phrase comes twice in a row, except the single words it marks.
    """
    shape = (batch, 1, length)
    return _word_by_word(step, cache, shape, lambda odds, _: odds.argmax(-1), may_double)[:, 0]


def sample(
    step: Step,
    cache: Any,
    keys: Array,
    samples: int,
    length: int,
    temperature: float = 1.0,
    may_double: Array | None = None,
    least_probability: float = 0.0,
) -> Array:
    """Tokens [batch, samples, length]. Each pair has its key, so its batch does not matter.

    A word under `least_probability` is drawn only where all are.
    """
    seeds = jax.vmap(lambda key: jax.random.bits(key, (length,), jnp.uint32))(keys)

    def draw(odds: Array, position: Array) -> Array:
        if least_probability:
            odds = jnp.where(odds < jnp.log(least_probability), odds - 100, odds)

        def of_pair(seed: Array, own: Array) -> Array:
            return (own / temperature + gumbel(seed, own.shape)).argmax(-1)

        return jax.vmap(of_pair)(seeds[:, position], odds)

    return _word_by_word(step, cache, (len(keys), samples, length), draw, may_double)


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
    step: Step,
    cache: Any,
    batch: int,
    length: int,
    beams: int,
    alpha: float = 0.6,
    may_double: Array | None = None,
) -> Array:
    """Like `greedy_search`, but maximises log probability / `length_penalty`."""
    rows = jnp.arange(batch)
    step, cache = _over_rows(step, cache)

    def advance(state: _Beams) -> _Beams:
        position = state.position
        logits, cache = step(state.cache, state.tokens[:, :, position], position)
        odds = _log_probabilities(logits, state.tokens, position, may_double)
        totals = state.log_probabilities[..., None] + odds

        ended = totals[..., END] / length_penalty(position + 1, alpha)
        ending = state.tokens[rows, ended.argmax(1)].at[:, position + 1].set(END)
        improved = ended.max(1) > state.best_score

        going_on = totals.at[..., END].set(IMPOSSIBLE).reshape(batch, -1)
        log_probabilities, choice = jax.lax.top_k(going_on, beams)
        parent, word = jnp.divmod(choice, logits.shape[-1])
        cache = jax.tree.map(lambda x: x[(rows[:, None] * beams + parent).ravel()], cache)
        tokens = state.tokens[rows[:, None], parent]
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
