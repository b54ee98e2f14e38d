"""The flags and recipes of `closeup`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from diffjax.datasets.sizes import DataSize, usual_steps
from diffjax.errors import SettingsError
from diffjax.models.closeup.proposals import PROPOSAL_SIZE, proposals_of
from diffjax.models.comparing import ComparingConfig
from diffjax.models.config import CellWordsConfig
from diffjax.options import Values, option

_PROPOSAL_FORMAT = 2  # raise it whenever `proposals` gives other values for the same pair


@dataclass(frozen=True)
class CloseupConfig(ComparingConfig, CellWordsConfig):
    closeups: int = option(4, "How many places are looked at closely.", least=1, most=64)
    strips: tuple[int, ...] = option(
        (2, 3, 4, 5), "A place is told by so many rows, and by as many columns, of the image."
    )
    change_weight: float = option(
        0.5, "Weight of the loss on whether anything changed.", least=1e-6
    )
    word_weight: float = option(0.1, "Weight of the loss on which words each close-up supports.")
    cell_dropout: float = option(0.5, "How often training hides the cells.", most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.strips, tuple) and set(self.strips) <= set(range(2, 65))):
            raise SettingsError(f"--strips={self.strips} must list counts from 2 to 64, as 2,3,4.")

    def proposals(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return proposals_of(self.compare(before, after), self.closeups)

    def proposal_recipe(self) -> Values:
        shape = self.closeups, PROPOSAL_SIZE
        return {"shape": shape, "version": _PROPOSAL_FORMAT, "tolerance": repr(self.tolerance)}

    def recipe(self, preset: str) -> Values:
        decoding = {"decode": "consensus", "samples": 64, "sample_temperature": 1.0}
        return decoding | (super().recipe(preset) if preset == "paper" else {"learning_rate": 2e-3})

    def fitted(self, size: DataSize) -> Values:
        steps, cells = usual_steps(size.changed_pairs), self.cells
        decoding = {"decode": "forecast", "samples": 128} if size.is_unsteady else {}
        if size.is_unsteady:
            # Only the captions teach anything there, and a few hundred pairs' are soon learned.
            of_captions = usual_steps(size.changed_pairs // size.captions_per_pair(3))
            steps = min(of_captions, 100 * max(3, round(size.changed_pairs / 60)))
            cells = min(cells, max(12, size.changed_pairs // 80 * 4))
        own = {
            "steps": steps,
            "cells": cells,
            "eval_every": steps,  # CIDEr on a small split would often pick an early, timid model
            "max_val_pairs": 64,  # so the validation only informs
            "checkpoint_every": min(1000, steps // 3),
            "cell_dropout": round(min(0.6, 100 / max(1, size.changed_pairs)), 2),
            "visits_per_epoch": 1,
            "vocabulary_multiple": 100,
            "group_by_length": False,  # which would sort unchanged pairs into batches of their own
        }
        return size.detector_size() | own | decoding

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.closeup.model import Closeup

        return Closeup(self, shapes, rngs)
