"""Reading where a BLOCKS instruction puts the block, relative to the other blocks that it names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from diffjax.datasets.blocks.names import find_blocks

Direction = tuple[int | None, int | None]
"""Along x (right) and z (away, which people call above): -1, 1, 0 for level, None for not said."""


@dataclass(frozen=True)
class Claim:
    # "edges": parts of the two blocks meet. "beyond": the first landmark is between the others.
    kind: Literal["direction", "edges", "between", "beyond", "line", "near"]
    landmarks: tuple[int, ...]
    direction: Direction = (None, None)
    straight: bool = False  # whether nothing else in the instruction places it on the other axis


_SIGNS_X = {"left": -1, "west": -1, "right": 1, "east": 1}
_SIGNS_Z = {
    **dict.fromkeys(("above", "top", "upper", "north", "atop", "behind", "higher", "up"), 1),
    **dict.fromkeys(("below", "bottom", "lower", "south", "under", "front", "down"), -1),
}
_REWRITES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[-\"“”(),]", " "),
        (r"’", "'"),
        (r"\s+", " "),
        (r"\b(north|south)(east|west)", r"\1 \2"),
        (r"\b(north|south|east|west)ern\b", r"\1"),
        (r"\b(left|right) ?hand\b", r"\1"),
        (r"\b(up|down)wards?\b", r"\1"),
        (r"\b(?:underneath|beneath|bellow|underside)\b", "below"),
        (r"\bangle\b", "corner"),
        (r"\bon ?top\b", "on top"),
        (r"\b(?:the )?(?:(?:block|box|cube|number|logo|#) ?)*(@\d+)", r"\1"),
        (r"(@\d+)(?: (?:block|box|cube|logo|tile|symbol|sign)(?:e?s)?\b)*", r"\1"),
        (r"(@\d+) ?'s?", r"\1 's"),
        (r"\b(lin(?:e|es|ed|ing)|pick|match(?:es)?)( it| them)? up\b", r"\1\2"),
        (r"(?<!the )\bright (?=on top|next|above|below|under|beside|against|between|in front)", ""),
        (r"\b(?:directly|immediately|immediate|exactly|just|slightly|perfectly|very) ", ""),
        (r"\bover (?=@|and to the)", "above "),
        (r"\bfrom (?:above|below|under|between) @\d+(?: and @\d+)?", ""),  # where it was
        (r"\b(with|and) (@\d+) (horizontally|vertically)", r"\1 \3 \2"),
        (r"\b(?:no longer|not) [a-z ]{1,30}@\d+", ""),
    )
)
_STEP_END = re.compile(r"[.;](?!\d)|\bthen\b")
_NAME = re.compile(r"@(\d+)")

_SIDE = r"(?:left|right|top|bottom|upper|lower|north|south|east|west)"
_PART = rf"{_SIDE}(?: {_SIDE})?(?: (?:edge|side|corner|face)s?)?"
_NAMED_PART = rf"{_SIDE}(?: {_SIDE})? (?:edge|side|corner|face)"
# "in the top corner" is a place on the board, not a part of the block.
_OWN_PART = re.compile(
    rf"(?:\bits|'s) ({_PART})\b|(?:\bit|(?:that|with|so|where) the) ({_NAMED_PART})"
)
_PART_BEFORE_NAME = re.compile(rf"\b({_PART})(?: of| on)? $")
_PART_AFTER_NAME = re.compile(rf" (?:'s )?({_NAMED_PART}|(?<='s ){_PART})")
# The words that may stand between a direction and its landmark: "one row above and to the left of".
_FILLER = re.compile(
    r"an?|and|at|by|from|in|of|on|than|the|to|diagonal(?:ly)?|half|one|two|three|four|five|[\d./]+"
    r"|(?:block|column|corner|edge|face|length|line|row|side|space|spot|unit|width)s?"
)
_BETWEEN = re.compile(r"between (?:[a-z]+ ){0,2}@(\d+) (?:and |& )?@(\d+)")
_BEYOND = re.compile(r"@(\d+) is (?:in )?between it and @(\d+)")
_SEEN_FROM_BLOCK = re.compile(r"@(\d+) is ([a-z ]{1,30}) it$|@(\d+) is to its ([a-z ]{1,12})")
_SLIDE = re.compile(
    r"\b(?:slide|shift|move|push|pull|drag|scoot|over|and)\b.*|^ (?:one|up|down) .*"
)


def read_claims(text: str, decoration: str) -> list[Claim]:
    """What must be true of the block's final place; nothing where no relation can be read.

    An instruction in several steps may describe a route, so its last step with a landmark counts.
    """
    steps = _STEP_END.split(_simplify(text, decoration))
    for index in reversed(range(len(steps))):
        if claims := list(_claims_of(steps[index])):
            if len(claims) > 1 or claims[0].kind != "direction":
                return claims
            rest = [_NAME.split(steps[index])[-1], *steps[index + 1 :]]
            return [_after_sliding(claims[0], rest)]
    return []


def _simplify(text: str, decoration: str) -> str:
    """Lower case and one spelling for each phrase; landmarks become "@7", the moved block "it"."""
    mentions = find_blocks(text, decoration)
    for block, start, end in reversed(mentions):
        text = f"{text[:start].replace('@', ' ')}\0{block} {text[end:].replace('@', ' ')}"
    text = text.replace("@", " ").replace("\0", "@").lower()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    names = list(_NAME.finditer(text))
    if not names:
        return text
    # In "To the left of A, place B", the block that moves comes second.
    placed = re.search(r"@\d+ (?:place|put) (@\d+)", text)
    moved = placed[1] if placed else names[0][0]
    return re.sub(rf"{moved}\b", "it", text)


def _claims_of(step: str) -> Iterator[Claim]:
    if beyond := _BEYOND.search(step):
        yield Claim("beyond", (int(beyond[1]), int(beyond[2])))
        return
    if seen := _SEEN_FROM_BLOCK.search(step.rstrip()):  # "so that A is to the left of it"
        x, z = _direction((seen[2] or seen[4]).split())
        if x or z:
            yield Claim("direction", (int(seen[1] or seen[3]),), (x and -x, z and -z))
            return
    previous_end, previous = 0, None
    for name in _NAME.finditer(step):
        before, after = step[previous_end : name.start()], step[name.end() :]
        landmarks = (int(name[1]),)
        part = _PART_AFTER_NAME.match(after)
        previous_end = name.end() + (part.end() if part else 0)
        between = _BETWEEN.search(step, name.start() - len(before))
        if between and between.start(1) == name.start(1):
            yield Claim("between", (int(between[1]), int(between[2])))
            previous = None
        elif before.strip() in ("and", "&", ""):  # "above A and B" holds for each of them
            if previous:
                yield replace(previous, landmarks=landmarks)
        elif previous := _claim(before, part[1] if part else None, landmarks):
            yield previous


def _claim(before: str, part_after: str | None, landmarks: tuple[int, ...]) -> Claim | None:
    """From the words before a landmark's name, and the part of it that is named after."""
    part_before = None if part_after else _PART_BEFORE_NAME.search(before)
    part = part_before[1] if part_before else part_after or ""
    own_parts = _OWN_PART.findall(before[: part_before.start()] if part_before else before)
    if own_parts and (part or re.search(r"\b(?:touch\w*|against) $", before)):
        own = _direction("".join(own_parts[-1]).split())
        return Claim("edges", landmarks, _offset(own, _direction(part.split())))
    words = part_after.split() if part_after else _closing_phrase(before.split())
    if any(direction := _direction(words)):
        return Claim("direction", landmarks, direction)
    if re.search(r"\b(?:same|the) row\b|\bhorizontal|\blevel with $", before):
        return Claim("direction", landmarks, (None, 0))
    if re.search(r"\b(?:same|the) column\b|\bvertical", before):
        return Claim("direction", landmarks, (0, None))
    if re.search(r"\b(?:(?:in)?lin(?:e|es|ed)|align\w*|even|parallel) (?:with|to) $", before):
        return Claim("line", landmarks)
    if re.search(r"\b(?:next to|beside|adjacent to|against|touch(?:es|ing)?|near) $", before):
        return Claim("near", landmarks)
    return None


