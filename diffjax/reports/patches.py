"""A pair's result as separate changes, each with its own sentence."""

from collections import Counter

from diffjax.images.boxes import Patch, touching
from diffjax.records import Result

_PROPERTIES = ("caption", "changed", "change_probability", "confidence", "unfamiliar", "reversed")


def patches_of(result: Result) -> list[Patch]:
    """The best first. One that crosses tiles is described by the tile that shows most of it."""
    tiles = [tile.result for tile in result.tiles or ()] or [result]
    owned = [(i, region) for i, tile in enumerate(tiles) for region in tile.regions or ()]
    patches = []
    for group in touching([region.box for _, region in owned]):
        regions, areas = [owned[i][1] for i in group], Counter[int]()
        for i, region in zip(group, regions, strict=True):
            areas[owned[i][0]] += int(region.box[2] * region.box[3])
        chief = tiles[areas.most_common(1)[0][0]].to_dict()
        properties = {name: chief[name] for name in (*_PROPERTIES, "method") if name in chief}
        patches.append(Patch([x.box for x in regions], [x.score for x in regions], properties))
    return sorted(patches, key=lambda patch: -max(patch.scores))
