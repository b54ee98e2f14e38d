"""The records that the parts of the library hand to each other."""

from __future__ import annotations

import copy
import os
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from diffjax.images.inline import Illustration
from diffjax.images.types import Box, ImageRef
from diffjax.templates import render

if TYPE_CHECKING:
    import numpy as np

SPLITS = ("train", "val", "test")
CHANGE_TYPES = ("color", "material", "add", "drop", "move", "no_change")

Weights = dict[str, Any]
"""Arrays by dotted path, such as "speaker.embedding.embedding"."""

Ring = tuple[tuple[float, float], ...]
"""The corners of a closed line, whose last is its first."""

Facts = Mapping[str, Mapping[str, tuple[str, ...]]]
"""The phrases that a true caption states, by column and then by pair id."""

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 100


def _described(name: str, *leading: object, **values: Any) -> str:
    """A short repr, without the values that are None or False."""
    known = {k: round(v, 2) if isinstance(v, float) else v for k, v in values.items()}
    named = [
        f"{key}={value}" for key, value in known.items() if value is not None and value is not False
    ]
    return f"{name}({', '.join([*map(_SHORT.repr, leading), *named])})"


def _in_notebook(**values: Any) -> str:
    return render("notebook.html", **values)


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


@dataclass(frozen=True, slots=True, repr=False)
class Pair:
    """Two images, and the captions of their difference as they were written."""

    id: str
    before: ImageRef
    after: ImageRef
    captions: tuple[str, ...]
    group: str | None = None  # pairs of one group are not independent, and are resampled together
    move: Move | None = None
    change: Change | None = None
    mask: Path | None = None  # marks what changed in the after image
    suggested: tuple[str, ...] = ()  # those of the captions that a model wrote

    @property
    def references(self) -> tuple[str, ...]:
        """The captions that a model may be scored against."""
        return tuple(caption for caption in self.captions if caption not in self.suggested)

    def __repr__(self) -> str:
        count = len(self.captions) if len(self.captions) > 1 else None
        return _described("Pair", self.id, *self.captions[:1], captions=count)

    def _repr_html_(self) -> str:
        return _in_notebook(pair=self)

    def illustration(self) -> Illustration:
        boxes = (
            [x for x in (self.change.box_before, self.change.box_after) if x] if self.change else []
        )
        regions = [{"before_box": boxes[0], "box": boxes[-1]}] if boxes else []
        return Illustration((self.before, self.after), {"regions": regions})

    def to_dict(self) -> dict[str, Any]:
        """A row of a table of pairs. Paths become text; other images stay as they are."""
        values = {own.name: getattr(self, own.name) for own in fields(self)}
        values |= {k: os.fspath(v) for k, v in values.items() if isinstance(v, os.PathLike)}
        values |= {k: values[k] and asdict(values[k]) for k in ("move", "change")}
        changed = self.change and self.change.type != "no_change"
        texts = {name: list(values[name]) for name in ("captions", "suggested")}
        return values | texts | {"changed": changed}


def images_of(pairs: Iterable[Pair]) -> list[ImageRef]:
    return [image for pair in pairs for image in (pair.before, pair.after)]


@dataclass(frozen=True, repr=False)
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

    def __repr__(self) -> str:
        return _described("Dataset", self.name, **{k: len(v) for k, v in self.splits.items()})

    def _repr_html_(self) -> str:
        sizes = [
            (name, f"{len(pairs):,}", f"{sum(len(pair.captions) for pair in pairs):,}")
            for name, pairs in self.splits.items()
        ]
        return _in_notebook(dataset=self, sizes=sizes)

    def to_dict(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)} | {
            "splits": {name: [pair.to_dict() for pair in own] for name, own in self.splits.items()},
            "warnings": list(self.warnings),
        }


@dataclass(frozen=True)
class AttentionMaps:
    """Where a model looked. An axis of size 2 is (before, after); cells run row by row."""

    words: np.ndarray  # [words, 2, height, width]
    heads: np.ndarray | None = None  # [H, height, width]: the keys that each head attends to
    matching: np.ndarray | None = None  # [2, cells, cells of the other image]; rows sum to 1


