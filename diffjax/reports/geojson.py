"""Polygons in longitude and latitude, as RFC 7946 defines them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from diffjax.reports.polygons import Feature

_DECIMALS = 8  # about a millimetre


def geojson_of(features: Sequence[Feature]) -> bytes:
    """One feature a line."""
    lines = (
        {
            "type": "Feature",
            "id": properties["id"],
            "properties": properties,
            "geometry": polygon and _geometry(polygon, crs),
        }
        for properties, polygon, crs in features
    )
    listed = ",\n".join(map(json.dumps, lines))
    head = '"type": "FeatureCollection", "generator": "Written by diffjax"'
    return f'{{{head}, "features": [\n{listed}\n]}}\n'.encode()


def _geometry(polygon: Any, crs: Any) -> dict[str, Any]:
    """Cut at the antimeridian. Outer rings run anticlockwise, and holes clockwise."""
    import shapely
    from rasterio.warp import transform

    def in_degrees(points: np.ndarray) -> np.ndarray:
        longitudes, latitudes = transform(crs, "EPSG:4326", *points.T)
        longitudes = longitudes - 360 * np.rint(np.subtract(longitudes, longitudes[0]) / 360)
        return np.c_[longitudes - 360 * ((longitudes.min() + 180) // 360), latitudes]

    whole = shapely.transform(polygon, in_degrees)
    parts = [whole]
    if whole.bounds[2] > 180:
        west, east = (whole & shapely.box(x, -90, x + 360, 90) for x in (-180, 180))
        parts = shapely.get_parts([west, shapely.affinity.translate(east, -360)]).tolist()
    parts = [shapely.geometry.polygon.orient(part) for part in parts if part.area]
    shape = shapely.MultiPolygon(parts) if parts[1:] else parts[0]
    return shapely.transform(shape, lambda x: x.round(_DECIMALS)).__geo_interface__
