"""The service's captioner: loaded, compiled, and fed in batches."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from diffjax.devices import usable_devices
from diffjax.features.pair_batches import pairs_at_once
from diffjax.features.scenes import Framing
from diffjax.inference.captioner import Captioner
from diffjax.records import Caption
from diffjax.server.batcher import Batcher
from diffjax.threads import cores

_MOST_READERS = 4  # each holds two whole photographs
_TIMED_BATCH = 8


class WarmModel:
    def __init__(self, captioner: Captioner, framing: Framing):
        self.captioner, self.framing = captioner, framing
        most, sample = pairs_at_once(framing.spec), _sample(captioner)

        def seconds_for(pairs: int) -> float:
            start = time.perf_counter()
            list(captioner.caption_scenes([sample] * pairs))
            return time.perf_counter() - start

        fewest = smallest_worthwhile_batch(seconds_for, most)
        # As in `caption_many`, one thread prepares its batch while another's is computed.
        threads = max(2, len(usable_devices()))
        self._batcher = Batcher(self._captions, fewest, 1 if framing.tile else most, threads)
        self._readers = ThreadPoolExecutor(min(cores(), _MOST_READERS))

    async def read(self, reader: Callable[..., Any], *arguments: Any) -> Any:
        """Runs what decodes images, of which only a few may be under way at once."""
        return await asyncio.wrap_future(self._readers.submit(reader, *arguments))

    async def caption(self, *pair: Any) -> Caption:
        # A scene in tiles holds its whole images, so it waits undecoded.
        item = pair if self.framing.tile else await self.read(self.framing.scene, pair)
        return await asyncio.wrap_future(self._batcher.submit(item))

    def close(self) -> None:
        self._readers.shutdown()
        self._batcher.close()

    def _captions(self, items: Sequence[Any]) -> Iterator[Caption]:
        if tile := self.framing.tile:
            return self.captioner.caption_many(items, align=self.framing.align, tile=tile)
        return self.captioner.caption_scenes(items)


def _sample(captioner: Captioner) -> Any:
    """A scene of two unlike images, since some programs are compiled only for a change."""
    plain: dict[str, Any] = {"bands": "", "value_range": ""}  # which these images would not fit
    framing = replace(captioner.settings, **plain).framing(align=False)
    spec = framing.spec
    shape = (*spec.size, 3) if spec.backbone.reads_pictures else spec.shape
    return framing.scene(list(np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)))


def smallest_worthwhile_batch(seconds_for: Callable[[int], float], most: int) -> int:
    """Compiles for one pair and for a batch, and times both.

    A batch is padded to `most` pairs, so on a CPU a few pairs are quicker one by one.
    """
    for pairs in range(1, min(2, most) + 1):
        seconds_for(pairs)
    if most <= 2:
        return most
    some = min(most, _TIMED_BATCH)
    alone, two, several = map(seconds_for, (1, 2, some))
    each = max(0.0, (several - two) / (some - 2))
    if each >= alone:
        return most
    return min(most, max(2, math.ceil((two - 2 * each) / (alone - each))))
