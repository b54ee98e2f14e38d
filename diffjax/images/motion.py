"""The shift, turn and zoom between two photographs of one scene."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

Motion = tuple[float, ...]
"""The six numbers of an affine map from the before image's pixels to the after image's."""

Match = tuple[float, np.ndarray]  # the edges' agreement, and the 2x3 matrix that gives it

_WORKING_SIDE = 512
_LEAST_MATCHES = 6
_LEAST_OVERLAP = 0.4
_ZOOMS = (0.5, 2.0)
# Agreement counts in deviations of what wrong shifts give; unrelated images reach about 5.
_LEAST_AGREEMENT, _PLAIN_AGREEMENT = 4.8, 9.0
_NEAR = 0.2  # of a side: the shifts that are tried at no cost
_LUCK_OF_SEARCHING = 0.8  # what trying far shifts, or many turns, must win by
_BLACK, _SURROUNDINGS = 6, (25, 25)
_SEARCH_SIDE = 128
_DEGREE_STEP, _ZOOM_STEP = 3.0, 1.06


def find_motion(before: Image.Image, after: Image.Image) -> Motion | None:
    """A shift, turn and zoom under which the images' edges agree; None if there is none."""
    scale = min(1, _WORKING_SIDE / max(after.size))
    own_scale = scale * max(after.size) / max(before.size)
    moving, fixed = _grey(before, own_scale), _grey(after, scale)
    if min(*moving.shape, *fixed.shape) < 16:
        return None
    agreement, matrix = _best_match(moving, fixed)
    if agreement < _LEAST_AGREEMENT:
        return None
    return tuple((matrix * [own_scale, own_scale, 1] / scale).ravel().round(4).tolist())


def moved(before: Image.Image, after: Image.Image, motion: Motion) -> Image.Image:
    """`before` in the frame of `after`. What it does not cover shows `after`, and so no change."""
    import cv2

    matrix = np.reshape(motion, (2, 3))
    if (zoom := np.hypot(*matrix[0, :2])) < 0.75:  # warping alone would skip pixels
        small = before.resize((round(before.width * zoom), round(before.height * zoom)))
        before, matrix = small, matrix / [zoom, zoom, 1]
    warped = cv2.warpAffine(
        np.asarray(before), matrix, after.size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    covered = cv2.warpAffine(np.ones(before.size[::-1], np.uint8), matrix, after.size)
    return Image.composite(Image.fromarray(warped), after, Image.fromarray(covered > 0))


def _grey(image: Image.Image, scale: float) -> np.ndarray:
    width, height = (max(1, round(side * scale)) for side in image.size)
    return np.asarray(image.convert("L").resize((width, height), Image.Resampling.LANCZOS))


def _edges(grey: np.ndarray) -> np.ndarray:
    """The direction of each edge, whichever side is the brighter: what other light leaves alike."""
    import cv2

    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    slope = cv2.Sobel(smooth, -1, 1, 0) + 1j * cv2.Sobel(smooth, -1, 0, 1)
    # The edge of a black border, as a scan or a turned image has, belongs to no scene.
    is_lit = (cv2.dilate(grey, np.ones((5, 5))) > _BLACK).astype(np.uint8)
    slope *= cv2.erode(is_lit, np.ones((13, 13)))
    strength = np.abs(slope) ** 2
    edges = slope**2 / (strength + cv2.blur(strength, _SURROUNDINGS) + 1e-3)
    # Furrows and the like agree under any shift.
    return edges - cv2.blur(edges.real, _SURROUNDINGS) - 1j * cv2.blur(edges.imag, _SURROUNDINGS)


def _best_match(moving: np.ndarray, fixed: np.ndarray) -> Match:
    correlator = _Correlator(fixed)
    found = correlator.best(moving, [_turned(moving, fixed), *_by_key_points(moving, fixed)])
    if found[0] >= _PLAIN_AGREEMENT:
        return found
    # Key points seldom survive another season, so turns and zooms are also tried one by one.
    scale = min(1, _SEARCH_SIDE / max(fixed.shape))
    small, target = (_grey(Image.fromarray(grey), scale) for grey in (moving, fixed))
    coarse = _Correlator(target)
    turn, zoom = max(
        itertools.product(range(-5, 6), range(-3, 4)),
        key=lambda steps: coarse.match(small, _turned(small, target, *steps))[0],
    )
    near = itertools.product((turn - 0.4, turn, turn + 0.4), (zoom - 0.4, zoom, zoom + 0.4))
    agreement, matrix = correlator.best(moving, (_turned(moving, fixed, *steps) for steps in near))
    return max(found, (agreement - _LUCK_OF_SEARCHING, matrix), key=lambda match: match[0])


def _turned(moving: np.ndarray, fixed: np.ndarray, turn: float = 0, zoom: float = 0) -> np.ndarray:
    """Centre upon centre, after so many steps of turning and of zooming."""
    import cv2

    height, width = moving.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn * _DEGREE_STEP, _ZOOM_STEP**zoom)
    matrix[:, 2] += np.subtract(fixed.shape, moving.shape)[::-1] // 2
    return matrix


