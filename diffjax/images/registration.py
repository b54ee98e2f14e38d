"""The second step, `match`: the before image is laid over the after image.

It is the before image that moves, so that boxes stay in the after image's own pixels.
"""

import contextlib
import hashlib
import json
import math
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from diffjax import atomic
from diffjax.images import Levels, image_key, read_tags
from diffjax.images.geometry import Homography, scaling
from diffjax.images.layers import Moved, Picture
from diffjax.images.pair import ImagePair
from diffjax.images.reading import read_pair
from diffjax.images.types import ImageRef

CANNOT_ALIGN = "too little in them matches, so they are compared as they are"

_LARGEST_ALIGNED_MAP, _MAP_SIDE = 4096**2, 512  # a larger map's coordinates are more exact
_FORMAT = "2"  # raise it whenever `match` finds another motion for the same pair
_LEAST_TURN = 0.5  # degrees
_DENSITIES = (1.2, 4)  # a page may have so many times the pixels a point of another


def match(pair: ImagePair, align: bool, as_pages: bool = False) -> ImagePair:
    """Without `align`, the images are taken to line up as they are.

    With `as_pages`, screenshots stay as they are, since there a block that moved is a change.
    """
    if not (align or as_pages) or (pair.ground and math.prod(pair.size) > _LARGEST_ALIGNED_MAP):
        return pair
    still = replace(pair, aligned=align or None)
    if pair.is_one_picture:
        return replace(still, is_page=as_pages)
    from diffjax.images import medium
    from diffjax.images.motion import find_motion

    if pair.ground:
        zoom = min(1, _MAP_SIDE / max(pair.size))
        width, height = (max(1, round(zoom * side)) for side in pair.size)
        seen = [layer.read((0, 0, *pair.size), (width, height)) for layer in pair.layers]
    else:
        seen = [layer.read((0, 0, *layer.size), layer.size) for layer in pair.layers]
    before, after = (
        np.asarray(image.convert("L")) * (valid is None or valid) for image, valid in seen
    )
    may_be_pages = as_pages and seen[0][1] is None and not medium.are_scans(before, after)
    if medium.share_edges(before, after):
        return _as_pages(still, before, after) if may_be_pages else still
    motion = find_motion(Image.fromarray(before), Image.fromarray(after)) if align else None
    is_turned = motion and motion.turn > _LEAST_TURN and not motion.parallax
    # A shrunken page no longer looks drawn.
    quorum = all if before.shape == after.shape else any
    if may_be_pages and not is_turned and quorum(map(medium.is_drawn, (before, after))):
        return _as_pages(still, before, after)
    if not motion and medium.mostly_agree(before, after):
        return still
    if motion and pair.ground:
        shrunk = Homography.stretching(pair.size, motion.size)
        motion = replace(
            shrunk.then(motion).then(Homography.stretching(motion.size, pair.size)), parallax=0
        )
    return _moved_by(still, motion) if motion else replace(pair, aligned=False if align else None)


def _moved_by(pair: ImagePair, motion: Homography) -> ImagePair:
    before, after = pair.layers
    if np.allclose(motion.matrix, Homography.stretching(pair.size, before.size).matrix, atol=1e-3):
        return pair
    return replace(
        pair, layers=(Moved(before, motion, pair.size), after), as_read=pair, motion=motion
    )


def _as_pages(pair: ImagePair, before: np.ndarray, after: np.ndarray) -> ImagePair:
    """Corner on corner, and never stretched."""
    own = pair.layers[0]
    if own.size == pair.size:
        return replace(pair, is_page=True)
    density = _density(before, after)
    width, height = (max(1, round(side * density)) for side in pair.size)
    shown = own.read((0, 0, *own.size), own.size)[0].crop((0, 0, width, height))
    motion = Homography.of(scaling(density, density), own.size)
    return replace(
        pair, layers=(Picture(shown), pair.layers[1]), is_page=True, as_read=pair, motion=motion
    )


def _density(before: np.ndarray, after: np.ndarray) -> float:
    """The before page's pixels for one of the after page: 1, unless its width says otherwise."""
    import cv2

    high, wide = np.divide(before.shape, after.shape)
    ratio = max(wide, 1 / wide)
    if not _DENSITIES[0] <= ratio <= _DENSITIES[1] or abs(math.log(high / wide)) > abs(
        math.log(high)
    ):
        return 1
    fine, coarse = (before, after) if wide > 1 else (after, before)
    shrunk = cv2.resize(fine, None, fx=1 / ratio, fy=1 / ratio, interpolation=cv2.INTER_AREA)
    common = tuple(map(slice, np.minimum(shrunk.shape, coarse.shape)))
    # A wider window has the same proportions too, but print of the same size.
    as_denser, as_wider = (cv2.norm(x[common], coarse[common], cv2.NORM_L1) for x in (shrunk, fine))
    return float(wide) if as_denser <= as_wider else 1


def matched_before(
    before: ImageRef, after: ImageRef, levels: Levels, align: bool, cache: Path
) -> tuple[ImageRef, bool | None]:
    """A data set's before image as it is compared, and whether it could be aligned.

    Most are compared as they are, and then other pairs and runs share their features.
    """
    first, second = read_tags(before), read_tags(after)
    are_maps = first.placement and second.placement
    is_warped = bool(
        are_maps and (first.placement, first.units) != (second.placement, second.units)
    )
    if not (align or is_warped or first.may_lack_data or second.may_lack_data):
        return before, None
    file = cache / f"{_digest(_FORMAT, before, after, levels, align)}.json"
    try:
        aligned, has_gaps, found = json.loads(file.read_bytes())
    except (OSError, ValueError, TypeError):
        pair = match(read_pair(before, after, levels).loaded(), align)
        aligned, has_gaps, found = (
            pair.aligned,
            pair.valid is not None,
            pair.motion and astuple(pair.motion),
        )
        with contextlib.suppress(OSError):  # A full cache must not cost the run.
            atomic.write_json(file, [aligned, has_gaps, found])
    motion = found and Homography(tuple(found[0]), tuple(found[1]), found[2])
    is_altered = motion or is_warped or has_gaps
    return _MatchedBefore(before, after, levels, motion) if is_altered else before, aligned


def _digest(label: str, before: ImageRef, after: ImageRef, *more: object) -> str:
    return hashlib.sha256(
        repr((label, image_key(before), image_key(after), *more)).encode()
    ).hexdigest()


@dataclass(frozen=True)
class _MatchedBefore:
    before: ImageRef
    after: ImageRef
    levels: Levels
    motion: Homography | None

    @property
    def key(self) -> str:
        return _digest("laid", self.before, self.after, self.levels, self.motion)

    def load(self) -> Image.Image:
        pair = read_pair(self.before, self.after, self.levels)
        return (_moved_by(pair, self.motion) if self.motion else pair).before
