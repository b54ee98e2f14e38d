"""A pair's result as separate changes, each with its own sentence."""

from collections import Counter
from typing import Any, NamedTuple

from diffjax.images.boxes import touching
from diffjax.records import Box, Result

_PROPERTIES = ("caption", "changed", "change_probability", "confidence", "unfamiliar", "reversed")


class Area(NamedTuple):
    """One change: regions that touch."""

    boxes: list[Box]  # in the after image's pixels
    scores: list[float]
    properties: dict[str, Any]


def areas_of(result: Result) -> list[Area]:
    """The best first. One that crosses tiles is described by the tile that shows most of it."""
    tiles = [tile.result for tile in result.tiles or ()] or [result]
    owned = [(i, region) for i, tile in enumerate(tiles) for region in tile.regions or ()]
    areas = []
    for group in touching([region.box for _, region in owned]):
        regions, shown = [owned[i][1] for i in group], Counter[int]()
        for i, region in zip(group, regions, strict=True):
            shown[owned[i][0]] += int(region.box[2] * region.box[3])
        chief = tiles[shown.most_common(1)[0][0]].to_dict()
        properties = {name: chief[name] for name in (*_PROPERTIES, "method") if name in chief}
        properties["kind"] = max(regions, key=lambda x: x.box[2] * x.box[3]).kind
        areas.append(
            Area(
                [box for x in regions for box in x.footprint],
                [x.score for x in regions for _ in x.footprint],
                properties,
            )
        )
    return sorted(areas, key=lambda area: -max(area.scores))
