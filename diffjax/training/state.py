"""What a training step reads and writes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from diffjax.records import Weights


class Batch(NamedTuple):
    """`before` and `after` are features, rows of a feature table, or pixels."""

    before: Any  # [B, ...]
    after: Any
    tokens: Any  # [B, K, T]: START, words, END, padding
    pair_ids: Any  # [B]
    changed: Any = None  # [B]: whether each pair shows a change at all
    proposals: Any = None  # [B, P, D], for a model that makes them


class TrainState(NamedTuple):
    params: Weights
    optimizer: Any


@dataclass(frozen=True)
class Progress:
    """Where a run stands. It is saved with every checkpoint."""

    step: int = 0
    stage: int = 0
    stage_start: int = 0
    best_step: int = 0  # 0 until the first validation
    best_score: float | None = None
    validations_without_gain: int = 0
    stopped_early_under: int = 0  # the step limit at the time, so that a higher one goes on
    seconds: float = 0.0
