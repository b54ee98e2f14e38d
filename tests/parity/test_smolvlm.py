"""SmolVLM's real weights against outputs recorded from the transformers library.

The recording holds the logit of every 97th piece, at each place of a greedy answer.
"""

from pathlib import Path

import jax
import numpy as np
import pytest

from diffjax.inference.decoding.search import greedy_search
from diffjax.layers.products import narrows
from diffjax.models.language import tower
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.chat import Chat
from diffjax.models.language.llama import llama_template
from diffjax.models.language.pieces import FIRST_PIECE
from diffjax.models.language.source import USUAL, pieces_of
from diffjax.models.language.weights import llama_weights
from diffjax.vocabulary import START
from tests.parity.pictures import drawn

RECORDED = np.load(Path(__file__).parent / "data" / "smolvlm.npz")


@pytest.fixture
def precision(request):
    """The weights' type depends on it, so none are kept from another test or for one."""

    def forget():
        for cached in (llama_weights, tower._copies):
            cached.cache_clear()

    forget()
    with jax.default_matmul_precision(request.param):
        if request.param == "default" and not narrows():
            pytest.skip("this processor has no bfloat16")
        yield
    forget()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "precision", "error"),
    [(1, "highest", 1e-3), (2, "highest", 1e-3), (1, "default", 3e-2)],
    indirect=["precision"],
)
def test_logits_and_greedy_text_equal_those_of_transformers(count, precision, error):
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

    pictures = [tower.look_at(USUAL, [drawn(number)]) for number in range(count)]
    logits, tokens = jax.jit(ask)(llama_weights(USUAL), pictures)
    assert np.abs(logits[:, ::97] - expected).max() < error * np.abs(expected).max()
    assert pieces_of(USUAL).text_of(tokens.tolist()) == RECORDED[f"text{count}"]
