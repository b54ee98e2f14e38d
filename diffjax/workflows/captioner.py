"""A trained model with its backbone: images in, captions out."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.decoding.consensus import support
from diffjax.devices import on_all_devices
from diffjax.errors import SettingsError
from diffjax.features.extractor import Extractor
from diffjax.features.pair_batches import Features, ImagePair, feature_batches
from diffjax.features.scenes import Framing, Scene
from diffjax.finding.finder import Finder
from diffjax.finding.regions import best_first, placed
from diffjax.metrics.clevr_parser import says_no_change
from diffjax.records import AttentionMaps, Box, Caption, Tile, Weights
from diffjax.settings import Settings
from diffjax.workflows.network import Given
from diffjax.workflows.predictors import Inputs, Predictor
from diffjax.workflows.proposing import proposals_for
from diffjax.workflows.restoring import Fixtures

_ALTERNATIVES = 3
# On photographs, doubt about the change foretells a poor caption better than doubt about words.
_WEIGHT_OF_WORDING = 0.25


class Captioner:
    """`diffjax.load` makes one. `tuned` are the backbone's weights that training has changed."""

    def __init__(
        self,
        settings: Settings,
        fixtures: Fixtures,
        predictor: Predictor,
        tuned: Weights,
        finder: Finder | None = None,
    ):
        self.settings = settings
        self.vocabulary = fixtures.vocabulary
        self.is_fine_tuned = bool(tuned)
        self.backbone = fixtures.backbone | tuned
        self._predictor, self._finder = predictor, finder
        self._unchanged = frozenset(fixtures.phrasing.unchanged)

    @functools.cached_property
    def extractor(self) -> Extractor:
        return Extractor(self.settings.features, self.backbone)

    def identity(self) -> str:
        """Changes with anything that could change a caption."""
        options, finder = self.settings.options(), self._finder.weights if self._finder else {}
        values = {k: v for k, v in self.settings.values().items() if not options[k].free}
        weights = map(weights_digest, (self.backbone, self._predictor.weights, finder))
        return repr((values, self.vocabulary.words, *weights))

    def framing(self, align: bool | None = None, tile: int = 0) -> Framing:
        return Framing(
            self.settings.features, self.settings.align if align is None else align, tile
        )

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
        pairs: Iterable[ImagePair],
        *,
        attention: bool = False,
        align: bool | None = None,
        tile: int = 0,
        features: Features | None = None,
    ) -> Iterator[Caption]:
        """Captions (before, after) pairs in batches. `features` replaces the backbone."""
        if features is None:
            scenes = map(self.framing(align, tile).scene, pairs)
            return self.caption_scenes(scenes, attention=attention, tiled=bool(tile))
        pairs, again = itertools.tee(pairs)
        size_of = self.settings.features.size_of
        return (
            _in_pixels(caption, (0, 0, *size_of(after))) if caption.regions else caption
            for caption, (_, after) in zip(
                self._captions(pairs, features, attention), again, strict=True
            )
        )

    def caption_scenes(
        self,
        scenes: Iterable[Scene],
        *,
        attention: bool = False,
        tiled: bool = False,
        always_full: bool = False,
    ) -> Iterator[Caption]:
        # Batches run across scenes, so the backbone reads ahead of the captions.
        waiting: collections.deque[tuple[list[Box], bool | None]] = collections.deque()

        def views() -> Iterator[ImagePair]:
            for scene in scenes:
                waiting.append((scene.boxes, scene.aligned))
                yield from scene.views

        captions = self._captions(views(), None, attention, always_full)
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
        views = list(self.framing(align).scene((before, after)).views)
        given = proposals_for(self.settings, views, np.asarray)
        count = max(1, min(most, int(given.get("proposals", np.zeros(1)).any(-1).sum())))
        given["proposal_rank"] = np.arange(count)
        before, after = self.extractor.of_pixels(views[0])[:, None].repeat(count, 1)
        captions: dict[str, Caption] = {}
        for caption in self._described(count, before, after, given):
            captions.setdefault(caption.text, replace(caption, regions=None))
        return list(captions.values())

    def denies_change(self, caption: Caption) -> bool:
        return " ".join(caption.words) in self._unchanged or says_no_change(caption.text)

    def _captions(
        self,
        pairs: Iterable[ImagePair],
        features: Features | None,
        attention: bool,
        always_full: bool = False,
    ) -> Iterator[Caption]:
        """Without `features`, pairs are pixels. The regions are in shares of the image."""
        read, extract = (None, features) if features else (np.asarray, self.extractor.of_pixels)
        pairs, again = itertools.tee(pairs)
        batches = (
            (list(itertools.islice(again, count)), *grids)
            for count, *grids in feature_batches(
                pairs, extract, self.settings.features, always_full
            )
        )

        def describe(batch: tuple[Any, ...]) -> list[Caption]:
            own, before, after = batch
            given = proposals_for(self.settings, own, read)
            return self._described(len(own), before, after, given, attention)

        return itertools.chain.from_iterable(on_all_devices(describe, batches))

    def _described(
        self,
        count: int,
        before: np.ndarray,
        after: np.ndarray,
        given: Given,
        attention: bool = False,
    ) -> list[Caption]:
        """The first `count` pairs of a batch of features."""
        found = list(map(self._finder, before[:count], after[:count])) if self._finder else []
        if found:
            given = given | {"change_bias": np.array([f.change_bias for f in found], np.float32)}
        inputs = Inputs.of(before, after, **given)
        tokens, samples = self._predictor.predict(inputs)
        maps = self._predictor.maps(inputs, tokens) if attention else None
        captions = []
        for i in range(count):
            words = tuple(self.vocabulary.decode(tokens[i].tolist()))
            caption = Caption(self.vocabulary.sentence(words), words)
            if found:
                probability, unfamiliar, regions, _ = found[i]
                caption = replace(
                    caption, change_probability=probability, unfamiliar=unfamiliar, regions=regions
                )
            if samples is not None:
                caption = self._reviewed(caption, samples[i].tolist())
            if maps is not None:
                caption = replace(caption, attention=self._maps_of(maps, i, len(words)))
            captions.append(caption)
        return captions

    def _reviewed(self, caption: Caption, samples: list[list[int]]) -> Caption:
        confidence, others = support(caption.words, list(map(self.vocabulary.decode, samples)))
        if (changed := caption.change_probability) is not None:
            # All wordings of "no change" are equally true, so doubt between them does not count.
            sign, wording = (-1, 1) if self.denies_change(caption) else (1, confidence)
            confidence = max(0.0, sign * (2 * changed - 1)) * wording**_WEIGHT_OF_WORDING
        alternatives = tuple(map(self.vocabulary.sentence, others[:_ALTERNATIVES]))
        return replace(caption, confidence=round(confidence, 4), alternatives=alternatives)

    def _of_scene(self, tiles: Sequence[Tile]) -> Caption:
        """The caption of the surest change, with what all tiles found."""
        captions = [tile.caption for tile in tiles]

        def urgency(caption: Caption) -> tuple[bool, float]:
            if self.denies_change(caption):
                return False, caption.change_probability or 0
            return True, caption.confidence or 0

        chief = replace(max(captions, key=urgency), attention=None, tiles=tuple(tiles))
        if self._finder is None:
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
