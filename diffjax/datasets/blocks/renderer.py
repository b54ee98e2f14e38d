"""Draws a board of marked cubes from their coordinates: x runs right, y up and z away."""

import functools
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from diffjax.datasets.blocks.marks import SIZE, Marks

SIDE = 0.1524
BOARD_EDGE = 1.1
IMAGE_SIZES = {"tilted": (480, 360), "top": (256, 256)}

_VERSION = 1  # part of every image's key: raise it when the drawing changes
_OVERSAMPLING = 3
_CAMERA = np.array([0, 2.35, -2.35])
_FORWARD = (np.array([0, 0, -0.02]) - _CAMERA) / np.hypot(2.35, 2.33)
_UP = np.array([0, _FORWARD[2], -_FORWARD[1]])
_GRASS, _BOARD = (62, 118, 50), (232, 229, 225)
_TOP, _FRONT, _LEFT, _RIGHT = (255, 250, 10), (10, 235, 30), (85, 10, 125), (10, 130, 130)


def _project(points: np.ndarray, view: str) -> np.ndarray:
    """[n, 3] -> pixels [n, 2]."""
    width, height = IMAGE_SIZES[view]
    if view == "top":
        offsets = points[:, [0, 2]] * width / (2 * BOARD_EDGE)
    else:
        rays = points - _CAMERA
        offsets = 1.12 * width * np.stack([rays[:, 0], rays @ _UP], 1) / (rays @ _FORWARD)[:, None]
    return offsets * [1, -1] + [width / 2, height / 2]


@functools.cache
def _empty_board(view: str) -> Image.Image:
    corners = BOARD_EDGE * np.array([[-1, 0, 1], [1, 0, 1], [1, 0, -1], [-1, 0, -1]])
    width, height = IMAGE_SIZES[view]
    image = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), _GRASS)
    outline = _project(corners, view) * _OVERSAMPLING
    ImageDraw.Draw(image).polygon(outline.ravel().tolist(), _BOARD)
    return image.reduce(_OVERSAMPLING)


@functools.lru_cache(256)
def _face(marks: Marks, mark: int, colour: tuple[int, int, int]) -> Image.Image:
    return ImageOps.colorize(marks.images[mark], (0, 0, 0), colour).convert("RGBA")


def _paste_face(canvas: Image.Image, face: Image.Image, corners: np.ndarray) -> None:
    """Maps the face's corners, clockwise from its top left, to `corners`."""
    equations, targets = [], []
    for (x, y), (u, v) in zip(corners, [(0, 0), (SIZE, 0), (SIZE, SIZE), (0, SIZE)], strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
        targets += [u, v]
    homography = np.linalg.solve(equations, targets).tolist()
    canvas.alpha_composite(
        face.transform(
            canvas.size, Image.Transform.PERSPECTIVE, homography, Image.Resampling.BILINEAR
        )
    )


@functools.lru_cache(2048)  # From one board to the next, all cubes but one stay put.
def _cube(
    marks: Marks, mark: int, x: float, z: float, view: str
) -> tuple[Image.Image, tuple[int, int]]:
    left, right, near, far = x - SIDE / 2, x + SIDE / 2, z - SIDE / 2, z + SIDE / 2
    flank = left if x > 0 else right
    top = [(left, SIDE, far), (right, SIDE, far), (right, SIDE, near), (left, SIDE, near)]
    front = [(left, SIDE, near), (right, SIDE, near), (right, 0, near), (left, 0, near)]
    side = [(flank, SIDE, near), (flank, SIDE, far), (flank, 0, far), (flank, 0, near)]
    pixels = _project(np.array(top + front + side), view)
    origin = np.floor(pixels.min(0))
    pixels = (pixels - origin) * _OVERSAMPLING
    width, height = (np.ceil(pixels.max(0) / _OVERSAMPLING).astype(int) * _OVERSAMPLING).tolist()
    canvas = Image.new("RGBA", (width, height))
    if view == "tilted":
        if abs(x) > SIDE / 2:
            ImageDraw.Draw(canvas).polygon(pixels[8:].ravel().tolist(), _LEFT if x > 0 else _RIGHT)
        _paste_face(canvas, _face(marks, mark, _FRONT), pixels[4:8])
    _paste_face(canvas, _face(marks, mark, _TOP), pixels[:4])
    return canvas.reduce(_OVERSAMPLING), (int(origin[0]), int(origin[1]))


@dataclass(frozen=True)
class Board:
    """An ImageSource: the cube at positions[i] carries the mark labels[i]."""

    positions: tuple[tuple[float, float], ...]
    labels: tuple[int, ...]
    marks: Marks
    view: str = "tilted"

    @property
    def key(self) -> str:
        return f"board {_VERSION} {self.view} {self.marks.digest} {self.labels} {self.positions}"

    def load(self) -> Image.Image:
        image = _empty_board(self.view).copy()
        cubes = zip(self.positions, self.labels, strict=True)
        farthest_first = sorted(cubes, key=lambda c: -np.hypot(c[0][0], c[0][1] - _CAMERA[2]))
        for (x, z), label in farthest_first:
            cube, corner = _cube(self.marks, label, x, z, self.view)
            image.paste(cube, corner, cube)
        return image
