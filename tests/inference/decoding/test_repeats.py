import jax
import jax.numpy as jnp
import numpy as np
import pytest

from diffjax.inference.decoding.search import beam_search, greedy_search, sample
from diffjax.vocabulary import END

WORDS, LENGTH = 9, 14


def looping(period):
    """A step that wants the words 4, 5, ... round and round, and never the end."""

    def step(cache, tokens, position):
        logits = jnp.zeros(WORDS).at[END].set(-50).at[4 + position % period].set(20)
        return jnp.broadcast_to(logits, (*tokens.shape, WORDS)), cache

    return step


SEARCHES = {
    "greedy": lambda step, guard: greedy_search(step, (), 1, LENGTH, guard)[0],
    "beam": lambda step, guard: beam_search(step, (), 1, LENGTH, 3, 0.6, guard)[0],
    "sample": lambda step, guard: sample(step, (), jax.random.key(0)[None], 2, LENGTH, 1.0, guard)[
        0, 1
    ],
}


def repeats(tokens):
    tokens = [token for token in np.asarray(tokens).tolist() if token > END]
    spans = ((i, n) for n in range(1, 7) for i in range(len(tokens) - 2 * n + 1))
    return {n for i, n in spans if tokens[i : i + n] == tokens[i + n : i + 2 * n]}


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("period", [1, 3])
def test_the_guard_breaks_every_loop(search, period):
    assert period in repeats(SEARCHES[search](looping(period), None))
    assert not repeats(SEARCHES[search](looping(period), np.zeros(WORDS, bool)))


def test_a_word_that_people_double_may_come_twice_but_not_three_times():
    tokens = SEARCHES["greedy"](looping(1), np.arange(WORDS) == 4)
    assert tokens[0] == tokens[1] == 4 != tokens[2]


def test_samples_follow_the_probabilities_and_the_temperature():
    def step(cache, tokens, position):
        logits = jnp.log(jnp.array([0, 0, 0, 0, 0.75, 0.25]) + 1e-30)
        return jnp.broadcast_to(logits, (*tokens.shape, 6)), cache

    for temperature, share in ((1.0, 0.75), (0.5, 0.9)):
        drawn = sample(step, (), jax.random.key(0)[None], 2000, 1, temperature)
        assert (drawn == 4).mean() == pytest.approx(share, abs=0.03)
