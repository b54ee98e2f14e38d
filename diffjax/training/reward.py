"""CIDEr of token arrays, on the device, so that a self-critical step is one compiled program."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from diffjax.text.ngrams import LENGTH_SIGMA, ORDERS
from diffjax.text.phrase_counts import PhraseCounts
from diffjax.vocabulary import UNKNOWN, Vocabulary

_MULTIPLIER = 0x9E3779B1
_BITS = 2**32


def _hash(tokens: Sequence[int]) -> int:
    value = 0
    for token in tokens:
        value = (value * _MULTIPLIER + token) % _BITS
    return value


class CiderReward:
    """Phrases are told apart by a 32-bit hash; a rare collision only blurs one reward."""

    def __init__(self, phrase_counts: PhraseCounts, vocabulary: Vocabulary):
        rarities = {_BITS - 1: phrase_counts.rarity("")}
        for phrase in phrase_counts.frequencies:
            tokens = vocabulary.encode(phrase.split(" "))[1:-1]
            if UNKNOWN not in tokens:
                rarities[_hash(tokens)] = phrase_counts.rarity(phrase)
        self._hashes = np.array(sorted(rarities), np.uint32)
        self._rarities = np.array([rarities[key] for key in self._hashes.tolist()], np.float32)

    def _phrases(self, tokens: Array) -> tuple[Array, Array, Array, Array]:
        """For each order and place [..., ORDERS, T]: hash, rarity and count; and the norms."""
        length = tokens.shape[-1]
        padded = jnp.pad(tokens, [(0, 0), (0, 0), (0, ORDERS)]).astype(jnp.uint32)
        value, whole, levels = jnp.zeros_like(padded[..., :length]), jnp.bool_(True), []
        for order in range(ORDERS):
            word = padded[..., order : order + length]
            value, whole = value * jnp.uint32(_MULTIPLIER) + word, whole & (word >= UNKNOWN)
            levels.append((value, whole))
        hashes, real = (jnp.stack(parts, -2) for parts in zip(*levels, strict=True))
        known, table = jnp.asarray(self._hashes), jnp.asarray(self._rarities)
        place = jnp.searchsorted(known, hashes)
        rarity = jnp.where(real, table[jnp.where(known[place] == hashes, place, -1)], 0)
        count = _matches(hashes, hashes, real)
        return hashes, rarity, count, jnp.sqrt((count * rarity**2).sum(-1) + 1e-12)

    def __call__(self, captions: Array, references: Array) -> Array:
        """captions [B, K, T] and references [B, R, T'] -> [B, K]."""
        hashes, rarity, count, norm = (x[:, :, None] for x in self._phrases(captions))
        theirs, weight, _, their_norm = (x[:, None] for x in self._phrases(references))
        found = _matches(hashes, theirs, weight != 0)
        # A phrase that a caption holds n times is met n times here.
        overlap = (jnp.minimum(count, found) * found * rarity**2 / jnp.maximum(count, 1)).sum(-1)
        own, other = ((x >= UNKNOWN).sum(-1) for x in (captions, references))
        penalty = jnp.exp(-((own[:, :, None] - other[:, None]) ** 2) / (2 * LENGTH_SIGMA**2))
        return 10 * ((overlap / (norm * their_norm)).mean(-1) * penalty).mean(-1)


def _matches(hashes: Array, among: Array, real: Any) -> Array:
    return ((hashes[..., None] == among[..., None, :]) & real[..., None, :]).sum(-1)
