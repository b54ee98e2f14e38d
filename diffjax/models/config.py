"""What describes a model: its flags, its recipes and how to build it. No JAX is imported."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from diffjax.errors import SettingsError
from diffjax.options import Values, option
from diffjax.records import Weights

if TYPE_CHECKING:
    from flax import nnx

    from diffjax.datasets.sizes import DataSize
    from diffjax.models.interface import CaptionModel, Shapes
    from diffjax.models.language.pieces import Pieces

WIDEST, DEEPEST = 2**16, 256


class ModelConfig:
    """A frozen dataclass, whose fields are the model's flags. Only `build` is required."""

    # The largest image that is chosen without being asked: most models pay for every cell.
    most_pixels: ClassVar[int] = 224 * 224
    obeys_verdict: ClassVar[bool] = False  # its sentence never contradicts `Caption.changed`
    makes_proposals: ClassVar[bool] = False
    proposes_at_full_size: ClassVar[bool] = False  # and not from the pixels that the backbone reads

    def build(self, shapes: Shapes, rngs: nnx.Rngs) -> CaptionModel:
        raise NotImplementedError

    def recipe(self, preset: str) -> Values:
        """Any settings that suit this model under "quick" or "paper". Flags win over them."""
        return {}

    def proposals(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """With `makes_proposals`: what may have changed, from two images' pixels.

        One row [P, D] for each candidate, and rows of zeros where there are fewer.
        """
        raise NotImplementedError

    def proposal_recipe(self) -> Values:
        """To have slow proposals cached on disk: their `shape`, and all that decides them."""
        return {}

    def fitted(self, size: DataSize) -> Values:
        """What the quick preset changes for this model, once it knows how large the data is."""
        return {}

    def check_settings(self, settings: Any) -> None:
        """Raises a `SettingsError` if this model cannot be trained under the general settings."""

    def self_critical_objective(self, usual: Any) -> Any:
        return usual


class MemorisingConfig(ModelConfig):
    """A model that is made in one pass over the training pairs, without gradients."""

    file: ClassVar[str]  # the run keeps the memory in FILE.safetensors

    def check_settings(self, settings: Any) -> None:
        if settings.self_critical_steps or settings.init_from:
            raise SettingsError(
                f"--model={settings.model} has no weights, so --self_critical_steps and "
                "--init_from do not apply."
            )

    def memorise(
        self, grids: Iterable[tuple[np.ndarray, np.ndarray]], tokens: np.ndarray
    ) -> Weights:
        """`grids` are batches of (before, after), and `tokens` [pairs, T] their first captions."""
        raise NotImplementedError

    def recall(self, memory: Weights, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Tokens [batch, T]."""
        raise NotImplementedError


class PretrainedConfig(ModelConfig):
    """A model around a language model, whose weights are neither trained nor saved.

    It writes in that model's pieces, and its confidence is their probability.
    """

    def tokenizer(self) -> Pieces:
        raise NotImplementedError

    def pretrained(self) -> Weights:
        """The model finds them in `Context.pretrained`."""
        raise NotImplementedError

    def pretrained_digest(self) -> str:
        """A run records it, and refuses other weights."""
        raise NotImplementedError


@dataclass(frozen=True)
class NetworkConfig(ModelConfig):
    """The flags that all built-in networks have."""

    width: int = option(128, "The model's hidden size.", least=2, most=WIDEST)
    dropout: float = option(0.1, "The dropout rate.", most=0.95)


@dataclass(frozen=True)
class TransformerConfig(NetworkConfig):
    attention_heads: int = option(4, "Heads of each transformer layer.", least=1)
    feed_forward: int = option(256, "Hidden size of the feed-forward blocks.", least=1, most=WIDEST)
    encoder_layers: int = option(1, "Transformer layers over the images.", least=1, most=DEEPEST)
    decoder_layers: int = option(2, "Transformer layers over the caption.", least=1, most=DEEPEST)

    def __post_init__(self) -> None:
        if self.width % self.attention_heads:
            raise SettingsError(
                f"--width={self.width} must be a multiple of "
                f"--attention_heads={self.attention_heads}."
            )

    def recipe(self, preset: str) -> Values:
        sizes = {"width": 512, "attention_heads": 8, "feed_forward": 2048, "encoder_layers": 2}
        return sizes if preset == "paper" else {}


@dataclass(frozen=True)
class CellWordsConfig(TransformerConfig):
    most_pixels = 480 * 360  # it pays only for the cells that it keeps

    cells: int = option(40, "How many cells become visual words.", least=1)
    heads: int = option(2, "H, the images on the way from before to after.", least=2, most=DEEPEST)
    difference_attention: bool = option(True, "Use difference attention.")
    match: bool = option(True, "Match the two images' cells, for a moving camera.")


@dataclass(frozen=True)
class RecurrentConfig(NetworkConfig):
    word_width: int = option(64, "The size of a word's embedding.", least=1, most=WIDEST)
    map_width: int = option(64, "Hidden size of the attention.", least=1, most=WIDEST)

    def recipe(self, preset: str) -> Values:
        """For "paper", DUDA's."""
        if preset != "paper":
            return {"learning_rate": 2e-3}
        sizes = {"width": 512, "word_width": 300, "map_width": 128}
        return sizes | {"batch_size": 128, "learning_rate": 1e-3, "dropout": 0.5}


@dataclass(frozen=True)
class AttentiveConfig(RecurrentConfig):
    """For an LSTM that attends to every cell. No sizes were published, so "paper" is DUDA's."""

    def recipe(self, preset: str) -> Values:
        return super().recipe(preset) | ({} if preset == "paper" else {"map_width": 32})
