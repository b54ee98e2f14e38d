"""The records that the parts of the library hand to each other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

SPLITS = ("train", "val", "test")
CHANGE_TYPES = ("color", "material", "add", "drop", "move", "no_change")

Weights = dict[str, Any]
"""Arrays by dotted path, such as "speaker.embedding.embedding"."""

Box = tuple[float, float, float, float]
"""x, y, width and height, in pixels of the image at its true size."""

Facts = Mapping[str, Mapping[str, tuple[str, ...]]]
"""The phrases that a true caption states, by column and then by pair id."""


@runtime_checkable
class ImageSource(Protocol):
    """A hashable image that is not a file of its own: drawn on demand, or held in an archive."""

    @property
    def key(self) -> str:
        """A text that changes whenever the pixels would; the feature cache relies on it."""

    def load(self) -> Image.Image:
        """The picture, in RGB."""

    def __hash__(self) -> int: ...


ImageRef = Path | ImageSource


@dataclass(frozen=True, slots=True)
class Move:
    """What really happened on a BLOCKS board."""

    decoration: str  # "logo" or "digit"
    block: int  # index of the block that moved; its name has the same index
    positions: tuple[tuple[float, float], ...]  # (x right, z away) of every block afterwards


@dataclass(frozen=True, slots=True)
class Change:
    """What really happened in a scene, as far as its data set says."""

    type: str  # one of CHANGE_TYPES, or "change" where only changed and unchanged are told apart
    box_before: Box | None = None
    box_after: Box | None = None


@dataclass(frozen=True, slots=True)
class Pair:
    """Two images, and the captions of their difference as they were written."""

    id: str
    before: ImageRef
    after: ImageRef
    captions: tuple[str, ...]
    group: str | None = None  # pairs of one group are not independent, and are resampled together
    move: Move | None = None
    change: Change | None = None
    mask: Path | None = None  # marks what changed in the after image; only ever used for scoring


def images_of(pairs: Iterable[Pair]) -> list[ImageRef]:
    return [image for pair in pairs for image in (pair.before, pair.after)]


@dataclass(frozen=True)
class Dataset:
    """The pairs of each split, and what a reader of the results must know about them."""

    name: str
    splits: dict[str, list[Pair]]  # has every key of SPLITS
    provenance: str = ""  # printed with every result; says when images or captions are generated
    warnings: tuple[str, ...] = ()
    grammar: str | None = None  # "clevr" where captions follow CLEVR-Change's templates
    facts: Facts = field(default_factory=dict)  # apart from the pairs, which training is handed

    @property
    def pairs(self) -> list[Pair]:
        return [pair for split in self.splits.values() for pair in split]


@dataclass(frozen=True)
class AttentionMaps:
    """Where a model looked. An axis of size 2 is (before, after); cells run row by row."""

    words: np.ndarray  # [words, 2, height, width]
    heads: np.ndarray | None = None  # [H, height, width]: the keys that each head attends to
    matching: np.ndarray | None = None  # [2, cells, cells of the other image]; rows sum to 1


@dataclass(frozen=True)
class Region:
    """A part of the after image that changed."""

    box: Box
    score: float  # 0 to 1


@dataclass(frozen=True)
class Caption:
    """A model's sentence for one pair. What a run cannot give is None."""

    text: str
    words: tuple[str, ...] = ()
    attention: AttentionMaps | None = None
    confidence: float | None = None  # 0 to 1; ranks captions, and is no probability
    change_probability: float | None = None
    unfamiliar: bool | None = None  # an image is unlike those of the training split
    alternatives: tuple[str, ...] = ()
    regions: tuple[Region, ...] | None = None  # the best first
    aligned: bool | None = None  # whether alignment succeeded, if it was asked for
    tiles: tuple[Tile, ...] | None = None
    reversed: bool | None = None  # the change runs against all that training showed

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Tile:
    """A part of a large scene, described by itself. All its boxes are in the scene's pixels."""

    box: Box
    caption: Caption


@dataclass(frozen=True)
class Changes:
    """Where two images differ, as found without training."""

    score: float  # 0 to 1: how much the most changed parts differ
    regions: tuple[Region, ...]
    aligned: bool | None = None
