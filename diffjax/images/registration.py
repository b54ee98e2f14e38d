"""The second step, `match`: the before image is laid over the after image.

It is the before image that moves, so that boxes stay in the after image's own pixels.
"""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from diffjax.images import Levels, image_key, read_tags
from diffjax.images.motion import Motion, find_motion, moved
from diffjax.images.pair import ImagePair, Picture
from diffjax.images.reading import read_pair
from diffjax.images.types import ImageRef

CANNOT_ALIGN = "too little in them matches, so they are compared as they are"


def match(pair: ImagePair, align: bool) -> ImagePair:
    """Without `align`, the images are taken to line up as they are."""
    return _moved_by(pair, _motion_of(pair)) if align else pair


def _motion_of(pair: ImagePair) -> Motion | None:
    before = pair.loaded().before
    if pair.valid is not None:  # What was filled in would vote for no motion.
        before = Image.fromarray(np.asarray(before) * pair.valid[..., None])
    return find_motion(before, pair.after)


def _moved_by(pair: ImagePair, motion: Motion | None) -> ImagePair:
    before = moved(pair.before, pair.after, motion) if motion else pair.before
    layers = Picture(before), Picture(pair.after, pair.valid)
    return replace(pair, layers=layers, aligned=bool(motion))


def matched_before(
    before: ImageRef, after: ImageRef, levels: Levels, align: bool
) -> tuple[ImageRef, bool | None]:
    """A data set's before image as it is compared, and whether it could be aligned.

    Most are compared as they are, and then other pairs and runs share their features.
    """
    first, second = read_tags(before), read_tags(after)
    is_warped = first.placement and second.placement and first.placement != second.placement
    if not (align or is_warped or first.may_lack_data or second.may_lack_data):
        return before, None
    pair = read_pair(before, after, levels).loaded()
    motion = _motion_of(pair) if align else None
    is_altered = motion or is_warped or pair.valid is not None
    shown = _MatchedBefore(before, after, levels, motion) if is_altered else before
    return shown, bool(motion) if align else None


@dataclass(frozen=True)
class _MatchedBefore:
    before: ImageRef
    after: ImageRef
    levels: Levels
    motion: Motion | None

    @property
    def key(self) -> str:
        parts = ("moved", image_key(self.before), image_key(self.after), self.levels, self.motion)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def load(self) -> Image.Image:
        return _moved_by(read_pair(self.before, self.after, self.levels), self.motion).before
