"""Changes as polygons in longitude and latitude, as RFC 7946 defines them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from diffjax.images.boxes import around
from diffjax.images.grid import Grid
from diffjax.records import Box
from diffjax.reports.areas import Area

_DECIMALS = 8  # about a millimetre


def feature(area: Area, grid: Grid, cells: Mapping[str, Any]) -> dict[str, Any]:
    """`cells` are the user's own columns of the pair."""
    from rasterio.warp import transform_geom

    rings = _outline(area.boxes)
    outer, *holes = (abs(_signed_area(grid.in_metres(ring))) for ring in rings)
    polygon = {
        "type": "Polygon",
        "coordinates": [grid.located(r, grid.crs).tolist() for r in rings],
    }
    geometry = transform_geom(grid.crs, "EPSG:4326", polygon)  # which cuts it at the antimeridian
    is_cut = geometry["type"] == "MultiPolygon"
    parts = list(
        map(_right_handed, geometry["coordinates"] if is_cut else [geometry["coordinates"]])
    )
    properties = area.properties | {
        "score": max(area.scores),
        "area_m2": round(outer - sum(holes), 2),
        "box": around(area.boxes),
    }
    own = {f"input_{name}" if name in properties else name: cell for name, cell in cells.items()}
    return {
        "type": "Feature",
        "properties": properties | own,
        "geometry": {"type": geometry["type"], "coordinates": parts if is_cut else parts[0]},
    }


def collection(features: Iterable[dict[str, Any]]) -> bytes:
    """One feature a line."""
    lines = ",\n".join(map(json.dumps, features))
    head = '"type": "FeatureCollection", "generator": "Written by diffjax"'
    return f'{{{head}, "features": [\n{lines}\n]}}\n'.encode()


def _outline(boxes: list[Box]) -> list[np.ndarray]:
    """The rings around boxes that touch, the outer one first.

    They are traced on a grid whose lines are the boxes' edges, so a box's size costs nothing.
    """
    from rasterio.features import shapes

    corners = np.array([(x, y, x + width, y + height) for x, y, width, height in boxes])
    xs, ys = np.unique(corners[:, ::2]), np.unique(corners[:, 1::2])
    cells = np.zeros((len(ys) - 1, len(xs) - 1), np.uint8)
    for box in corners:
        cells[slice(*ys.searchsorted(box[1::2])), slice(*xs.searchsorted(box[::2]))] = 1
    ((polygon, _),) = shapes(cells, mask=cells > 0)
    rings = (np.array(ring, int) for ring in polygon["coordinates"])
    return [np.column_stack([xs[ring[:, 0]], ys[ring[:, 1]]]) for ring in rings]


def _right_handed(rings: list[Any]) -> list[Any]:
    """The outer ring runs anticlockwise, and holes clockwise."""
    rounded = (np.round(ring, _DECIMALS) for ring in rings)
    return [
        (ring if (_signed_area(ring) > 0) == (number == 0) else ring[::-1]).tolist()
        for number, ring in enumerate(rounded)
    ]


def _signed_area(ring: np.ndarray) -> float:
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
