"""A pair's result as separate changes, each with its own sentence."""

from collections.abc import Callable
from typing import Any

from diffjax.images.boxes import Patch, touching
from diffjax.reports.answers import Verdict

_PROPERTIES = ("caption", "change_probability", "confidence", "unfamiliar", "reversed", "method")


def patches_of(result: dict[str, Any], verdict: Callable[[dict[str, Any]], Verdict]) -> list[Patch]:
    """The best first. One that crosses tiles is described by the tile that shows most of it."""
    tiles = result.get("tiles") or [result]
    owned = [(i, region) for i, tile in enumerate(tiles) for region in tile["regions"] or ()]
    patches = []
    for group in touching([region["box"] for _, region in owned]):
        boxes, scores = ([owned[i][1][name] for i in group] for name in ("box", "score"))
        areas: dict[int, float] = {}
        for i, box in zip(group, boxes, strict=True):
            areas[owned[i][0]] = areas.get(owned[i][0], 0) + box[2] * box[3]
        *_, chief = max((verdict(tiles[i]).is_stated, area, i) for i, area in areas.items())
        properties = {name: tiles[chief][name] for name in _PROPERTIES if name in tiles[chief]}
        patches.append(Patch(boxes, scores, properties))
    return sorted(patches, key=lambda patch: -max(patch.scores))
