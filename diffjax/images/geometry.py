"""Where the pixels of one image lie in another."""

from dataclasses import dataclass, replace

import numpy as np

from diffjax.images.types import Box

Size = tuple[int, int]


@dataclass(frozen=True)
class Homography:
    """A projective map into an image of `size`. A pixel's corners are at whole numbers."""

    entries: tuple[float, ...]
    size: Size
    parallax: float = 0  # the motion that it cannot undo, as a share of the image's longer side

    @classmethod
    def of(cls, matrix: np.ndarray, size: Size, parallax: float = 0) -> "Homography":
        """Rounded, since the feature cache knows a moved image by these numbers."""
        entries = tuple(float(f"{x:.6g}") for x in (matrix / matrix[2, 2]).ravel())
        return cls(entries, size, round(parallax, 4))

    @classmethod
    def stretching(cls, source: Size, size: Size) -> "Homography":
        return cls.of(scaling(*np.divide(size, source)), size)

    @property
    def matrix(self) -> np.ndarray:
        return np.reshape(self.entries, (3, 3))

    @property
    def turn(self) -> float:
        """In degrees, whichever way."""
        (a, b), (c, d) = self.matrix[:2, :2]
        return abs(float(np.degrees(np.arctan2(c - b, a + d))))

    def then(self, other: "Homography") -> "Homography":
        return replace(
            Homography.of(other.matrix @ self.matrix, other.size), parallax=self.parallax
        )

    def box(self, box: Box) -> Box:
        """Around where the box comes to lie, within the image."""
        points = projected(self.matrix, corners_of(box))
        return clipped((*points.min(0), *np.ptp(points, axis=0)), self.size)


def scaling(across: float, down: float, left: float = 0, top: float = 0) -> np.ndarray:
    return np.array([[across, 0, left], [0, down, top], [0, 0, 1]])


def framing(box: Box, size: Size) -> np.ndarray:
    """From a picture of the box, of that size, to the image that the box is in."""
    return scaling(box[2] / size[0], box[3] / size[1], box[0], box[1])


def projected(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[:, :2] / mapped[:, 2:].clip(min=1e-6)


def corners_of(box: Box) -> np.ndarray:
    return np.add(box[:2], np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * box[2:])


def clipped(box: Box | np.ndarray, size: Size) -> tuple[int, int, int, int]:
    """In whole pixels of the image, and at least one."""
    start = np.rint(box[:2]).clip(0, np.subtract(size, 1))
    left, top, right, bottom = map(
        int, (*start, *np.rint(np.add(box[:2], box[2:])).clip(start + 1, size))
    )
    return left, top, right - left, bottom - top
