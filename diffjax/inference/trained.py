"""A run's backbone, change detector and decoder, as the pipeline's steps."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.detection.detector import ChangeDetector
from diffjax.detection.outliner import Outliner
from diffjax.detection.regions import joined_tiles, placed
from diffjax.devices import on_all_devices, usable_devices
from diffjax.errors import DataError
from diffjax.features.batches import pad_tokens
from diffjax.features.encoder import Batch, Encoder, Inputs, Place
from diffjax.features.extractor import Extractor
from diffjax.features.spec import FeatureSpec
from diffjax.images.pair import ImagePair
from diffjax.images.tiling import tile_like_training
from diffjax.inference.confidence import Confidence
from diffjax.inference.decoding.consensus import usual_no_change
from diffjax.inference.decoding.forecast import LEAST_SUPPORT, layout_of
from diffjax.inference.generation import CERTAIN, Predictor, predictor_of
from diffjax.inference.network import Network
from diffjax.models.comparing import ComparingConfig
from diffjax.models.config import PretrainedConfig
from diffjax.models.detector import CHANGED, UNCHANGED
from diffjax.records import AttentionMaps, Box, Caption, Changes, Region, Result, Tile, Weights
from diffjax.runs import names
from diffjax.runs.artifacts import Artifacts, split_params
from diffjax.settings import Settings
from diffjax.text.interface import Tokenizer
from diffjax.text.wording import plain_phrase, sentence_from
from diffjax.vocabulary import Vocabulary, caption_words

_WHOLE = 0.98  # the share of a map's tile that must hold data


@dataclass(frozen=True)
class TrainedModel:
    """A `pipeline.Model`. `encoder` may be replaced by one that has the features at hand."""

    settings: Settings
    artifacts: Artifacts
    backbone: Weights  # after any fine-tuning
    encoder: Encoder
    detector: ChangeDetector | None  # which a run lacks until its training has ended
    predictor: Predictor | None  # which a run of the detector alone lacks
    rate: Confidence
    no_change: str  # the training captions' usual words for it, if they have any
    outliner: Outliner | None = None  # which a run has if it was trained with masks
    attention: bool = False
    confidence: bool = True
    always_pads: bool = False  # so that a result does not depend on the pairs around it

    compares_pages = False

    @classmethod
    def of(
        cls,
        settings: Settings,
        artifacts: Artifacts,
        network: Network | None,
        params: Weights,
        detector: ChangeDetector | None,
        chooser: Weights,
        outliner: Outliner | None = None,
    ) -> "TrainedModel":
        """`params` are a checkpoint's."""
        (params, tuned), spec = split_params(params), settings.features
        backbone, reads_pixels = artifacts.backbone | tuned, spec.backbone.reads_pictures
        extractor = functools.cache(lambda: Extractor(spec, backbone))

        def features(images: Any) -> np.ndarray:
            return extractor().of_pixels(images) if reads_pixels else extractor()(images)

        encoder = Encoder(spec, features, settings.proposer, reads_pixels)
        predictor = predictor_of(network, params, artifacts, settings, chooser)
        no_change = artifacts.vocabulary.sentence(usual_no_change(artifacts.phrase_counts))
        rating = Confidence(artifacts, detector.tuning.wording_weight if detector else 1)
        parts = encoder, detector, predictor, rating, no_change, outliner
        return cls(settings, artifacts, backbone, *parts)

    @property
    def spec(self) -> FeatureSpec:
        return self.encoder.spec

    @property
    def vocabulary(self) -> Tokenizer:
        return self.artifacts.vocabulary

    @property
    def obeys_verdict(self) -> bool:
        """The papers' models do not: they describe the whole pair, as their authors' do."""
        if self.detector is None:
            return False
        return self.settings.model_config.obeys_verdict or self.detector.hears_model

    @property
    def pairs_at_once(self) -> int:
        """So many keep all devices busy."""
        return self.encoder.batch_size * len(usable_devices())

    def identity(self) -> str:
        options = self.settings.options()
        values = {k: v for k, v in self.settings.values().items() if not options[k].free}
        parts = (x.weights if x else {} for x in (self.predictor, self.detector, self.outliner))
        digests = map(weights_digest, (self.backbone, *parts))
        sizes = self.artifacts.ground_size, self.artifacts.pixel_size
        return repr((values, self.vocabulary.words, *sizes, *digests))

    def read(self, before: Any, after: Any) -> ImagePair:
        pair = self.spec.read_pair(before, after)
        if pair.ground and pair.ground.is_on_earth and pair.ground.is_mirrored:
            raise DataError(
                f"Of {pair.names}, the second is stored south-up, so a caption would mistake top "
                "and bottom. Turn it north-up with `gdalwarp IN.tif OUT.tif`."
            )
        return pair

    def warnings(self, images: list[Path]) -> list[str]:
        return self.spec.warnings(images)

    def tile_for(self, pair: ImagePair) -> tuple[int, int] | None:
        pixels = self.artifacts.pixel_size or (self.spec.image_width, self.spec.image_height)
        return tile_like_training(pair, self.artifacts.ground_size, pixels)

    def outlines(self, pair: ImagePair | Place) -> bool:
        return bool(self.detector and (self.outliner or pair.ground))

    def joined(self, pair: ImagePair | Place, tiles: Sequence[Tile[Caption]]) -> Caption:
        if not self.outlines(pair):
            return joined_tiles(tiles)
        from diffjax.detection.outlines import outlined_caption

        return outlined_caption(tiles, pair.box, pair.to_before, pair.ground)

    def encode(self, pairs: Iterable[ImagePair]) -> Iterator[Batch]:
        return self.encoder(pairs, self.always_pads)

    def map(self, work: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
        return on_all_devices(work, batches)

    def detect(self, batch: Batch) -> list[Changes]:
        """Pair by pair, so that its batch cannot change the rounding."""
        if (detector := self.detector) is None:
            return [Changes()] * len(batch.places)
        found = []
        for row, place in enumerate(batch.places):
            pair = batch.inputs.rows([row])
            opinion = (
                self.predictor.opinion(pair) if self.predictor and detector.hears_model else None
            )
            changes = detector(pair.before[0], pair.after[0], opinion)
            if self.outlines(place) and (changes.changed or place.is_tile):
                evidence = self._evidence(pair, changes.regions or (), place)
                changes = replace(changes, evidence=evidence)
            if place.ground and place.valid is not None and place.valid.mean() < _WHOLE:
                changes = replace(changes, unfamiliar=None)  # as any gap would be
            regions = placed(changes.regions or (), place.box, place.to_before, place.valid)
            found.append(replace(changes, regions=regions))
        return found

    def _evidence(self, pair: Inputs, regions: Sequence[Region], place: Place) -> str:
        from diffjax.detection.evidence import cells_of, enlarged, packed

        if self.outliner:
            return packed(
                self.outliner.evidence(pair.before[0], pair.after[0], regions), place.valid
            )
        return packed(enlarged(cells_of(regions, self.spec.grid)), place.valid) if regions else ""

    def describe(self, batch: Batch, changes: list[Changes]) -> list[Caption]:
        # Most tiles of a large pair are unchanged, and decoding is slow.
        may_skip = self.obeys_verdict or (self.detector and self.no_change)
        changes = [
            _with_phrases(own, place.box) for own, place in zip(changes, batch.places, strict=True)
        ]
        rows = [
            row
            for row, (own, place) in enumerate(zip(changes, batch.places, strict=True))
            if (own.changed or not (place.is_tile and may_skip)) and not self._doubts(own)
        ]
        captions = dict(zip(rows, self._decoded(batch, rows, changes), strict=False))
        written = [captions.get(row) or self._plain(own) for row, own in enumerate(changes)]
        written = self._with_attention(batch, written) if self.attention else written
        return list(map(self._outlined, written, batch.places))

    def _outlined(self, caption: Caption, place: Place) -> Caption:
        """After the sentence is written, which is thus the same with and without masks."""
        if place.is_tile or not caption.evidence:
            return caption
        regions = self.joined(place, [Tile(place.box, caption)]).regions
        return replace(caption, regions=regions, evidence="")

    def describe_each(self, pair: ImagePair, most: int) -> list[Caption]:
        """A sentence for each of the pair's proposals."""
        (batch,) = self.encoder([pair.loaded()])
        (changes,), proposals = self.detect(batch), batch.inputs.proposals[0]
        count = max(1, min(most, int(proposals.any(-1).sum())))
        inputs = batch.inputs.rows([0], count)._replace(proposal_rank=np.arange(count))
        each = [replace(changes, regions=None, evidence="")] * count
        captions = self.describe(Batch(inputs, batch.places * count), each)
        return list({caption.text: caption for caption in reversed(captions)}.values())[::-1]

    def denies_change(self, caption: Caption) -> bool:
        reader = self.artifacts.phrase_counts.reader
        return reader.denies_change(" ".join(caption.words) or caption.text)

    def _doubts(self, changes: Changes) -> bool:
        """Whether the decoder has learned nothing that suits the pair, and would still speak."""
        model = self.settings.model_config
        is_lost = changes.unfamiliar and not isinstance(model, PretrainedConfig)
        return isinstance(model, ComparingConfig) and bool(
            is_lost or (changes.changed and changes.reversed)
        )

    def _plain(self, changes: Changes) -> Caption:
        """The verdict in words, with what was measured."""
        is_doubted = self._doubts(changes)
        text = UNCHANGED if is_doubted else self.no_change or UNCHANGED
        if changes.changed:
            phrases = [region.phrase for region in changes.regions or ()]
            text = sentence_from(phrases) if phrases and self.predictor else CHANGED
        certainty = 1.0 if changes.score is None else round(abs(2 * changes.score - 1), 4)
        confidence = 0.0 if changes.unfamiliar or changes.reversed else certainty
        return changes.described(
            text, caption_words(text), confidence=confidence, wording="measured"
        )

    def _decoded(
        self, batch: Batch, rows: list[int], changes: list[Changes]
    ) -> Iterator[Caption | None]:
        """None where the sentence contradicts the changes, or a verdict that it should obey."""
        if not (rows and (predictor := self.predictor)):
            return
        inputs = self.told(batch, changes).rows(rows, len(batch.inputs.before))
        tokens, samples, chances, support = predictor.predict(inputs, len(rows), self.confidence)
        for i, row in enumerate(rows):
            written = tokens[i].tolist()
            words = self.vocabulary.decode(written)
            caption = changes[row].described(self.vocabulary.text_of(written), words)
            is_at_odds = caption.changed and support is not None and support[i] < LEAST_SUPPORT
            contradicts = not words or self.denies_change(caption) == caption.changed
            if is_at_odds or (self.obeys_verdict and contradicts):
                yield None
                continue
            if self.detector is None:
                caption = replace(caption, changed=not self.denies_change(caption))
            if self.confidence:
                drawn, own = (None if x is None else x[i] for x in (samples, chances))
                likely = predictor.likelihood(inputs, tokens, i) if support is None else support[i]
                caption = self.rate(caption, drawn, own, likely and float(likely))
            yield caption

    def told(self, batch: Batch, found: Sequence[Result]) -> Inputs:
        """With what was detected: the verdict, and for choosing a caption the layout."""
        inputs, rows = batch.inputs, np.arange(len(batch.inputs.before)).clip(max=len(found) - 1)
        if self.settings.decoding in names.CHOOSERS:
            layouts = [
                layout_of(x.regions or (), at.box)
                for x, at in zip(found, batch.places, strict=True)
            ]
            inputs = inputs._replace(layout=np.stack(layouts)[rows])
        bias = np.array([CERTAIN if each.changed else -CERTAIN for each in found], np.float32)
        return inputs._replace(change_bias=bias[rows]) if self.obeys_verdict else inputs

    def _with_attention(self, batch: Batch, captions: list[Caption]) -> list[Caption]:
        inputs = self.told(batch, captions)
        predictor, vocabulary, grid = self.predictor, self.vocabulary, self.spec.grid
        if not (predictor and predictor.has_maps and isinstance(vocabulary, Vocabulary)):
            return captions
        padded = captions + captions[-1:] * (len(inputs.before) - len(captions))
        length = self.settings.max_length
        tokens = pad_tokens([vocabulary.encode(x.words)[1:] for x in padded], length)
        maps = predictor.maps(inputs, tokens)

        def maps_of(row: int) -> AttentionMaps:
            words = maps[0][row, : len(captions[row].words)].reshape(-1, 2, *grid).copy()
            heads, matching = (None if x is None else x[row].copy() for x in maps[1:])
            return AttentionMaps(
                words, None if heads is None else heads.reshape(-1, *grid), matching
            )

        return [replace(caption, attention=maps_of(row)) for row, caption in enumerate(captions)]


def _with_phrases(changes: Changes, frame: Box) -> Changes:
    """On unfamiliar images, the detector's word on what happened is worth little."""
    if not changes.regions:
        return changes
    told = (replace(x, kind="altered") if changes.unfamiliar else x for x in changes.regions)
    phrases = (plain_phrase(region, frame) for region in told)
    regions = (replace(x, phrase=text) for x, text in zip(changes.regions, phrases, strict=True))
    return replace(changes, regions=tuple(regions))