def _by_key_points(moving: np.ndarray, fixed: np.ndarray) -> Iterator[np.ndarray]:
    """What matching key points say, if anything. They find turns of any size."""
    import cv2

    sift = cv2.SIFT.create(1500, contrastThreshold=0.02)
    (points, looks), (targets, wanted) = (sift.detectAndCompute(x, None) for x in (moving, fixed))
    if min(len(points), len(targets)) < _LEAST_MATCHES:
        return
    nearest = cv2.BFMatcher().knnMatch(looks, wanted, k=2)
    matches = [best for best, second in nearest if best.distance < 0.85 * second.distance]
    if len(matches) < _LEAST_MATCHES:
        return
    ends = np.array([(points[m.queryIdx].pt, targets[m.trainIdx].pt) for m in matches], np.float32)
    matrix, _ = cv2.estimateAffinePartial2D(ends[:, 0].copy(), ends[:, 1].copy(), maxIters=5000)
    if matrix is not None and _ZOOMS[0] <= np.hypot(*matrix[0, :2]) <= _ZOOMS[1]:
        yield matrix


class _Correlator:
    """Tries all shifts against one image at once, through the Fourier transform."""

    def __init__(self, fixed: np.ndarray):
        from scipy import fft  # which is slow to import

        self._size, edges = fixed.shape[::-1], _edges(fixed)
        self._padded = [fft.next_fast_len(int(side * (2 - _LEAST_OVERLAP))) for side in fixed.shape]
        self._edges = fft.fft2(edges - edges.mean(), self._padded)
        self._frame = fft.rfft2(np.ones(fixed.shape, np.float32), self._padded)

    def best(self, moving: np.ndarray, guesses: Iterable[np.ndarray]) -> Match:
        return max((self.match(moving, guess) for guess in guesses), key=lambda match: match[0])

    def match(self, moving: np.ndarray, guess: np.ndarray) -> Match:
        """Adds the shift under which the edges agree best, and says how far that stands out."""
        import cv2
        from scipy import fft

        padded = self._padded
        own = _edges(cv2.warpAffine(moving, guess, self._size, borderMode=cv2.BORDER_REFLECT))
        covered = cv2.warpAffine(np.ones_like(moving), guess, self._size).astype(np.float32)
        overlap = fft.irfft2(self._frame * fft.rfft2(covered, padded).conj(), padded)
        # As a share of what the image covers, since it may be a close-up.
        allowed = overlap >= _LEAST_OVERLAP * max(covered.sum(), covered.size / _ZOOMS[1] ** 2)
        if not allowed.any():
            return 0.0, guess
        sums = fft.ifft2(self._edges * fft.fft2((own - own.mean()) * covered, padded).conj()).real
        sums /= np.sqrt(overlap.clip(min=1))
        down, across = (np.fft.fftfreq(side, 1 / side) for side in padded)
        is_far = np.maximum.outer(abs(down) / self._size[1], abs(across) / self._size[0]) > _NEAR
        agreements = sums / (sums[allowed].std() + 1e-6) - _LUCK_OF_SEARCHING * is_far
        row, column = np.unravel_index(np.where(allowed, agreements, -np.inf).argmax(), sums.shape)
        shifted = guess + np.column_stack([np.zeros((2, 2)), [across[column], down[row]]])
        return float(agreements[row, column]), shifted
