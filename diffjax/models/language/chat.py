"""A question about pictures, and the language model's answer in the tokens that searches use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from diffjax.models.language.llama import Llama
from diffjax.models.language.pieces import FIRST_PIECE, Pieces
from diffjax.models.language.source import AROUND, BEGIN, FINISH, WHOLE
from diffjax.vocabulary import END, START

_NEVER = -1e9


@dataclass(frozen=True)
class Chat:
    """Used inside a compiled function. The prompt's last piece serves as the answer's START."""

    llama: Llama
    pieces: Pieces
    adapters: Any = ()  # an `Adapter` for each layer, or none

    def prompt(self, pictures: Sequence[Array], question: str, more: Array | None = None) -> Array:
        """Pictures' tokens [B, N, width], and `more` that follow the question -> [B, L, width]."""
        marker, text = self.pieces.markers, self.pieces.pieces_of
        parts: list[Any] = [[marker[BEGIN], *text("User:")]]
        whole = [marker[WHOLE]] if WHOLE in marker else text(WHOLE)  # as the first SmolVLM has it
        for picture in pictures:
            parts += [[marker[AROUND], *whole], picture, [marker[AROUND]]]
        parts += [text(question), *([] if more is None else [more])]
        parts.append([marker[FINISH], *text("\nAssistant:")[:-1]])
        batch = len(pictures[0])
        return jnp.concatenate(
            [self.llama.embed([x] * batch) if isinstance(x, list) else x for x in parts], 1
        )

    def states(self, prompt: Array, tokens: Array) -> Array:
        """After each of the answers' tokens [B, K, T] -> [B, K, T, width]."""
        states, _ = self.llama.read(prompt, self._embedded(tokens), self.adapters)
        return states[:, prompt.shape[1] :].reshape(*tokens.shape, -1)

    def start(self, prompt: Array, answers: int, length: int) -> tuple[Any, Any]:
        """What all steps share, and their cache."""
        _, shared = self.llama.read(prompt, adapters=self.adapters)
        return shared, self.llama.empty_cache(shared, answers, length)

    def step(self, shared: Any, cache: Any, tokens: Array, position: Array) -> tuple[Array, Any]:
        """Tokens [B, K] -> their states, and the new cache."""
        return self.llama.step(shared, cache, self._embedded(tokens), position, self.adapters)

    def logits(self, states: Array) -> Array:
        """Over our tokens. No marker is ever written, and the one that finishes is END."""
        count, markers = len(self.pieces) - FIRST_PIECE, list(self.pieces.markers.values())
        logits = self.llama.logits(states)[..., :count]
        finish = logits[..., self.pieces.markers[FINISH], None]

        def wide(mask: np.ndarray) -> np.ndarray:
            return np.expand_dims(mask, tuple(range(logits.ndim - 1)))

        special = jnp.where(wide(np.arange(FIRST_PIECE) == END), finish, _NEVER)
        text = jnp.where(wide(np.isin(np.arange(count), markers)), _NEVER, logits)
        return jnp.concatenate([special, text], -1)

    def _embedded(self, tokens: Array) -> Array:
        first = self.pieces.pieces_of("\nAssistant:")[-1]
        return self.llama.embed(jnp.where(tokens == START, first, (tokens - FIRST_PIECE).clip(0)))
