"""Which pairs and captions make up a step: a pure function of (seed, step)."""

import functools
from collections.abc import Sequence

import numpy as np

from diffjax.vocabulary import PAD

_BUCKET_QUANTILES = (0.55, 0.88, 1.0)
_BATCHES_SORTED_TOGETHER = 24
# Below this many captions, compiling a step for each bucket costs more than padding does,
# unless the steps are slow.
_CAPTIONS_WORTH_BUCKETS = 2000
_LEAST_USE = 0.25


def pad_tokens(captions: Sequence[Sequence[int]], length: int) -> np.ndarray:
    tokens = np.full((len(captions), length), PAD, np.int32)
    for row, caption in zip(tokens, captions, strict=True):
        row[: len(caption)] = caption[:length]
    return tokens


def length_buckets(lengths: np.ndarray, mixed: int = 1, slow_steps: bool = False) -> list[int]:
    """A few padded lengths, each at least a quarter shorter than the next.

    Where a batch takes `mixed` captions as they come, a length that few batches fit is left out.
    """
    buckets = [int(lengths.max())]
    if slow_steps or len(lengths) >= _CAPTIONS_WORTH_BUCKETS:
        for length in np.quantile(lengths, _BUCKET_QUANTILES, method="higher")[::-1]:
            if length <= 0.75 * buckets[0] and (lengths <= length).mean() ** mixed >= _LEAST_USE:
                buckets.insert(0, int(length))
    return buckets


class BatchPlan:
    """An epoch shows each pair `visits` times, cycling through its captions in random order."""

    def __init__(
        self,
        tokens: np.ndarray,
        counts: Sequence[int],
        *,
        batch_size: int,
        captions_per_pair: int,
        visits: int,
        group_by_length: bool,
        seed: int,
        one_length: bool = False,
        slow_steps: bool = False,
    ):
        """`tokens` [captions, T] lists the captions pair by pair, `counts` of each."""
        self._tokens = tokens
        self._lengths = (tokens != PAD).sum(1)
        self._counts = np.array(counts)
        self._owners = np.repeat(np.arange(len(counts)), counts)
        self._batch_size, self._captions, self._visits = batch_size, captions_per_pair, visits
        self._group_by_length, self._seed = group_by_length, seed
        mixed = 1 if group_by_length else batch_size * captions_per_pair
        self.buckets = length_buckets(self._lengths, mixed, slow_steps)[-1 if one_length else 0 :]
        self.steps_per_epoch = -(-len(counts) * visits // batch_size)
        self._epoch = functools.lru_cache(2)(self._plan_epoch)

    def _plan_epoch(self, epoch: int) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """For each step: its pairs, its captions, and their padded length."""
        captions = self._drawn_captions(epoch)
        fitting = np.searchsorted(self.buckets, self._lengths[captions].max((1, 2)))
        pairs = self._owners[captions[..., 0]].astype(np.int32)
        return pairs, captions, np.take(self.buckets, fitting).tolist()

    def _drawn_captions(self, epoch: int) -> np.ndarray:
        """Their numbers [steps, batch_size, captions_per_pair]."""
        rng = np.random.default_rng([self._seed, epoch])
        shuffled = np.lexsort((rng.random(len(self._owners)), self._owners))
        firsts = np.cumsum(self._counts) - self._counts
        turns = np.arange(self._visits * self._captions)[None]
        drawn = shuffled[firsts[:, None] + turns % self._counts[:, None]]
        if self._group_by_length:
            # Where a pair's captions come round again, sorting would put the repeats together.
            repeats = (self._counts < turns.size)[:, None] & (self._captions > 1)
            order = np.argsort(np.where(repeats, turns, self._lengths[drawn]), kind="stable")
            drawn = np.take_along_axis(drawn, order, 1)
        visits = rng.permutation(drawn.reshape(-1, self._captions))
        # The last batch is filled from the first, so that no step needs a mask.
        visits = np.resize(visits, (self.steps_per_epoch * self._batch_size, self._captions))
        if self._group_by_length:
            window = np.arange(len(visits)) // (self._batch_size * _BATCHES_SORTED_TOGETHER)
            # By bucket and not by length, so that a batch still mixes kinds of caption.
            bucket = np.searchsorted(self.buckets, self._lengths[visits].max(1))
            visits = visits[np.lexsort((bucket, window))]
        return rng.permutation(visits.reshape(self.steps_per_epoch, self._batch_size, -1))

    def __call__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The step's pair numbers [batch_size] and tokens [batch_size, captions_per_pair, T]."""
        epoch, index = divmod(step, self.steps_per_epoch)
        pairs, captions, lengths = self._epoch(epoch)
        return pairs[index], self._tokens.take(captions[index], 0)[..., : lengths[index]]


class ScenePlan:
    """Batches of whole scenes: each changed pair is followed by its scene's unchanged one.

    A scene with several such couples gives one of them at random. An epoch shows each scene once.
    """

    def __init__(
        self,
        tokens: np.ndarray,
        counts: Sequence[int],
        scenes: Sequence[Sequence[tuple[int, int]]],
        *,
        batch_size: int,
        captions_per_pair: int,
        seed: int,
    ):
        """`scenes` holds the numbers of each scene's (changed, unchanged) pairs."""
        self._tokens, self._counts, self._scenes = tokens, np.array(counts), scenes
        self._firsts = np.cumsum(self._counts) - self._counts
        self._size, self._captions, self._seed = batch_size // 2, captions_per_pair, seed
        self.steps_per_epoch = -(-len(scenes) // self._size)

    def __call__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        epoch, index = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._scenes))
        chosen = order.take(index * self._size + np.arange(self._size), mode="wrap").tolist()
        rng = np.random.default_rng([self._seed, epoch, index + 1])
        pairs = np.concatenate([rng.choice(self._scenes[i]) for i in chosen]).astype(np.int32)
        counts = self._counts[pairs, None]
        turns = (rng.integers(counts) + np.arange(self._captions)) % counts
        return pairs, self._tokens[self._firsts[pairs, None] + turns]
