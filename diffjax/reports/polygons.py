"""A job's changes as a layer of polygons, whichever file it is written to."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from diffjax.images.grid import Grid
from diffjax.records import Caption, Region, Result

_OF_ITS_TILE = ("change_probability", "confidence", "unfamiliar", "reversed")
_RESERVED = ("error", "fid", "geom")  # the last two by GeoPackage


class Feature(NamedTuple):
    properties: dict[str, Any]
    polygon: Any = None  # shapely's, in `crs`; a pair that failed has none
    crs: Any = None


class Layer:
    """`cells` are the user's own columns of a pair."""

    def __init__(self) -> None:
        self.features: list[Feature] = []

    def add(self, result: Result, grid: Grid, cells: Mapping[str, Any]) -> None:
        import shapely

        parts = [tile.result for tile in result.tiles or ()] or [result]
        owned = [(region, part) for part in parts for region in part.regions or ()]
        for region, part in sorted(owned, key=lambda both: -both[0].score):
            outer, *holes = region.outline
            polygon = shapely.transform(
                shapely.Polygon(outer, holes), lambda x: grid.located(x, grid.crs)
            )
            self._add(_properties(region, part), cells, polygon, grid.crs)

    def add_error(self, error: Exception, cells: Mapping[str, Any]) -> None:
        """Without it, the layer would say that nothing has changed there."""
        self._add({"error": str(error)}, cells)

    def _add(self, properties: dict[str, Any], cells: Mapping[str, Any], *shape: Any) -> None:
        properties = {"id": len(self.features) + 1, **properties}
        for name, cell in cells.items():
            while name.casefold() in (*map(str.casefold, properties), *_RESERVED):
                name = f"input_{name}"
            properties[name] = _finite(cell)
        self.features.append(Feature(properties, *shape))


def _properties(region: Region, found: Result) -> dict[str, Any]:
    names = "kind", "phrase", "area_m2", "score", "box"
    properties = {name: getattr(region, name) for name in names} | {"changed": True}
    if not isinstance(found, Caption):
        return properties | {"method": found.method}
    if found.untrained:
        return properties | {"caption": region.phrase, "untrained": True}
    return properties | {"caption": found.text} | {x: getattr(found, x) for x in _OF_ITS_TILE}


def _finite(cell: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(cell, dict):
        return {key: _finite(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(_finite, cell))
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
