"""SmolVLM's real weights against outputs recorded from the transformers library.

The recording holds the logit of every 97th piece, at each place of a greedy answer.
"""

import functools
from pathlib import Path

import jax
import numpy as np
import pytest

from diffjax.decoding.search import greedy_search
from diffjax.language.architecture import architecture_of
from diffjax.language.chat import Chat
from diffjax.language.llama import llama_template
from diffjax.language.source import USUAL, pieces_of
from diffjax.language.tower import look_at
from diffjax.language.weights import llama_weights
from diffjax.text.pieces import FIRST_PIECE
from diffjax.text.vocabulary import START
from tests.parity.pictures import drawn

RECORDED = np.load(Path(__file__).parent / "data" / "smolvlm.npz")


@functools.cache
def tokens_of_picture(number):
    return look_at(USUAL, [drawn(number)])


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2])
def test_logits_and_greedy_text_equal_those_of_transformers(count):
    answer, expected = RECORDED[f"pieces{count}"], RECORDED[f"logits{count}"]

    def ask(weights, pictures):
        llama = llama_template(architecture_of(USUAL).llama).build(weights)
        chat = Chat(llama, pieces_of(USUAL))
        prompt = chat.prompt(pictures, str(RECORDED[f"question{count}"]))
        shared, cache = chat.start(prompt, 1, len(answer))

        def step(*given):
            states, cache = chat.step(shared, *given)
            return chat.logits(states), cache

        states = chat.states(prompt, np.r_[START, answer[:-1] + FIRST_PIECE][None, None])
        return llama.logits(states)[0, 0], greedy_search(step, cache, 1, len(answer))[0]

    with jax.default_matmul_precision("highest"):
        pictures = list(map(tokens_of_picture, range(count)))
        logits, tokens = jax.jit(ask)(llama_weights(USUAL), pictures)
    assert np.abs(logits[:, ::97] - expected).max() < 1e-3 * np.abs(expected).max()
    assert pieces_of(USUAL).text_of(tokens.tolist()) == RECORDED[f"text{count}"]
