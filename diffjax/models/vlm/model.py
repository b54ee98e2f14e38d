"""A pretrained language model that is shown both things, and is told how they compare.

Alone it reads and names what it sees, but cannot compare two pictures. Only its adapters and the
difference tokens are trained.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from flax import nnx
from jax import Array

from diffjax.models.interface import INFERENCE, Context, Encoding, Scores
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.chat import Chat
from diffjax.models.language.llama import Adapter, llama_template
from diffjax.models.vlm.difference import DifferenceTokens
from diffjax.models.vlm.subjects import MEASURES

if TYPE_CHECKING:
    from diffjax.models.vlm.config import VlmConfig

_QUESTION = "What changed?"


@dataclass(frozen=True, kw_only=True)
class _Encoding(Encoding):
    """Its memory is the prompt."""

    chat: Chat
    shortcut: Array  # [B, width], added to every last state


class Vlm(nnx.Module):
    couples_pairs = False

    def __init__(self, config: VlmConfig, rngs: nnx.Rngs):
        self.config, self.sizes = config, architecture_of(config.language_model).llama
        layers = range(self.sizes.layers)
        self.adapters = nnx.List([Adapter(self.sizes, config.rank, rngs) for _ in layers])
        self.difference = (
            DifferenceTokens(config, self.sizes.width, rngs) if config.difference_tokens else None
        )

    def encode(self, before: Array, after: Array, context: Context = INFERENCE) -> Encoding:
        """The backbone's grids have their say through the detector's verdict alone."""
        assert context.pretrained is not None and context.proposals is not None
        llama = llama_template(self.sizes).build(context.pretrained)
        chat, batch = Chat(llama, self.config.tokenizer(), self.adapters), len(before)
        measures, pictures = jnp.split(context.proposals[:, 0].astype(before.dtype), [MEASURES], 1)
        old, new = pictures.reshape(batch, 2, -1, self.sizes.width).swapaxes(0, 1)
        if self.difference is None:
            prompt = chat.prompt([old, new], _QUESTION)
            return _Encoding(prompt, chat=chat, shortcut=jnp.zeros_like(old[:, 0]))
        changed = jnp.ones(batch, bool) if context.change_bias is None else context.change_bias >= 0
        # The language model learns from the truth, and so never learns to doubt what it is told.
        changed = changed if context.changed is None else context.changed
        noise = context.noise if self.config.dropout else None
        tokens, shortcut = self.difference(old, new, measures, changed, noise)
        prompt = chat.prompt([old, new], _QUESTION, tokens)
        return _Encoding(prompt, chat=chat, shortcut=shortcut)

    def score(self, encoding: Encoding, tokens: Array, context: Context = INFERENCE) -> Scores:
        assert isinstance(encoding, _Encoding)
        states = encoding.chat.states(encoding.memory, tokens)
        return Scores(encoding.chat.logits(states + encoding.shortcut[:, None, None]))

    def start(self, encoding: Encoding, captions: int, length: int) -> tuple[Any, Any]:
        assert isinstance(encoding, _Encoding)
        shared, cache = encoding.chat.start(encoding.memory, captions, length)
        return (encoding, shared), cache

    def step(self, shared: Any, cache: Any, tokens: Array, position: Array) -> tuple[Array, Any]:
        encoding, prompt = shared
        states, cache = encoding.chat.step(prompt, cache, tokens, position)
        return encoding.chat.logits(states + encoding.shortcut[:, None]), cache
