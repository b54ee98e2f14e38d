"""How the camera moved between two photographs of one scene.

Key points give a homography, which also undoes a view from the side. They seldom survive another
season, and a scan of straight lines has none. There, a shift, turn and zoom is sought under which
the images' edges agree. Points are complex numbers, so that one factor both turns and zooms.
"""

import functools
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from diffjax.images.geometry import Homography, corners_of, projected, scaling

_SIDE, _SEARCH_SIDE = 256, 128  # pixels, at which the images are looked at
_STILL, _HALF_A_CELL = 1.5, 9  # of those pixels: what moved less is left as it is

_LEAST_INLIERS, _INLIER = 20, 0.03  # key points, and their error as a share of the side
_MOST_ZOOM = 2.5
_FLAT = 0.004  # of the side: key points of a flat scene are off by less
_MANY = 60
_SAME_CORNER = 40  # bits, of 256, in which two views of a corner differ

_TURNS = (
    1.06 ** np.arange(-3, 4)[:, None] * np.exp(1j * np.radians(np.arange(-15, 16, 3)))
).ravel()
_MOST_SHIFT = 0.35  # of a side
_RELUCTANCE = 0.2  # the share of the correlation that a motion across the whole image costs
_EDGE_POINTS = 2000
# Agreement counts in deviations of what wrong shifts give; unrelated images reach about 6.
_LEAST_AGREEMENT = 7.0
_SAME_EDGES = 0.5  # a correlation that is enough where the edges are too few for that test
_LEAST_SPAN = 0.6  # of the image; edges that span less may be a thing's that moved


class _Fit(NamedTuple):
    """From the after image's pixels to the before image's, both counted from the centre."""

    correlation: float
    turn: complex
    shift: complex
    agreement: float = 0


def find_motion(before: Image.Image, after: Image.Image) -> Homography | None:
    """From the after image's pixels to the before image's; None if too little in them matches."""
    side = min(_SIDE, max(after.size))
    moving, fixed = (_grey(image, side) for image in (before, after))
    if min(*moving.shape, *fixed.shape) < 16:
        return None
    by_edges = functools.cache(lambda: _by_edges(moving, fixed))
    still = Homography.stretching(after.size, before.size)
    # Key points cost the most, and add nothing to two seasons whose edges lie in place.
    if not _share_corners(moving, fixed) and _is_slight(moving, fixed, by_edges()):
        return still
    matrix, parallax = _by_key_points(moving, fixed) or (by_edges(), 0)
    if matrix is None:
        return None
    if _is_slight(moving, fixed, matrix):
        return still
    enlarged = scaling(*np.divide(before.size, moving.shape[::-1]))
    matrix = enlarged @ matrix @ scaling(*np.divide(fixed.shape[::-1], after.size))
    corners = corners_of((0, 0, *after.size))
    if np.ptp(shifts := projected(matrix, corners) - corners, axis=0).max() < 1:
        matrix = scaling(1, 1, *shifts.mean(0).round())  # Whole pixels are not blurred.
    return Homography.of(matrix, before.size, parallax)


def _is_slight(moving: np.ndarray, fixed: np.ndarray, matrix: np.ndarray | None) -> bool:
    """Across seasons only cells can be compared, and a warp would cost more than it mends."""
    if matrix is None:
        return False
    moved_by = np.abs(projected(matrix, _corners(fixed)) - _corners(moving)).max()
    return moved_by < _STILL or (moved_by < _HALF_A_CELL and not _are_steady(moving, fixed, matrix))


def _share_corners(moving: np.ndarray, fixed: np.ndarray) -> bool:
    """A glance, by key points that take a tenth of SIFT's time."""
    orb = cv2.ORB.create(fastThreshold=10)
    looks, wanted = (orb.detectAndCompute(x, None)[1] for x in (fixed, moving))
    if looks is None or wanted is None:
        return False
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).match(looks, wanted)
    return sum(x.distance <= _SAME_CORNER for x in nearest) >= _LEAST_INLIERS


def _are_steady(moving: np.ndarray, fixed: np.ndarray, matrix: np.ndarray) -> bool:
    laid = cv2.warpPerspective(
        _edges(moving), matrix, fixed.shape[::-1], flags=cv2.WARP_INVERSE_MAP
    )
    return cv2.matchTemplate(laid, _edges(fixed), cv2.TM_CCORR_NORMED).item() >= _SAME_EDGES


