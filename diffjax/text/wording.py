"""Sentences that are put together from the list of changes, and so say only what was measured."""

from collections import Counter
from collections.abc import Sequence

from diffjax.records import Box, Region

SOMETHING = "something"
_MOST_WORDS = 52  # before the rest is counted
_MOST_LISTED = 3  # changes of a map
_MOST_OF_IMAGE = 0.6
_PLACES = (
    ("top left", "top", "top right"),
    ("left", "middle", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_PREPOSITIONS = {"left": "on", "right": "on", "middle": "in"}


def place_of(box: Box, frame: Box) -> str:
    """The ninth of the frame in which its centre lies."""
    centre = ((box[i] + box[i + 2] / 2 - frame[i]) / frame[i + 2] for i in (0, 1))
    column, row = (min(2, max(0, int(3 * share))) for share in centre)
    return _PLACES[row][column]


def at(box: Box, frame: Box) -> str:
    if box[2] * box[3] > _MOST_OF_IMAGE * frame[2] * frame[3]:
        return "over most of the image"
    place = place_of(box, frame)
    return f"{_PREPOSITIONS.get(place, 'at')} the {place}"


def way_of(box: Box, was: Box, frame: Box) -> str:
    """Both boxes are in the frame's pixels."""
    start, end = place_of(was, frame), place_of(box, frame)
    if start != end:
        return f"from the {start} to the {end}"
    across, down = (box[i] + box[i + 2] / 2 - was[i] - was[i + 2] / 2 for i in (0, 1))
    ways = [("up", "down")[down > 0]] * (abs(down) > abs(across) / 2)
    ways += [("left", "right")[across > 0]] * (abs(across) > abs(down) / 2)
    return f"{' and '.join(ways)}, {at(box, frame)}".lstrip(", ")


def happened(subject: str, kind: str, box: Box, was: Box, frame: Box) -> str:
    """What became of the subject, and where."""
    if kind == "moved":
        return f"{subject} moved {way_of(box, was, frame)}"
    where = at(box, frame)
    if kind == "removed":
        return f"{subject} was removed from {where.partition(' ')[2]}"
    return f"{subject} {'was added' if kind == 'added' else 'has changed'} {where}"


def plain_phrase(region: Region, frame: Box) -> str:
    """For a region whose `before_box` may be in other pixels."""
    if region.kind == "moved":
        return f"{SOMETHING} moved, and is now {at(region.box, frame)}"
    return happened(SOMETHING, region.kind, region.box, region.box, frame)


def phrase_on_map(region: Region, bearing: str) -> str:
    area = float(f"{region.area_m2:.2g}")
    size = f"{area / 1e6:,.10g} km²" if area >= 1e6 else f"{area:,.10g} m²"
    if region.kind == "altered":
        return f"an area of {size} has changed in the {bearing}"
    return f"{SOMETHING} of {size} was {region.kind} in the {bearing}"


def sentence_on_map(regions: Sequence[Region]) -> str:
    """A map has too many changes to list, so they are counted."""
    if len(regions) <= _MOST_LISTED:
        return sentence_from([region.phrase for region in regions])
    counts = []
    for kind, count in Counter(region.kind for region in regions).most_common():
        one, many = (
            ("area has", "areas have") if kind == "altered" else ("thing was", "things were")
        )
        counts.append(
            f"{count:,} {many if count > 1 else one} {kind.replace('altered', 'changed')}"
        )
    largest = max(regions, key=lambda region: region.area_m2 or 0)
    return f"{'; '.join(counts)}; the largest: {largest.phrase}"


def sentence_from(phrases: Sequence[str]) -> str:
    """As many as fit, each once, and then a count. Regions without a phrase are only counted."""
    said: list[str] = []
    for phrase in filter(None, dict.fromkeys(phrases)):
        if said and len(" ".join([*said, phrase]).split()) > _MOST_WORDS:
            break
        said.append(phrase)
    rest = len(phrases) - len(said)
    return "; ".join(said) + f"; and {rest:,} more change{'s' * (rest > 1)}" * bool(rest)
