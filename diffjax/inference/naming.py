"""What the pretrained model, as it is, calls the thing in a picture."""

import functools
import re

import jax
import numpy as np
from jax import Array

from diffjax.inference.decoding.search import greedy_search
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.chat import Chat
from diffjax.models.language.llama import llama_template
from diffjax.models.language.source import pieces_of
from diffjax.models.language.tower import look_at
from diffjax.models.language.weights import llama_weights
from diffjax.records import Weights
from diffjax.vocabulary import END

# The first makes it read print out. Asked that of a landscape, it often invents something.
WHAT, DESCRIBE = "What is this? Answer briefly.", "Describe this image in one short sentence."
_LONGEST_ANSWER = 32
_LEAD_IN = re.compile(
    r"^(?:(?:This|It)(?: is|'s)|Th(?:e|is) (?:image|picture) (?:is|shows|depicts)"
    r"|In this (?:image|picture),? (?:we|I) can see) "
)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _answers(source: str, question: str, weights: Weights, pictures: Array) -> Array:
    chat = Chat(llama_template(architecture_of(source).llama).build(weights), pieces_of(source))
    shared, cache = chat.start(chat.prompt([pictures], question), 1, _LONGEST_ANSWER)

    def step(cache: list, tokens: Array, position: Array) -> tuple[Array, list]:
        states, cache = chat.step(shared, cache, tokens, position)
        return chat.logits(states), cache

    return greedy_search(step, cache, len(pictures), _LONGEST_ANSWER)


def name_of(source: str, picture: np.ndarray, question: str) -> str:
    """A few words, without a full stop."""
    seen = look_at(source, [picture])
    tokens = _answers(source, question, llama_weights(source), seen)[0].tolist()
    return shortened(pieces_of(source).text_of(tokens), END in tokens)


def shortened(answer: str, is_whole: bool) -> str:
    """An answer that runs on soon invents things, so it ends with its first sentence."""
    if not is_whole:
        first, stop, _ = answer.partition(". ")
        answer = first if stop else f"{answer.rpartition(' ')[0]} …"
    return _LEAD_IN.sub("", answer).rstrip(". ")
