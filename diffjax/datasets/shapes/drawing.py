"""Drawing a scene: each solid is traced inside its own box only, far ones first."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from diffjax.datasets.shapes.scene import COLORS, HEIGHT, WIDTH, Solid, View, bounding_box

# Part of every picture's key. Raise it when an edit here or in scene.py changes any pixel,
# or cached features of the old pictures will be reused.
_VERSION = 1

_FLOOR = np.linspace(186, 206, HEIGHT, dtype=np.float32)[:, None].repeat(WIDTH, axis=1)
_LIGHT_AZIMUTH, _LIGHT_ELEVATION = -50.0, 55.0
_LIGHT_SWING = 40.0  # degrees that the light moves as its brightness doubles

Field = np.ndarray  # one value a sample
Vectors = tuple[Field, Field, Field]  # right, away and up, level with the floor
# Where rays hit, the normals there, and the sheen of metal: 1 mirrors a lamp, -1 a dark wall.
# Sheen is painted, not traced: a flat face would mirror one spot of the room, and look matte.
Surface = tuple[Field, Vectors, Field]
Direction = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Picture:
    """A scene from one view: an image source that is drawn only when asked for."""

    solids: tuple[Solid, ...]
    view: View

    @property
    def key(self) -> str:
        return f"shapes {_VERSION} {[tuple(solid) for solid in self.solids]} {tuple(self.view)}"

    def load(self) -> Image.Image:
        view, light = self.view, _light_direction(self.view)
        floor = _FLOOR.copy()
        for solid in self.solids:
            _cast_shadow(floor, solid, view, light)
        canvas = np.stack([floor] * 3)
        for solid in sorted(self.solids, key=lambda solid: view.project(solid.x, solid.y, 0)[2]):
            _paint(canvas, solid, view, light)
        canvas *= math.sqrt(1 + view.light)  # pixel values go about as the root of the light
        planes = np.clip(canvas, 0, 255, out=canvas).astype(np.uint8)
        return Image.merge("RGB", [Image.fromarray(plane) for plane in planes])


def _light_direction(view: View) -> Direction:
    swing = math.radians(_LIGHT_AZIMUTH + view.azimuth + _LIGHT_SWING * view.light)
    rise = math.radians(_LIGHT_ELEVATION)
    return math.sin(swing) * math.cos(rise), -math.cos(swing) * math.cos(rise), math.sin(rise)


def _window(
    column: float, row: float, across: float, down: float, samples: int
) -> tuple[tuple[slice, slice], Field, Field]:
    """The pixels around a point, and how far right of it and above it their samples lie."""
    left, right = max(0, int(column - across)), min(WIDTH, math.ceil(column + across))
    top, bottom = max(0, int(row - down)), min(HEIGHT, math.ceil(row + down))
    u = (np.arange(left * samples, right * samples, dtype=np.float32) + 0.5) / samples - column
    v = row - (np.arange(top * samples, bottom * samples, dtype=np.float32) + 0.5) / samples
    return (slice(top, bottom), slice(left, right)), u[None, :], v[:, None]


def _cast_shadow(floor: np.ndarray, solid: Solid, view: View, light: Direction) -> None:
    column, row, scale = map(float, view.project(solid.x, solid.y, 0))
    across = (solid.half + solid.reach) * 0.58 * scale
    down = across * math.sin(view.tilt)
    column, row = column - 0.6 * light[0] * across, row + 0.6 * light[1] * down
    pixels, u, v = _window(column, row, 1.5 * across, 1.5 * down, samples=1)
    spread = (u / across) ** 2 + (v / down) ** 2
    floor[pixels] *= 1 - 0.36 * np.exp(-spread * spread)


def _paint(canvas: np.ndarray, solid: Solid, view: View, light: Direction) -> None:
    left, top, width, height = bounding_box(solid, view)
    radius = solid.half * float(view.project(solid.x, solid.y, solid.half)[2])
    pixels, u, v = _window(left + width / 2, top + height / 2, width / 2, height / 2, samples=2)
    u, v = np.broadcast_arrays(u / radius, v / radius)
    if solid.shape == "cube":
        hit, normal, sheen = _trace_cube(u, v, view.tilt, math.radians(solid.turn + view.azimuth))
    else:
        trace = _trace_sphere if solid.shape == "sphere" else _trace_cylinder
        hit, normal, sheen = trace(u, v, view.tilt)
    tone = 0.5 + 0.52 * np.maximum(_dot(normal, light), 0)
    glare = np.zeros_like(tone)
    if solid.material == "metal":
        tone *= np.clip(0.95 + 0.6 * sheen, 0.38, 1.25)
        glare = np.clip(3.6 * (sheen - 0.72), 0, 0.95)
    fine = np.stack([np.ones_like(tone), tone * (1 - glare), glare]) * hit
    rows = fine[:, ::2] + fine[:, 1::2]
    cover, tone, glare = (rows[:, :, ::2] + rows[:, :, 1::2]) / 4
    color = np.array(COLORS[solid.color], np.float32)[:, None, None]
    region = canvas[:, pixels[0], pixels[1]]
    region[:] = region * (1 - cover) + color * tone + 270 * glare


def _dot(vectors: Vectors, direction: Direction) -> Field:
    return vectors[0] * direction[0] + vectors[1] * direction[1] + vectors[2] * direction[2]


# Sample (u, v) looks through (u, v sin tilt, v cos tilt) along (0, cos tilt, -sin tilt).
# Each solid has its centre at the origin and a half side of 1.


def _trace_sphere(u: Field, v: Field, tilt: float) -> Surface:
    level, steep = math.cos(tilt), math.sin(tilt)
    inside = 1 - u * u - v * v
    near = np.sqrt(np.maximum(inside, 0))
    normal = u, v * steep - near * level, v * level + near * steep
    lamp = np.exp(-((((u + 0.32) ** 2 + (v - 0.42) ** 2) / 0.2) ** 2))
    horizon = np.exp(-(((v + 0.42 * near - 0.12 * u - 0.12) / 0.24) ** 2))
    floor = np.exp(-(((u - 0.25) / 0.6) ** 4) - ((near - 0.55) / 0.2) ** 2) * (v < -0.4)
    return inside > 0, normal, np.maximum(1.05 * lamp, 0.92 * floor) - 1.2 * horizon * (1 - lamp)


def _trace_cylinder(u: Field, v: Field, tilt: float) -> Surface:
    level, steep = math.cos(tilt), math.sin(tilt)
    wall_y = -np.sqrt(np.maximum(1 - u * u, 0))
    wall_z = (v - wall_y * steep) / level
    wall = wall_z < 1
    y = np.where(wall, wall_y, (v - level) / steep)
    hit = (abs(u) < 1) & (wall_z > -1) & (y < -wall_y)
    normal = u * wall, y * wall, (~wall).astype(np.float32)
    streaks = np.cos(6 * (u + 0.42)) * (0.95 - 0.14 * u)
    return hit, normal, np.where(wall, streaks, 0.3 + 0.6 * np.cos(2 * np.arctan2(y, u) - 1.2))


def _trace_cube(u: Field, v: Field, tilt: float, turn: float) -> Surface:
    level, steep = math.cos(tilt), math.sin(tilt)
    # With the turn inside the first quadrant, these are the normals of the faces that show.
    turn = min(max(turn % (math.pi / 2), 1e-3), math.pi / 2 - 1e-3)
    cos, sin = math.cos(turn), math.sin(turn)
    faces = (sin, -cos, 0.0), (-cos, -sin, 0.0), (0.0, 0.0, 1.0)
    origin = u, v * steep, v * level
    entries, exits = [], []
    for face in faces:
        offset, approach = _dot(origin, face), face[2] * steep - face[1] * level
        entries.append((offset - 1) / approach)
        exits.append((offset + 1) / approach)
    depth = np.maximum(np.maximum(entries[0], entries[1]), entries[2])
    hit = depth < np.minimum(np.minimum(exits[0], exits[1]), exits[2])
    right, left, top = ((entry == depth).astype(np.float32) for entry in entries)
    point = u, origin[1] + depth * level, origin[2] - depth * steep
    a, b, z = (_dot(point, face) for face in faces)
    glints = np.cos(2.2 * (left * a + right * b - 0.45 * z * (1 - top)) + 1.5 * top * (a + 0.4 * b))
    to_edge = 1 - np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), z))
    normal = right * sin - left * cos, -right * cos - left * sin, top
    return hit, normal, np.maximum(0.9 * glints + 0.05, 1.3 - 9 * to_edge)
