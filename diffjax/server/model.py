"""The service's captioner: loaded, compiled, and fed in batches."""

import asyncio
import functools
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, cast

import numpy as np
from PIL import Image

from diffjax.devices import usable_devices
from diffjax.errors import DataError
from diffjax.images.loading import with_levels_noted
from diffjax.images.reading import read_pair
from diffjax.inference.captioner import Captioner
from diffjax.inference.trained import TrainedModel
from diffjax.pipeline import Request
from diffjax.records import Caption
from diffjax.server.batcher import Batcher
from diffjax.server.pictures import shown_pair
from diffjax.threads import cores

_MOST_READERS = 4  # each holds two whole photographs
_TIMED_BATCH = 8


class WarmModel:
    def __init__(self, captioner: Captioner, align: bool | None, tile: int):
        self.doubts, self._pipeline = captioner.doubts, captioner.pipeline(align, tile)
        fewest = most = 1
        if isinstance(model := captioner.model, TrainedModel):
            most = model.encoder.batch_size
            fewest = smallest_worthwhile_batch(functools.partial(_seconds_on_noise, model), most)
        # As in `caption_many`, one thread prepares its batch while another's is computed.
        threads = max(2, len(usable_devices()))
        self._batcher = Batcher(self._pipeline.results, fewest, 1 if tile else most, threads)
        self._readers = ThreadPoolExecutor(min(cores(), _MOST_READERS))

    async def pictures(self, near: list[int] | None, *pair: Any) -> dict[str, Any]:
        shown = self._readers.submit(lambda: shown_pair(self._pipeline.matched(*pair), near))
        return await asyncio.wrap_future(shown)

    async def caption(self, *pair: Any) -> Caption:
        """The images wait undecoded, so that a full queue takes little memory."""
        result = await asyncio.wrap_future(self._batcher.submit(Request(*pair)))
        if isinstance(result, DataError):
            raise result
        return cast(Caption, result)

    def close(self) -> None:
        self._readers.shutdown()
        self._batcher.close()


def _seconds_on_noise(model: TrainedModel, pairs: int) -> float:
    """Runs every program on so many pairs, including those that run only for a change."""
    spec, encoder, random = model.spec, model.encoder, np.random.default_rng(0)
    noise = map(Image.fromarray, random.integers(0, 256, (2, *spec.size, 3), np.uint8))
    before, after = (with_levels_noted(picture, spec.levels) for picture in noise)
    if not encoder.reads_pixels:  # With --backbone=features, no picture can stand for a file.
        grids = random.random((2 * pairs, *spec.shape)).astype(np.float16)
        encoder = replace(encoder, features=lambda _: grids)
    start = time.perf_counter()
    for batch in encoder([read_pair(before, after, spec.levels)] * pairs):
        model.describe(batch, [replace(found, changed=True) for found in model.detect(batch)])
    return time.perf_counter() - start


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