def _closing_phrase(words: list[str]) -> list[str]:
    start = len(words)
    while start and (any(_direction([words[start - 1]])) or _FILLER.fullmatch(words[start - 1])):
        start -= 1
    phrase = words[start:]
    if phrase[-1:] == ["to"]:  # "slide it left to A" is a route
        return []
    if "from" in phrase or "and" in phrase or "diagonally" in phrase:
        return phrase
    return [word for word in phrase if word not in ("up", "down")]  # "move it up to the left of A"


def _direction(words: list[str]) -> Direction:
    x = [_SIGNS_X[word] for word in words if word in _SIGNS_X]
    z = [_SIGNS_Z[word] for word in words if word in _SIGNS_Z]
    return x[-1] if x else None, z[-1] if z else None


def _offset(own: Direction, other: Direction) -> Direction:
    """Where a block stands when that part of it meets that part of the landmark."""
    x, z = (
        (b - a) // 2 if a and b else b or (-a if a else None)
        for a, b in zip(own, other, strict=True)
    )
    return x, z


def _after_sliding(claim: Claim, rest: list[str]) -> Claim:
    """Adds what follows the landmark in "below A, then slide it one space to the left"."""
    words = [word for text in rest if (slide := _SLIDE.search(text)) for word in slide[0].split()]
    slide_x, slide_z = _direction(words)
    x, z = claim.direction
    direction = (slide_x if x is None else x, slide_z if z is None else z)
    return replace(claim, direction=direction, straight=True)
