"""--align for the pairs of a data set."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tqdm import tqdm

from diffjax.features.scenes import CANNOT_ALIGN
from diffjax.files.problems import some
from diffjax.images.alignment import AlignedImage, find_motion
from diffjax.records import ImageRef, Pair
from diffjax.settings import Settings
from diffjax.threads import cores

logger = logging.getLogger(__name__)

_MOST_THREADS = 8  # each holds two whole photographs


class Aligner:
    """Registers each pair once, and keeps its warnings. Without --align, it does nothing."""

    def __init__(self, settings: Settings):
        self._is_on, self._spec = settings.align, settings.features
        self._moved: dict[tuple[ImageRef, ImageRef], ImageRef] = {}
        self.warnings: list[str] = []

    def __call__(self, pairs: Sequence[Pair]) -> list[Pair]:
        if not self._is_on:
            return list(pairs)
        new = {(p.before, p.after): p.id for p in pairs if (p.before, p.after) not in self._moved}
        with ThreadPoolExecutor(min(_MOST_THREADS, cores())) as pool:
            moved = tqdm(
                pool.map(self._move, new), "aligning", len(new), disable=None if new else True
            )
            self._moved.update(zip(new, moved, strict=True))
        if failed := [name for images, name in new.items() if self._moved[images] is images[0]]:
            self.warnings.append(
                f"{len(failed):,} of {len(new):,} pairs could not be aligned ({some(failed, 3)}): "
                f"{CANNOT_ALIGN}."
            )
            logger.warning("%s", self.warnings[-1])
        return [replace(pair, before=self._moved[pair.before, pair.after]) for pair in pairs]

    def _move(self, images: tuple[ImageRef, ImageRef]) -> ImageRef:
        motion = find_motion(*map(self._spec.picture, images))
        return images[0] if motion is None else AlignedImage(*images, self._spec.levels, motion)
