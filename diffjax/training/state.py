"""What a training step reads and writes."""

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
