"""The direction in which features move where the training pairs change, from before to after.

It is fitted to give 1 for a changed cell and 0 for all others, so what tells a later image from an
earlier one everywhere, such as its light or its camera, counts for nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from diffjax.records import Weights

_CELLS_OF_A_KIND = 48  # that are drawn from a pair: changed ones, and others
_RIDGE = 0.1  # as a share of a channel's mean square
_FOLDS = 5
_LIMITS = np.linspace(0.1, 1, 19)  # as shares of the usual progress
_MOST_MARKED, _LEAST_CAUGHT = 0.05, 0.5  # of held-out pairs: as they are, and swapped
_LEAST_PAIRS = 8


class Movement(NamedTuple):
    """Of one pair's cells."""

    gaps: np.ndarray  # [h, w, C]: the normalised features after, less those before
    change: np.ndarray  # [h, w]: the pair's probability of change, shared among the changed cells

    def of_change(self) -> np.ndarray:
        """[C]: the mean gap of the changed cells, and less of it where the change is in doubt."""
        return np.tensordot(self.change.astype(np.float32), self.gaps, 2)


class _Sums(NamedTuple):
    squares: np.ndarray  # [C, C]
    products: np.ndarray  # [C], with the targets
    changes: list[np.ndarray]  # [C] for each changed pair


def is_reversed(weights: Weights, movement: Movement) -> bool | None:
    """None if the detector had too few pairs to learn from."""
    if "reversed_below" not in weights:
        return None
    return bool(movement.of_change() @ weights["direction"] < weights["reversed_below"])


def fit_direction(train: Iterator[Movement], count: int, val: Iterable[Movement]) -> Weights:
    """`train` yields `count` pairs. Held out in turn, they join `val` in setting the limit."""
    random = np.random.default_rng(0)
    # Neighbours in a table are often of one scene, so they are held out together.
    sizes = map(len, np.array_split(range(count), min(_FOLDS, count)))
    folds = [_sums((next(train) for _ in range(size)), random) for size in sizes]
    direction = _regressed(folds)
    held_out = [each.of_change() @ direction for each in val if each.change.any()]
    for fold in folds if len(folds) > 1 else ():
        of_others = _regressed([other for other in folds if other is not fold])
        held_out += [change @ of_others for change in fold.changes]
    if len(held_out) < _LEAST_PAIRS:
        return {"direction": direction}
    return {"direction": direction, "reversed_below": _limit(np.array(held_out))}


def _sums(movements: Iterable[Movement], random: np.random.Generator) -> _Sums:
    rows, targets, changes = [], [], []
    for movement in movements:
        gaps = movement.gaps.reshape(movement.change.size, -1)
        for changed in (False, True):
            cells = np.flatnonzero((movement.change > 0) == changed)
            drawn = random.permutation(cells)[:_CELLS_OF_A_KIND]
            weight = (len(cells) / max(1, len(drawn))) ** 0.5  # it stands for those left out
            rows.append(weight * gaps[drawn])
            targets.append(np.full(len(drawn), weight * changed, np.float32))
        if movement.change.any():
            changes.append(movement.of_change())
    table = np.concatenate(rows)
    return _Sums(table.T @ table, np.concatenate(targets) @ table, changes)


def _regressed(folds: Sequence[_Sums]) -> np.ndarray:
    squares = np.sum([fold.squares for fold in folds], 0)
    products = np.sum([fold.products for fold in folds], 0)
    ridge = _RIDGE * squares.diagonal().mean() + 1e-6
    return np.linalg.solve(squares + ridge * np.eye(len(squares)), products).astype(np.float32)


def _limit(progress: np.ndarray) -> np.ndarray:
    """Swapping a pair negates its progress. Where changes run both ways, none is reversed."""
    for limit in _LIMITS * max(0, np.median(progress)):
        marked, caught = (progress < -limit).mean(), (progress > limit).sum()
        if marked <= _MOST_MARKED and caught >= max(_LEAST_PAIRS, _LEAST_CAUGHT * len(progress)):
            return np.array(-limit, np.float32)
    return np.array(-np.inf, np.float32)
