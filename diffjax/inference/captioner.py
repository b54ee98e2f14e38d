"""A trained model with its backbone: images in, captions out."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.detection.detector import ChangeDetector
from diffjax.detection.regions import best_first, placed
from diffjax.devices import on_all_devices
from diffjax.errors import SettingsError
from diffjax.features.extractor import Extractor
from diffjax.features.pair_batches import Features, Inputs, feature_batches, proposals_of
from diffjax.features.scenes import Framing, Scene, View
from diffjax.inference.confidence import Confidence
from diffjax.inference.generation import Predictor
from diffjax.records import AttentionMaps, Box, Caption, Tile, Weights
from diffjax.runs.artifacts import Artifacts
from diffjax.settings import Settings


class Captioner:
    """`diffjax.load` makes one. `tuned` are the backbone's weights that training has changed."""

    def __init__(
        self,
        settings: Settings,
        artifacts: Artifacts,
        predictor: Predictor,
        tuned: Weights,
        detector: ChangeDetector | None = None,
    ):
        self.settings = settings
        self.vocabulary = artifacts.vocabulary
        self.is_fine_tuned = bool(tuned)
        self.backbone = artifacts.backbone | tuned
        self._predictor, self._detector = predictor, detector
        self._reader, self._confidence = artifacts.phrasing.reader, Confidence(artifacts)

    @functools.cached_property
    def extractor(self) -> Extractor:
        return Extractor(self.settings.features, self.backbone)

    def identity(self) -> str:
        """Changes with anything that could change a caption."""
        options = self.settings.options()
        detector = self._detector.weights if self._detector else {}
        values = {k: v for k, v in self.settings.values().items() if not options[k].free}
        weights = map(weights_digest, (self.backbone, self._predictor.weights, detector))
        return repr((values, self.vocabulary.words, *weights))

    def framing(self, align: bool | None = None, tile: int = 0) -> Framing:
        return self.settings.framing(align, tile)

    def caption(
        self,
        before: Any,
        after: Any,
        *,
        attention: bool = False,
        align: bool | None = None,
        tile: int = 0,
    ) -> Caption:
        """Describes the change between two paths, PIL images, arrays or files' bytes.

        `align` registers them first; by default, as in training. With `tile`, squares of so many
        pixels are described one by one.
        """
        return next(
            self.caption_many([(before, after)], attention=attention, align=align, tile=tile)
        )

    def caption_many(
        self,
        pairs: Iterable[tuple[Any, Any]],
        *,
        attention: bool = False,
        align: bool | None = None,
        tile: int = 0,
        features: Features | None = None,
    ) -> Iterator[Caption]:
        """Captions (before, after) pairs in batches. `features` replaces the backbone."""
        framing = self.framing(align, 0 if features else tile)
        scenes = (framing.stored_scene(*x) if features else framing.scene(x) for x in pairs)
        return self.caption_scenes(scenes, features, attention=attention, tiled=bool(framing.tile))

    def caption_scenes(
        self,
        scenes: Iterable[Scene],
        features: Features | None = None,
        *,
        attention: bool = False,
        confidence: bool = True,
        tiled: bool = False,
        always_full: bool = False,
    ) -> Iterator[Caption]:
        """The one path of every caption: in validation, scoring, jobs and single calls."""
        # Batches run across scenes, so the backbone reads ahead of the captions.
        waiting: collections.deque[tuple[list[Box], bool | None]] = collections.deque()

        def views() -> Iterator[View]:
            for scene in scenes:
                waiting.append((scene.boxes, scene.aligned))
                yield from scene.views

        features = features or self.extractor.of_pixels
        batches = feature_batches(views(), features, self.settings.features, always_full)
        described = on_all_devices(lambda x: self._described(*x, attention, confidence), batches)
        captions = itertools.chain.from_iterable(described)
        for first in captions:
            boxes, aligned = waiting.popleft()
            own = [first, *itertools.islice(captions, len(boxes) - 1)]
            tiles = [Tile(box, _in_pixels(c, box)) for box, c in zip(boxes, own, strict=True)]
            yield replace(self._of_scene(tiles) if tiled else tiles[0].caption, aligned=aligned)

    def caption_each(
        self, before: Any, after: Any, most: int, *, align: bool | None = None
    ) -> list[Caption]:
        """A sentence for each of several changes, the likeliest first, and none twice."""
        if not self.settings.model_config.makes_proposals:
            raise SettingsError(
                f"--model={self.settings.model} writes one sentence a pair; ddla writes several."
            )
        (view,) = self.framing(align).scene((before, after)).views
        found = 0 if view.proposals is None else int(view.proposals.any(-1).sum())
        count = max(1, min(most, found))
        grids = self.extractor.of_pixels(view[:2])[:, None].repeat(count, 1)
        inputs = Inputs(grids[0], grids[1], proposals_of([view] * count), np.arange(count))
        captions: dict[str, Caption] = {}
        for caption in self._described(count, inputs):
            captions.setdefault(caption.text, replace(caption, regions=None))
        return list(captions.values())

    def denies_change(self, caption: Caption) -> bool:
        return self._reader.denies_change(" ".join(caption.words) or caption.text)

    def _described(
        self, count: int, inputs: Inputs, attention: bool = False, confidence: bool = True
    ) -> list[Caption]:
        """The first `count` pairs of a batch. The regions are in shares of the image."""
        grids, bias = (inputs.before[:count], inputs.after[:count]), np.zeros(len(inputs.before))
        found = list(map(self._detector, *grids)) if self._detector else []
        bias[: len(found)] = [each.change_bias for each in found]
        inputs = inputs._replace(change_bias=bias.astype(np.float32))
        tokens, samples = self._predictor.predict(inputs, count, confidence)
        chances = self._predictor.word_chances(inputs) if confidence else None
        maps = self._predictor.maps(inputs, tokens) if attention else None
        captions = []
        for i in range(count):
            words = tuple(self.vocabulary.decode(tokens[i].tolist()))
            caption = Caption(self.vocabulary.text_of(tokens[i].tolist()), words)
            if found:
                told = {k: v for k, v in found[i]._asdict().items() if k != "change_bias"}
                caption = replace(caption, **told)
            if confidence:
                drawn, own = (None if x is None else x[i] for x in (samples, chances))
                likelihood = self._predictor.likelihood(inputs, tokens, i)
                caption = self._confidence(caption, drawn, own, likelihood)
            if maps is not None:
                caption = replace(caption, attention=self._maps_of(maps, i, len(words)))
            captions.append(caption)
        return captions

    def _of_scene(self, tiles: Sequence[Tile]) -> Caption:
        """The caption of the surest change, with what all tiles found."""
        captions = [tile.caption for tile in tiles]

        def urgency(caption: Caption) -> tuple[bool, float]:
            if self.denies_change(caption):
                return False, caption.change_probability or 0
            return True, caption.confidence or 0

        chief = replace(max(captions, key=urgency), attention=None, tiles=tuple(tiles))
        if self._detector is None:
            return chief
        known = [c.change_probability for c in captions if c.change_probability is not None]
        return replace(
            chief,
            change_probability=max(known, default=None),
            unfamiliar=2 * sum(bool(c.unfamiliar) for c in captions) > len(captions),
            regions=best_first(region for c in captions for region in c.regions or ()),
        )

    def _maps_of(self, maps: tuple[np.ndarray, Any, Any], pair: int, length: int) -> AttentionMaps:
        words, heads, matching = maps
        grid = self.settings.features.grid
        return AttentionMaps(
            words[pair, :length].reshape(length, 2, *grid).copy(),
            None if heads is None else heads[pair].reshape(-1, *grid).copy(),
            None if matching is None else matching[pair].copy(),
        )


def _in_pixels(caption: Caption, box: Box) -> Caption:
    return replace(caption, regions=placed(caption.regions, box)) if caption.regions else caption
