"""The images of a data set and all that is made from them, each made once."""

import functools
import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffjax.backbones.weights import weights_digest
from diffjax.devices import on_all_devices
from diffjax.features.cache import CachedFeatures, FeatureCache
from diffjax.features.encoder import Encoder, Features
from diffjax.features.extractor import Extractor, load_pixels, verified
from diffjax.features.proposals import Proposer
from diffjax.features.spec import FeatureSpec
from diffjax.files.problems import some
from diffjax.images import image_key
from diffjax.images.capacity import is_heavy
from diffjax.images.layers import StoredPicture
from diffjax.images.pair import ImagePair
from diffjax.images.registration import CANNOT_ALIGN, matched_before
from diffjax.locations import cache_root
from diffjax.records import ImageRef, Pair, Weights, images_of
from diffjax.threads import cores, in_order

logger = logging.getLogger(__name__)

Images = tuple[ImageRef, ImageRef]


class FeatureStore:
    def __init__(
        self,
        spec: FeatureSpec,
        proposer: Proposer | None = None,
        align: bool = False,
        cache_dir: Path | str | None = None,
    ):
        self._spec, self._proposer, self._align = spec, proposer, align
        self._root = cache_root(cache_dir)
        self.key: Callable[[ImageRef], str] = functools.cache(image_key)
        self._size_of = functools.cache(spec.size_of)
        self._proposals: dict[Images, np.ndarray] = {}
        self._matched: dict[Images, tuple[ImageRef, bool | None]] = {}
        self.warnings: list[str] = []

    def fingerprint(self, pairs: Iterable[Pair]) -> str:
        """Changes with the pixels and the captions, and not with where the files lie."""
        digest = hashlib.sha256()
        for pair in pairs:
            content = [self.key(pair.before), self.key(pair.after), pair.captions]
            digest.update(json.dumps(content).encode())
        return digest.hexdigest()

    def matched(self, pairs: Sequence[Pair]) -> list[Pair]:
        """With each before image as reading and matching leave it. All else here takes these."""
        if not self._spec.backbone.reads_pictures:
            return list(pairs)

        def match(images: Images) -> tuple[ImageRef, bool | None]:
            return matched_before(*images, self._spec.levels, self._align, self._root / "motions")

        new = {(p.before, p.after): p.id for p in pairs if (p.before, p.after) not in self._matched}
        found = in_order(match, new, cores(), is_heavy)
        bar = tqdm(found, "aligning", len(new), disable=None, delay=1)
        self._matched.update(zip(new, bar, strict=True))
        if failed := [name for images, name in new.items() if self._matched[images][1] is False]:
            self.warnings.append(
                f"{len(failed):,} of {len(new):,} pairs could not be aligned ({some(failed, 3)}): "
                f"{CANNOT_ALIGN}."
            )
            logger.warning("%s", self.warnings[-1])
        return [replace(pair, before=self._matched[pair.before, pair.after][0]) for pair in pairs]

    def image_pairs(self, pairs: Iterable[Pair]) -> Iterator[ImagePair]:
        """For the pipeline, together with an `encoder`."""
        for sources in ((pair.before, pair.after) for pair in pairs):
            before, after = (StoredPicture(x, self._spec.picture, self._size_of) for x in sources)
            yield ImagePair((before, after), sources)

    def encoder(self, pairs: Sequence[Pair], features: Features) -> Encoder:
        """For these pairs, with their proposals at hand."""
        if self.proposals(pairs) is None:
            return Encoder(self._spec, features)
        return Encoder(self._spec, features, lambda *images: self._proposals[images])

    def proposals(self, pairs: Iterable[Pair]) -> list[np.ndarray] | None:
        """None for a model that makes none."""
        if self._proposer is None:
            return None
        images = [(pair.before, pair.after) for pair in pairs]
        if new := [both for both in dict.fromkeys(images) if both not in self._proposals]:
            self._proposals |= zip(new, self._new_proposals(self._proposer, new), strict=True)
        return [self._proposals[both] for both in images]

    def _new_proposals(self, proposer: Proposer, pairs: Sequence[Images]) -> list[np.ndarray]:
        def propose(images: Images) -> np.ndarray:
            return proposer(*(verified(image, self.key(image)) for image in images))

        if not proposer.model.proposal_recipe():
            return list(on_all_devices(propose, pairs))
        cached = FeatureCache(self._root, proposer, "").features(
            pairs,
            lambda missing, _: np.stack(list(on_all_devices(propose, missing))),
            lambda images: hashlib.sha256("".join(map(self.key, images)).encode()).hexdigest(),
        )
        return [cached.table[row] for row in cached.rows(pairs)]

    def features(self, pairs: Iterable[Pair], backbone: Weights) -> CachedFeatures:
        cache = FeatureCache(self._root, self._spec, weights_digest(backbone))
        # Most calls find all features cached, and need not prepare the backbone.
        extractor = functools.cache(lambda: Extractor(self._spec, backbone))
        return cache.features(images_of(pairs), lambda *missing: extractor()(*missing), self.key)

    def folder(self, backbone: Weights) -> Path:
        """Of the features, where whatever is made from them can be kept too."""
        return FeatureCache(self._root, self._spec, weights_digest(backbone)).folder

    def pixels(self, pairs: Sequence[Pair]) -> CachedFeatures:
        cache = FeatureCache(self._root, self._spec, "", self._spec.read(pairs[0].before))
        return cache.features(
            images_of(pairs), functools.partial(load_pixels, self._spec), self.key
        )
