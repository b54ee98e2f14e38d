"""Polygons in their maps' own coordinate systems, written by GDAL."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from diffjax.errors import RunError
from diffjax.reports.polygons import Feature

_TYPES = {bool: bool, int: np.int64, float: np.float64}
_OF_NO_FEATURE = {"id": 0, "kind": "", "phrase": "", "area_m2": 0.0, "score": 0.0}


def geopackage_of(features: Sequence[Feature], systems: Sequence[Any]) -> bytes:
    """A layer for each coordinate system, even without a change, and a table of any failures."""
    import shapely
    from pyogrio import errors, raw

    layers = {f"changes{f'_{n}' * (n > 1)}": crs for n, crs in enumerate(systems, 1)}
    if any(feature.polygon is None for feature in features):
        layers["errors"] = None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "changes.gpkg")
        for name, crs in layers.items():
            own = [x for x in features if (x.crs == crs if crs else x.crs is None)]
            rows = [feature.properties for feature in own] or [_OF_NO_FEATURE]
            fields = list(dict.fromkeys(field for row in rows for field in row))
            columns = [_column([row.get(field) for row in rows])[: len(own)] for field in fields]
            try:
                raw.write(
                    path,
                    shapely.to_wkb(np.array([x.polygon for x in own], object)) if crs else None,
                    [column.data for column in columns],
                    fields,
                    field_mask=[column.mask for column in columns],
                    layer=name,
                    driver="GPKG",
                    geometry_type="Polygon" if crs else None,
                    crs=crs.to_wkt() if crs else None,
                )
            except (errors.DataSourceError, errors.DataLayerError) as error:
                raise RunError(f"Cannot put a GeoPackage together in {folder}: {error}") from error
        return path.read_bytes()


def _column(values: list[Any]) -> np.ma.MaskedArray:
    """Numbers or truth values if all are of one type, and else text."""
    missing = np.array([value is None for value in values])
    kinds = {type(value) for value in values if value is not None}
    if len(kinds) == 1 and (kind := _TYPES.get(kinds.pop())):
        return np.ma.array([value or 0 for value in values], kind, mask=missing)
    texts = (x if isinstance(x, str) else json.dumps(x) for x in values)
    return np.ma.array(
        [x.encode(errors="backslashreplace").decode() for x in texts], object, mask=missing
    )
