"""What the pretrained model, as it is, calls the thing in a picture."""

import functools
import re
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image

from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.chat import Chat
from diffjax.models.language.llama import llama_template
from diffjax.models.language.source import pieces_of
from diffjax.models.language.tower import look_at
from diffjax.models.language.weights import llama_weights
from diffjax.records import Weights
from diffjax.vocabulary import END, START

_QUESTION = "What is the main object in this image? Answer in one word."
_LONGEST_ANSWER = 6  # tokens
_LEAST_CHANCE = 0.7  # of the answer's first token
_NAME = re.compile(r"(?:(?:an?|the) )?([a-z]+(?:[ -][a-z]+){0,2})\.?")


@functools.partial(jax.jit, static_argnums=0)
def _answer(source: str, weights: Weights, picture: Array) -> tuple[Array, Array]:
    """The likeliest tokens, and the probability of each."""
    chat = Chat(llama_template(architecture_of(source).llama).build(weights), pieces_of(source))
    shared, empty = chat.start(chat.prompt([picture], _QUESTION), 1, _LONGEST_ANSWER)

    def step(state: tuple[Any, Array], position: Array) -> tuple[Any, tuple[Array, Array]]:
        states, cache = chat.step(shared, *state, position)
        chances = jax.nn.softmax(chat.logits(states).astype(jnp.float32))
        token = chances.argmax(-1).astype(jnp.int32)
        return (cache, token), (token[0, 0], chances.max())

    start = empty, jnp.full((1, 1), START, jnp.int32)
    return jax.lax.scan(step, start, jnp.arange(_LONGEST_ANSWER))[1]


def name_of(source: str, picture: Image.Image) -> str | None:
    """Such as "a teddy bear". None where the model is unsure."""
    architecture = architecture_of(source)
    side = architecture.tokens_a_side * architecture.token_pixels
    seen = look_at(source, [np.asarray(picture.resize((side, side)))])
    tokens, chances = (x.tolist() for x in _answer(source, llama_weights(source), seen))
    is_sure = END in tokens and chances[0] >= _LEAST_CHANCE
    return with_article(pieces_of(source).text_of(tokens)) if is_sure else None


def with_article(answer: str) -> str | None:
    """None for an answer that is no short name."""
    if not (found := _NAME.fullmatch(answer.strip().lower())):
        return None
    name = found[1]
    is_plural = name.endswith("s") and not name.endswith(("ss", "us"))
    return f"{'a group of' if is_plural else 'an' if name[0] in 'aeiou' else 'a'} {name}"