def _grey(image: Image.Image, side: int) -> np.ndarray:
    width, height = (max(1, round(x * side / max(image.size))) for x in image.size)
    return np.asarray(image.convert("L").resize((width, height), reducing_gap=2))


def _corners(grey: np.ndarray) -> np.ndarray:
    return corners_of((0, 0, grey.shape[1], grey.shape[0]))


def _matches(moving: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Key points of the fixed image, and where each is in the moving one."""
    sift = cv2.SIFT.create(500, contrastThreshold=0.02)
    (points, looks), (targets, wanted) = (sift.detectAndCompute(x, None) for x in (fixed, moving))
    if min(len(points), len(targets)) < _LEAST_INLIERS:
        return None
    looks, wanted = (np.sqrt(x / (x.sum(1, keepdims=True) + 1e-6)) for x in (looks, wanted))
    distances = 1 - looks @ wanted.T
    nearest, (best, second) = distances.argmin(1), np.partition(distances, 1)[:, :2].T
    is_clear = (best < 0.8 * second) & (distances.argmin(0)[nearest] == np.arange(len(nearest)))
    starts = np.array([point.pt for point in points])[is_clear] + 0.5
    return starts, np.array([point.pt for point in targets])[nearest[is_clear]] + 0.5


def _by_key_points(moving: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, float] | None:
    """A homography, and the parallax that it leaves."""
    if not (matches := _matches(moving, fixed)) or len(matches[0]) < _LEAST_INLIERS:
        return None
    (starts, ends), side = matches, max(fixed.shape)

    def errors(matrix: np.ndarray) -> np.ndarray:
        return np.hypot(*(projected(matrix, starts) - ends).T) / side

    def holds(agree: np.ndarray, span: float) -> bool:
        return bool(agree.sum() >= _LEAST_INLIERS) and _span(starts[agree], fixed) >= span

    # Under a fixed camera, a large thing that moves may have more key points than the ground.
    if holds(stay := errors(np.eye(3)) < _FLAT / 2, _LEAST_SPAN) and stay.mean() > 0.25:
        return np.eye(3), 0
    matrix = cv2.findHomography(starts, ends, cv2.USAC_MAGSAC, _INLIER * side)[0]
    if matrix is None or not holds(errors(matrix) < _INLIER, 1 / _MOST_ZOOM):
        return None
    corners = _corners(fixed)
    outline = projected(matrix, corners).astype(np.float32)
    area = cv2.contourArea(outline, oriented=True) / fixed.size
    if not (cv2.isContourConvex(outline) and _MOST_ZOOM**-2 < area < _MOST_ZOOM**2):
        return None
    similar = np.vstack([cv2.estimateAffinePartial2D(starts, ends)[0], [0, 0, 1]])
    is_match = errors(matrix) < 3 * _INLIER
    parallax, left = (float(np.quantile(errors(x)[is_match], 0.8)) for x in (matrix, similar))
    # Few key points, as across seasons, are too inexact to show a little parallax.
    if left < _FLAT + parallax * (len(starts) < _MANY):
        return similar, 0
    return matrix, max(parallax, _FLAT)


def _span(points: np.ndarray, image: np.ndarray) -> float:
    return float((np.ptp(points, axis=0) / image.shape[1::-1]).max())


def _by_edges(moving: np.ndarray, fixed: np.ndarray) -> np.ndarray | None:
    edges = _edges(moving), _edges(fixed)
    if not all(x.any() for x in edges) or _span(_strong_points(edges[1]), fixed) < _LEAST_SPAN:
        return None
    scale = min(1, _SEARCH_SIDE / max(fixed.shape))
    side = round(scale * max(fixed.shape))
    old, new = (_edges(_grey(Image.fromarray(x), side)) for x in (moving, fixed))
    if (fit := _searched(old, new, [1])).agreement < 2 * _LEAST_AGREEMENT:
        fit = _searched(old, new, _TURNS)
    fit = _refined(*edges, fit.turn, fit.shift / scale)
    is_same = fit.correlation >= _SAME_EDGES
    if not (is_same or _searched(*edges, [fit.turn]).agreement >= _LEAST_AGREEMENT):
        return None
    matrix = np.vstack([_affine(fit.turn, fit.shift, moving, fixed), [0, 0, 1]])
    return scaling(1, 1, 0.5, 0.5) @ matrix @ scaling(1, 1, -0.5, -0.5)


def _edges(grey: np.ndarray) -> np.ndarray:
    """[height, width, 2]: each edge's direction, which other light leaves alike."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    across, down = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    strength = across**2 + down**2
    length = np.sqrt(strength + cv2.blur(strength, (25, 25)) + 16)
    edges = cv2.merge([across / length, down / length])
    return edges - cv2.blur(edges, (25, 25))


def _centre(image: np.ndarray) -> complex:
    return complex(image.shape[1] - 1, image.shape[0] - 1) / 2


def _affine(turn: complex, shift: complex, moving: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    offset = _centre(moving) + shift - turn * _centre(fixed)
    return np.array([[turn.real, -turn.imag, offset.real], [turn.imag, turn.real, offset.imag]])


def _searched(moving: np.ndarray, fixed: np.ndarray, turns: Iterable[complex]) -> _Fit:
    """Under each turn, all shifts are tried at once, through the Fourier transform."""
    height, width = fixed.shape[:2]
    rows, columns = (cv2.getOptimalDFTSize(int(1.25 * side)) for side in (height, width))
    down, across = (np.fft.fftfreq(side, 1 / side) for side in (rows, columns))
    far = np.maximum.outer(abs(down) / height, abs(across) / width)
    weights = ((far <= _MOST_SHIFT) * (1 - _RELUCTANCE * far)).astype(np.float32)

    def spectrum(edges: np.ndarray) -> np.ndarray:
        margins = 0, rows - height, 0, columns - width
        return cv2.dft(cv2.copyMakeBorder(edges, *margins, cv2.BORDER_CONSTANT))

    def fit(turn: complex) -> _Fit:
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        own = cv2.warpAffine(moving, _affine(turn, 0, moving, fixed), (width, height), flags=flags)
        sums = np.abs(cv2.idft(cv2.mulSpectrums(spectrum(own), wanted, 0, conjB=True))[..., 0])
        _, peak, _, (column, row) = cv2.minMaxLoc(sums * weights)
        correlation = peak / (cv2.norm(own) + 1e-6) * (1 - _RELUCTANCE * abs(turn - 1))
        agreement = peak / (cv2.norm(sums) / sums.size**0.5 + 1e-6)
        return _Fit(correlation, turn, turn * complex(across[column], down[row]), agreement)

    wanted = spectrum(fixed)
    return max(map(fit, turns), key=lambda found: found.correlation)


def _strong_points(edges: np.ndarray) -> np.ndarray:
    """Columns and rows."""
    strength = edges[..., 0] ** 2 + edges[..., 1] ** 2
    points = np.argwhere(strength >= max(strength.mean(), strength.max() / 4))[:, ::-1]
    return points[:: -(-len(points) // _EDGE_POINTS)]


def _refined(moving: np.ndarray, fixed: np.ndarray, turn: complex, shift: complex) -> _Fit:
    """By ever smaller steps. Reluctance keeps it from sliding along parallel lines."""
    strong, radius = _strong_points(fixed), abs(_centre(fixed))
    wanted = fixed[strong[:, 1], strong[:, 0]].ravel()
    points = (strong @ [1, 1j] - _centre(fixed)).astype(np.complex64)
    ways = (way for way in itertools.product((0, -1, 1), repeat=4) if np.count_nonzero(way) <= 2)
    of_turn, of_shift = np.array(list(ways), float).view(complex).T
    for step in (2, 2, 1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25):
        turns, shifts = turn + 1.4 * step * of_turn / radius, shift + step * of_shift
        places = turns.astype(np.complex64)[:, None] * points
        places += (shifts + _centre(moving)).astype(np.complex64)[:, None]
        pairs = places.view(np.float32).reshape(len(turns), -1, 2)
        seen = cv2.remap(moving, pairs, np.empty(0), cv2.INTER_LINEAR).reshape(len(turns), -1)
        lengths = np.sqrt(np.einsum("ij,ij->i", seen, seen) * (wanted**2).sum()) + 1e-6
        correlations = np.abs(np.einsum("ij,j->i", seen, wanted)) / lengths
        costs = _RELUCTANCE * (abs(turns - 1) + abs(shifts) / radius / 2)
        best = int((correlations * (1 - costs)).argmax())
        turn, shift = turns[best], shifts[best]
    return _Fit(float(correlations[best]), turn, shift)
