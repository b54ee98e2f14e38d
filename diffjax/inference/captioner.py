"""A trained model with its backbone: images in, captions out."""

import collections
import functools
import itertools
import logging
import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.datasets.python_inputs import image_pairs
from diffjax.detection.detector import ChangeDetector
from diffjax.detection.regions import placed
from diffjax.devices import on_all_devices
from diffjax.errors import SettingsError
from diffjax.features.extractor import Extractor
from diffjax.features.pair_batches import Features, Inputs, feature_batches, proposals_of
from diffjax.features.scenes import Framing, Scene, View, two_images
from diffjax.features.tiling import Tiling
from diffjax.inference.confidence import Confidence
from diffjax.inference.generation import Predictor
from diffjax.inference.tiles import caption_of_tiles, if_unchanged, no_change_caption
from diffjax.records import AttentionMaps, Caption, Weights
from diffjax.runs.artifacts import Artifacts
from diffjax.settings import Settings

logger = logging.getLogger(__name__)


class Captioner:
    """`diffjax.load` makes one. `tuned` are the backbone's weights that training has changed."""

    is_trained = True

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
        self.has_attention = predictor.has_maps
        self._reader, self._confidence = artifacts.phrase_counts.reader, Confidence(artifacts)
        self._no_change = no_change_caption(artifacts.phrase_counts, artifacts.vocabulary)
        self._ground_size = artifacts.ground_size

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
        return replace(self.settings.framing(align, tile), ground_size=self._ground_size)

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
        pixels are described one by one, as a map larger than those of training is without it.
        """
        captions = self.caption_many([(before, after)], attention=attention, align=align, tile=tile)
        return next(captions).with_images(before, after, self.settings.features.levels)

    def caption_many(
        self,
        pairs: Any,
        *,
        attention: bool = False,
        align: bool | None = None,
        tile: int = 0,
        features: Features | None = None,
    ) -> Iterator[Caption]:
        """Of (before, after) pairs, or what `train` takes. `features` replaces the backbone."""
        framing, pairs = self.framing(align, tile), image_pairs(pairs)
        if not features:
            return self.caption_scenes(map(framing.scene, pairs), attention=attention)
        if align or tile:
            raise SettingsError("`align` and `tile` work on pixels, so not with `features`.")
        if framing.align:
            logger.warning("This run aligns its pairs, but not with `features`; give align=False.")
        scenes = (framing.stored_scene(*two_images(pair)) for pair in pairs)
        return self.caption_scenes(scenes, features, attention=attention)

    def caption_scenes(
        self,
        scenes: Iterable[Scene | Tiling],
        features: Features | None = None,
        *,
        attention: bool = False,
        confidence: bool = True,
        always_full: bool = False,
    ) -> Iterator[Caption]:
        """The one path of every caption: in validation, scoring, jobs and single calls."""
        asked = {"attention": attention, "confidence": confidence, "always_full": always_full}

        def captions(alike: Iterable[Any], are_tiles: bool = True) -> Iterator[Caption]:
            return self._captions(alike, features, are_tiles=are_tiles, **asked)

        def of_tiling(tiling: Any) -> Caption:
            scene = self.framing().tile_scene
            tiles = tiling.examined(lambda windows: captions(map(scene, windows)))
            return caption_of_tiles(tiles, self.denies_change, tiling.canvas.aligned)

        kinds = itertools.groupby(scenes, lambda x: x.is_tile if isinstance(x, Scene) else None)
        for are_tiles, alike in kinds:
            yield from (map(of_tiling, alike) if are_tiles is None else captions(alike, are_tiles))

    def _captions(
        self,
        scenes: Iterable[Any],
        features: Features | None,
        *,
        are_tiles: bool,
        attention: bool,
        confidence: bool,
        always_full: bool,
    ) -> Iterator[Caption]:
        # Batches run across scenes, so the backbone reads ahead of the captions.
        waiting: collections.deque[Scene] = collections.deque()

        def views() -> Iterator[View]:
            for scene in scenes:
                waiting.append(scene)
                yield scene.view

        describe = self._screened if are_tiles else self._described
        features = features or self.extractor.of_pixels
        batches = feature_batches(views(), features, self.settings.features, always_full)
        described = on_all_devices(lambda x: describe(*x, attention, confidence), batches)
        for caption in itertools.chain.from_iterable(described):
            yield _in_pixels(caption, waiting.popleft())

    def caption_each(
        self, before: Any, after: Any, most: int, *, align: bool | None = None
    ) -> list[Caption]:
        """A sentence for each of several changes, the likeliest first, and none twice."""
        if not self.settings.model_config.makes_proposals:
            raise SettingsError(
                f"--model={self.settings.model} writes one sentence a pair; ddla writes several."
            )
        framing = self.framing(align)
        view = framing.whole_scene(framing.canvas(before, after)).view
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
        tokens, samples, chances = self._predictor.predict(inputs, count, confidence)
        maps = self._predictor.maps(inputs, tokens) if attention and self.has_attention else None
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

    def _screened(self, count: int, inputs: Inputs, *asked: bool) -> list[Caption]:
        """`_described` for tiles, of which those that the detector finds unchanged are many."""

        def caption(row: int) -> Caption:
            if self._detector and self._no_change:
                found = self._detector(inputs.before[row], inputs.after[row])
                if unchanged := if_unchanged(found, self._no_change):
                    return unchanged
            # Alone, so that a resumed scene rounds as an unbroken one does.
            alone = jax.tree.map(operator.itemgetter(slice(row, row + 1)), inputs)
            return self._described(1, alone, *asked)[0]

        return list(map(caption, range(count)))

    def _maps_of(self, maps: tuple[np.ndarray, Any, Any], pair: int, length: int) -> AttentionMaps:
        words, heads, matching = maps
        grid = self.settings.features.grid
        return AttentionMaps(
            words[pair, :length].reshape(length, 2, *grid).copy(),
            None if heads is None else heads[pair].reshape(-1, *grid).copy(),
            None if matching is None else matching[pair].copy(),
        )


def _in_pixels(caption: Caption, scene: Scene) -> Caption:
    regions = caption.regions and placed(caption.regions, scene.box, scene.measured)
    return replace(caption, regions=regions, aligned=scene.aligned)
