"""Ground that a map lacks though its file does not say so exactly."""

import numpy as np
from PIL import Image

from diffjax.images.geometry import Size
from diffjax.images.types import Box

_FLAT = 0.5  # the share of equal neighbours in a drawing, whose white ground is no border
_FRINGE = 18  # pixels: a JPEG block, in which the edge of a gap rings


def blank_pixels(values: np.ndarray) -> np.ndarray:
    """[height, width]: pure black, or pure white."""
    white = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 0
    return (values == 0).all(2) | (values == white).all(2)


def border_of(overview: np.ndarray) -> Image.Image | None:
    """The blank area that reaches in from the corners of a survey, and a little more."""
    from scipy import ndimage  # which is slow to import

    blank, corners = blank_pixels(overview), np.zeros(overview.shape[:2], bool)
    corners[[0, 0, -1, -1], [0, -1, 0, -1]] = True
    border = ndimage.binary_propagation(corners & blank, mask=blank)
    is_flat = (overview[:, 1:] == overview[:, :-1]).all(2)[~border[:, 1:]]
    if not (border.any() and is_flat.size) or is_flat.mean() > _FLAT:
        return None
    return Image.fromarray(ndimage.binary_dilation(border, iterations=2))


def within_border(border: Image.Image, size: Size, box: Box, values: np.ndarray) -> np.ndarray:
    """Of the `values` of a box of the map. They include those that shrinking has mixed with it."""
    from scipy import ndimage

    corners = np.array([box[:2], np.add(box[:2], box[2:])]) * border.size / size
    near = border.resize(values.shape[1::-1], box=tuple(np.minimum(corners, border.size).ravel()))
    return ndimage.binary_dilation(np.asarray(near) & blank_pixels(values), np.ones((3, 3)))


def with_fringe(gaps: np.ndarray, zoom: float) -> np.ndarray:
    """A dark speck may hold the mark for no data by chance, and has no fringe."""
    from scipy import ndimage

    solid = ndimage.minimum_filter(gaps, 5)
    return gaps | ndimage.maximum_filter(solid, 5 + 2 * round(_FRINGE * zoom))
