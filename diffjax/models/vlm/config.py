"""The flags and recipes of `vlm`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from diffjax.datasets.sizes import DataSize
from diffjax.errors import SettingsError
from diffjax.models.comparing import ComparingConfig
from diffjax.models.config import DEEPEST, NetworkConfig, PretrainedConfig
from diffjax.models.language.architecture import architecture_of
from diffjax.models.language.cuts import best_grid, cut, grids_of
from diffjax.models.language.pieces import Pieces
from diffjax.models.language.source import USUAL, digest_of, pieces_of
from diffjax.models.vlm.subjects import MEASURES, subjects_of
from diffjax.options import Values, option
from diffjax.records import Weights

if TYPE_CHECKING:
    from diffjax.settings import Settings

_PROPOSAL_FORMAT = 2  # raise it whenever `proposals` gives other values for the same pair

# On 2 cores without bfloat16, for a pair: the tower, one visit in training, and a caption.
_SECONDS = 1.0, 0.5, 3.0


def _effort(pairs: int) -> tuple[int, int]:
    """The steps and their size."""
    return 10 * max(5, round(1.8 * math.sqrt(pairs))), 4 if pairs <= 2000 else 16


def cpu_minutes(training_pairs: int, scored_pairs: int) -> int:
    """Roughly, for a whole run."""
    counts = training_pairs + scored_pairs, math.prod(_effort(training_pairs)), scored_pairs
    return 5 * math.ceil(np.dot(counts, _SECONDS) / 300)


@dataclass(frozen=True)
class VlmConfig(ComparingConfig, PretrainedConfig, NetworkConfig):
    language_model: str = option(USUAL, "A SmolVLM: OWNER/NAME on the hub, or a folder.", free=True)
    picture_tokens: int = option(24, "How many tokens show the change in each image.", least=1)
    difference_tokens: int = option(4, "How many tokens compare the two; 0: none.", most=64)
    rank: int = option(8, "The rank of LoRA's matrices.", least=1, most=DEEPEST)

    def __post_init__(self) -> None:
        if self.language_model and (folder := Path(self.language_model).expanduser()).is_dir():
            object.__setattr__(self, "language_model", str(folder.absolute()))

    def tokenizer(self) -> Pieces:
        return pieces_of(self.language_model)

    def pretrained(self) -> Weights:
        from diffjax.models.language.weights import llama_weights

        return llama_weights(self.language_model)

    def pretrained_digest(self) -> str:
        return digest_of(self.language_model)

    def proposals(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """One row: the measures, and then the tower's tokens of both cut-outs."""
        from diffjax.models.language.tower import look_at

        subjects, pixels = (
            subjects_of(self.compare(before, after)),
            architecture_of(self.language_model).token_pixels,
        )
        size = [pixels * side for side in best_grid(self._grids(), subjects.boxes)]
        pictures = [cut(*x, *size) for x in zip(subjects.images, subjects.boxes, strict=True)]
        tokens = look_at(self.language_model, pictures)
        return np.r_[subjects.measures, tokens.ravel()][None].astype(np.float16)

    def proposal_recipe(self) -> Values:
        width = architecture_of(self.language_model).llama.width
        return {
            "shape": (1, MEASURES + 2 * self.picture_tokens * width),
            "version": _PROPOSAL_FORMAT,
            "tolerance": repr(self.tolerance),
            "tower_sha256": self.pretrained_digest(),
        }

    def _grids(self) -> list[tuple[int, int]]:
        side = architecture_of(self.language_model).tokens_a_side
        if not (grids := grids_of(self.picture_tokens, side)):
            raise SettingsError(
                f"--picture_tokens={self.picture_tokens} must be rows times columns, each at most "
                f"{side}, such as {side * (side // 2)} or {side**2}."
            )
        return grids

    def check_settings(self, settings: "Settings") -> None:
        refusals = {
            "--fine_tune: it trains LoRA, and only its detector reads --backbone": (
                settings.fine_tune
            ),
            "--self_critical_steps: that reward counts whole words": settings.self_critical_steps,
            "ready-made features: it needs the images": not settings.backbone_config.reads_pictures,
        }
        for refusal in filter(refusals.get, refusals):
            raise SettingsError(f"--model={settings.model} does not go with {refusal}.")
        self._grids()

    def recipe(self, preset: str) -> Values:
        return {
            "batch_size": 4,
            "captions_per_pair": 1,
            "visits_per_epoch": 1,
            "learning_rate": 1e-3,
            "label_smoothing": 0.0,
            "max_length": 64,
            "decode": "consensus",  # the likeliest sentence is too often a stock phrase
            "samples": 8,
            "max_val_pairs": 32,
            "repeat_guard": False,  # which would forbid 1000 and 2020
            "log_every": 10,
            "checkpoint_every": 50,
        }

    def fitted(self, size: DataSize) -> Values:
        steps, batch_size = _effort(size.pairs)
        return size.detector_size() | {
            "steps": steps,
            "picture_tokens": 24 if size.width * size.height > 256**2 else 16,
            "eval_every": min(steps, 1000),  # a validation takes as long as many steps
            "batch_size": batch_size,
            "captions_per_pair": size.captions_per_pair(2),
        }

    def build(self, shapes: Any, rngs: Any) -> Any:
        from diffjax.models.vlm.model import Vlm

        return Vlm(self, rngs)