@dataclass(frozen=True)
class Region:
    """One thing that changed."""

    box: Box  # in the after image; of a removed thing, where it would be
    score: float  # 0 to 1
    kind: str = "altered"  # or "added", "removed" or "moved"
    before_box: Box | None = None  # in the before image; of an added thing, where it would be
    parts: tuple[Box, ...] = ()  # what it covers of the after image, unless that is just `box`
    phrase: str = ""  # in a caption or on a map: what happened there
    outline: tuple[Ring, ...] = ()  # in the after image: its edge, and then those of its holes
    area_m2: float | None = None  # within the outline, on a map

    @property
    def was(self) -> Box:
        return self.before_box or self.box

    @property
    def footprint(self) -> tuple[Box, ...]:
        return self.parts or (self.box,)

    def to_dict(self) -> dict[str, Any]:
        boxes = {"box": list(self.box), "before_box": list(self.was)}
        values = {"kind": self.kind, **boxes, "score": self.score}
        more: dict[str, Any] = {"parts": list(map(list, self.parts)), "phrase": self.phrase}
        outline = [list(map(list, ring)) for ring in self.outline]
        more |= {"outline": outline, "area_m2": self.area_m2}
        return values | {name: value for name, value in more.items() if value}


@dataclass(frozen=True, kw_only=True, repr=False)
class _Finding:
    """What was found in two images. What a model cannot give is None."""

    changed: bool = False  # the verdict, which every table, page and answer repeats
    regions: tuple[Region, ...] | None = None  # the best first; none unless it `changed`
    unfamiliar: bool | None = None  # an image is unlike those of the training split
    reversed: bool | None = None  # the change runs against all that training showed
    aligned: bool | None = None  # whether matching succeeded, unless it was turned off
    unrelated: bool = False  # nothing in the two images matches
    not_compared: tuple[Box, ...] = ()  # of the after image: ignored, or not in the before image
    before_not_compared: tuple[Box, ...] = ()  # of the before image: not in the after image
    sizes: tuple[tuple[int, int], ...] | None = None  # of before and after, if they differ
    tiles: tuple[Tile[Self], ...] | None = None
    evidence: str = ""  # of a tile, until outlines are drawn from it

    def with_images(self, before: Any, after: Any, levels: Any = None) -> Self:
        """An equal copy, which a notebook shows with these images.

        They are no field, so that the fields stay plain values. It keeps paths as they are, and of
        any other image only small JPEGs.
        """
        shown = copy.copy(self)
        vars(shown)["_illustration"] = Illustration((before, after), self.to_dict(), levels)
        return shown

    @property
    def remarks(self) -> list[str]:
        """What a picture or a page says beneath the `headline`. The verdict comes first."""
        remarks = ["changed" if self.changed else "unchanged", *self.caveats]
        return remarks + ["could not be aligned"] * (self.aligned is False and not self.unrelated)

    @property
    def caveats(self) -> list[str]:
        """What a reader must know of how far the two images could be compared."""
        caveats = ["the images seem unrelated: nothing in them matches"] * self.unrelated
        if self.sizes:
            caveats.append("the size was {}x{} and is {}x{}".format(*self.sizes[0], *self.sizes[1]))
        return caveats + ["a part was not compared"] * bool(
            self.not_compared or self.before_not_compared
        )

    @property
    def matching(self) -> dict[str, Any]:
        """The fields that belong to the whole pair, and to no tile."""
        names = "aligned", "not_compared", "before_not_compared", "sizes"
        return {name: getattr(self, name) for name in names}

    def _matching_values(self) -> dict[str, Any]:
        sizes = self.sizes and list(map(list, self.sizes))
        return {
            "aligned": self.aligned,
            "unrelated": self.unrelated,
            "not_compared": list(map(list, self.not_compared)),
            "before_not_compared": list(map(list, self.before_not_compared)),
            "sizes": sizes,
        }

    def _repr_html_(self) -> str:
        return _in_notebook(result=self, illustration=vars(self).get("_illustration"))

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def _region_values(self) -> list[dict[str, Any]] | None:
        return None if self.regions is None else [region.to_dict() for region in self.regions]


