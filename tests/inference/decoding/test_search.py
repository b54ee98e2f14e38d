import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from diffjax.inference.decoding.search import beam_search, greedy_search
from diffjax.vocabulary import END, PAD, START, UNKNOWN

WORDS, LENGTH, PAIRS = 6, 4, 12
# Logits by pair, position, the token before last (kept in the cache) and the last token.
TABLE = np.random.default_rng(0).normal(0, 1.5, (PAIRS, LENGTH, WORDS, WORDS, WORDS))
LOG_PROBABILITIES = np.asarray(jax.nn.log_softmax(TABLE))


def step(earlier, tokens, position):
    return jnp.asarray(TABLE)[jnp.arange(PAIRS)[:, None], position, earlier, tokens], tokens


def empty_cache(beams):
    return jnp.zeros((PAIRS, beams), jnp.int32)


def padded(caption):
    return [*caption, *[PAD] * (LENGTH - len(caption))]


@pytest.mark.parametrize("alpha", [0.0, 0.6, 3.0])
def test_a_wide_beam_finds_the_best_of_all_captions(alpha):
    finished = [(*w, END) for n in range(1, LENGTH) for w in itertools.product((4, 5), repeat=n)]
    captions = finished + list(itertools.product((4, 5), repeat=LENGTH))

    def score(pair, caption):
        tokens = (PAD, START, *caption)
        total = sum(LOG_PROBABILITIES[pair, i, *tokens[i : i + 3]] for i in range(len(caption)))
        return total / ((5 + len(caption)) / 6) ** alpha

    best = [padded(max(captions, key=lambda c: score(pair, c))) for pair in range(PAIRS)]
    assert beam_search(step, empty_cache(16), PAIRS, LENGTH, 16, alpha).tolist() == best


def test_greedy_takes_the_likeliest_real_word_and_never_says_nothing():
    found = greedy_search(step, empty_cache(1), PAIRS, LENGTH).tolist()
    for pair in range(PAIRS):
        tokens = [PAD, START]
        while len(tokens) < LENGTH + 2 and tokens[-1] != END:
            allowed = (4, 5) if len(tokens) == 2 else (END, 4, 5)
            tokens.append(max(allowed, key=TABLE[pair, len(tokens) - 2, *tokens[-2:]].__getitem__))
        assert found[pair] == padded(tokens[2:])
        assert UNKNOWN not in found[pair]
