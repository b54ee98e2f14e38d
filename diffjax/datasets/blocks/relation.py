"""Whether the place that an instruction states is where the block stands after the move."""

import math

from diffjax.datasets.blocks.relation_parser import Claim, read_claims
from diffjax.records import Move

BLOCK_SIDE = 0.1524  # in board units; the distances below are in block sides
LEVEL = 0.5  # centres closer than this on one axis are in the same row or column
OFF_CENTRE = 0.25  # the least that counts as left of, or above
SLOPE = 0.7  # how far "left of" alone may stray up or down; a diagonal neighbour's is 1
NEAR = 2.0


def relation_holds(text: str, move: Move) -> bool:
    """False also where no relation can be read, or a landmark is the moved block itself."""
    claims = read_claims(text, move.decoration)
    return bool(claims) and all(_holds(claim, move) for claim in claims)


def _holds(claim: Claim, move: Move) -> bool:
    if any(block == move.block or block >= len(move.positions) for block in claim.landmarks):
        return False
    offsets = [_offset_from(landmark, move) for landmark in claim.landmarks]
    x, z = offsets[0]
    if claim.kind == "between":
        return _are_opposite(offsets[0], offsets[1])
    if claim.kind == "beyond":
        return _are_opposite((x, z), (x - offsets[1][0], z - offsets[1][1]))
    if claim.kind == "near":
        return math.hypot(x, z) < NEAR
    if claim.kind == "line":
        return min(abs(x), abs(z), abs(abs(x) - abs(z))) < LEVEL
    sign_x, sign_z = claim.direction
    if claim.straight and sign_x and sign_z is None and abs(z) > SLOPE * abs(x):
        return False
    if claim.straight and sign_z and sign_x is None and abs(x) > SLOPE * abs(z):
        return False
    return _has_sign(x, sign_x) and _has_sign(z, sign_z)


def _offset_from(landmark: int, move: Move) -> tuple[float, float]:
    (x, z), (landmark_x, landmark_z) = move.positions[move.block], move.positions[landmark]
    return (x - landmark_x) / BLOCK_SIDE, (z - landmark_z) / BLOCK_SIDE


def _are_opposite(a: tuple[float, float], b: tuple[float, float]) -> bool:
    """Whether two offsets point opposite ways on at least one axis."""
    return any(p * q < 0 and min(abs(p), abs(q)) > OFF_CENTRE for p, q in zip(a, b, strict=True))


def _has_sign(offset: float, sign: int | None) -> bool:
    if sign is None:
        return True
    return offset * sign > OFF_CENTRE if sign else abs(offset) < LEVEL