@dataclass(frozen=True, repr=False)
class Changes(_Finding):
    """Whether and where two images differ."""

    score: float | None = None  # 0 to 1; from a trained run, the probability of a change
    method: str = ""  # without training: "pixels" or "features"
    sentence: str = ""  # once it is shown to a person

    @property
    def headline(self) -> str:
        count = len(self.regions or ())
        return (
            self.sentence or f"{f'{count:,}' if count else 'No'} changed region{'s' * (count != 1)}"
        )

    @property
    def remarks(self) -> list[str]:
        remarks = super().remarks
        if self.score is not None:
            remarks.append(f"score {self.score:.2f}")
        if self.method:
            remarks.append(f"compared by {self.method}")
        return remarks

    def __repr__(self) -> str:
        count = len(self.regions or ())
        return _described("Changes", changed=str(self.changed), score=self.score, regions=count)

    def to_dict(self) -> dict[str, Any]:
        """What `diffjax changes --json` prints."""
        return {
            "score": self.score,
            "changed": self.changed,
            "flagged": self.changed,
            "method": self.method,
            "regions": self._region_values(),
            **self._matching_values(),
        }

    def described(self, text: str, words: Iterable[str], **more: Any) -> Caption:
        shared = {own.name: getattr(self, own.name) for own in fields(_Finding)}
        shared["change_probability"] = self.score
        return Caption(text, tuple(words), **shared | more)


@dataclass(frozen=True, repr=False)
class Caption(_Finding):
    """A model's sentence for one pair, with the changes that it describes."""

    text: str
    words: tuple[str, ...] = ()
    attention: AttentionMaps | None = None
    confidence: float | None = None  # 0 to 1; ranks captions, and is no probability
    change_probability: float | None = None
    alternatives: tuple[str, ...] = ()
    untrained: bool = False  # there is no run behind it
    wording: str = "model"  # or "measured": put together from the regions; or "endpoint"

    @property
    def score(self) -> float | None:
        return self.change_probability

    @property
    def headline(self) -> str:
        return self.text or "(empty caption)"

    @property
    def remarks(self) -> list[str]:
        remarks = super().remarks
        if self.confidence is not None:
            remarks.append(f"confidence {self.confidence:.2f}")
        if self.change_probability is not None:
            remarks.append(f"change probability {self.change_probability:.2f}")
        if self.tiles and self.tiles[1:]:
            remarks.append(f"the surest of {len(self.tiles):,} tiles")
        if self.untrained:
            remarks.append("without training")
        elif self.wording == "measured" and self.changed:
            remarks.append("a plain sentence, in place of the model's")
        if self.reversed:
            remarks.append("the reverse of the training changes")
        if self.unfamiliar:
            remarks.append("unlike the training images")
        return remarks

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        shown = ("confidence", "change_probability", "unfamiliar", "reversed")
        counts = {
            "regions": len(self.regions or ()) or None,
            "tiles": len(self.tiles or ()) or None,
            "untrained": self.untrained or None,
        }
        return _described("Caption", self.text, **{k: getattr(self, k) for k in shown}, **counts)

    def to_dict(self) -> dict[str, Any]:
        """What `diffjax caption --json` prints. The last few are there only if they apply."""
        values: dict[str, Any] = {
            "caption": self.text,
            "changed": self.changed,
            "confidence": self.confidence,
            "change_probability": self.change_probability,
            "unfamiliar": self.unfamiliar,
            "reversed": self.reversed,
            "alternatives": list(self.alternatives),
            "regions": self._region_values(),
            "wording": self.wording,
        }
        tiles = self.tiles and [{"box": list(x.box), **x.result.to_dict()} for x in self.tiles]
        rest = {"untrained": self.untrained, **self._matching_values(), "tiles": tiles}
        applies = {name: x for name, x in rest.items() if x or (name == "aligned" and x is False)}
        return values | applies


Result = Changes | Caption
Found = TypeVar("Found", bound=_Finding)


@dataclass(frozen=True)
class Tile(Generic[Found]):
    """A part of a large pair, examined by itself. All its boxes are in the whole pair's pixels."""

    box: Box
    result: Found

    @property
    def caption(self: Tile[Caption]) -> Caption:
        return self.result
