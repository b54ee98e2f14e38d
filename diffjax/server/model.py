"""The service's captioner: loaded, compiled, and fed in batches."""

import asyncio
import io
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from diffjax.devices import usable_devices
from diffjax.errors import DataError
from diffjax.images import Levels
from diffjax.images.loading import with_levels_noted
from diffjax.images.pair import ImagePair, Picture
from diffjax.inference.captioner import Captioner
from diffjax.inference.trained import TrainedModel
from diffjax.records import Caption
from diffjax.server.batcher import Batcher
from diffjax.server.pictures import shown_pair
from diffjax.threads import cores

_MOST_READERS = 4  # each holds two whole photographs
_TIMED_BATCH = 8


class WarmModel:
    def __init__(self, captioner: Captioner, align: bool | None, tile: int):
        model = captioner.model
        assert isinstance(model, TrainedModel)
        self.doubts, self._pipeline = captioner.doubts, captioner.pipeline(align, tile)
        most = model.encoder.batch_size

        def seconds_for(pairs: int) -> float:
            start = time.perf_counter()
            _rehearse(model, pairs)
            return time.perf_counter() - start

        fewest = smallest_worthwhile_batch(seconds_for, most)
        # As in `caption_many`, one thread prepares its batch while another's is computed.
        threads = max(2, len(usable_devices()))
        self._batcher = Batcher(self._pipeline.results, fewest, 1 if tile else most, threads)
        self._readers = ThreadPoolExecutor(min(cores(), _MOST_READERS))

    async def pictures(self, *pair: io.BytesIO) -> dict[str, Any]:
        shown = self._readers.submit(lambda: shown_pair(self._pipeline.matched(*pair)))
        return await asyncio.wrap_future(shown)

    async def caption(self, *pair: io.BytesIO) -> Caption:
        """The images wait undecoded, so that a full queue takes little memory."""
        result = await asyncio.wrap_future(self._batcher.submit(pair))
        if isinstance(result, DataError):
            raise result
        assert isinstance(result, Caption)
        return result

    def close(self) -> None:
        self._readers.shutdown()
        self._batcher.close()


def _rehearse(model: TrainedModel, pairs: int) -> None:
    """Runs every program on so many pairs, of which some run only for a change."""
    spec = model.spec
    shape = (*spec.size, 3) if spec.backbone.reads_pictures else spec.shape
    before, after = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    # They are pictures already, which --bands and --value_range must leave as they are.
    old, new = (
        with_levels_noted(spec.backbone.picture(x, Levels()), spec.levels) for x in (before, after)
    )
    for batch in model.encode([ImagePair((Picture(old), Picture(new)), (before, after))] * pairs):
        model.describe(batch, [replace(found, changed=True) for found in model.detect(batch)])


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
