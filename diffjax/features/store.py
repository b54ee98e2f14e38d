"""The images of a data set and all that is made from them, each made once."""

import functools
import hashlib
import json
import logging
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from diffjax.backbones.weights import weights_digest
from diffjax.devices import on_all_devices
from diffjax.features.cache import CachedFeatures, FeatureCache
from diffjax.features.extractor import Extractor, load_pixels, verified
from diffjax.features.proposals import Proposer
from diffjax.features.scenes import Framing, Scene, View
from diffjax.files.problems import some
from diffjax.images import image_key
from diffjax.images.registration import CANNOT_ALIGN
from diffjax.locations import cache_root
from diffjax.records import ImageRef, Pair, Weights, images_of
from diffjax.threads import cores, in_order

logger = logging.getLogger(__name__)

_MOST_THREADS = 8  # each holds two whole photographs
_ROWS_OF_A_FILE = 4096

Images = tuple[ImageRef, ImageRef]


class FeatureStore:
    def __init__(self, framing: Framing, cache_dir: Path | str | None = None):
        self._framing, self._spec, self._root = framing, framing.spec, cache_root(cache_dir)
        self.key: Callable[[ImageRef], str] = functools.cache(image_key)
        self._scenes: dict[Images, Scene] = {}
        self._spare_rows: list[np.ndarray] = []
        self._lock = threading.Lock()
        self._moved: dict[Images, tuple[ImageRef, bool | None]] = {}
        self.warnings: list[str] = []

    def fingerprint(self, pairs: Iterable[Pair]) -> str:
        """Changes with the pixels and the captions, and not with where the files lie."""
        digest = hashlib.sha256()
        for pair in pairs:
            content = [self.key(pair.before), self.key(pair.after), pair.captions]
            digest.update(json.dumps(content).encode())
        return digest.hexdigest()

    def aligned(self, pairs: Sequence[Pair]) -> list[Pair]:
        """With each before image moved onto its after image: by --align, or as a map."""
        if not self._spec.backbone.reads_pictures:
            return list(pairs)
        new = {(p.before, p.after): p.id for p in pairs if (p.before, p.after) not in self._moved}
        moved = in_order(lambda x: self._framing.registered(*x), new, min(_MOST_THREADS, cores()))
        bar = tqdm(moved, "aligning", len(new), disable=None, delay=1)
        self._moved.update(zip(new, bar, strict=True))
        if failed := [name for images, name in new.items() if self._moved[images][1] is False]:
            self.warnings.append(
                f"{len(failed):,} of {len(new):,} pairs could not be aligned ({some(failed, 3)}): "
                f"{CANNOT_ALIGN}."
            )
            logger.warning("%s", self.warnings[-1])
        return [replace(pair, before=self._moved[pair.before, pair.after][0]) for pair in pairs]

    def scenes(self, pairs: Iterable[Pair]) -> list[Scene]:
        images, proposer = [(pair.before, pair.after) for pair in pairs], self._framing.propose
        new = [both for both in dict.fromkeys(images) if both not in self._scenes]
        if new and isinstance(proposer, Proposer) and proposer.model.proposal_recipe():
            self._scenes |= self._cached_scenes(proposer, new)
        else:
            self._scenes |= {both: self._new_scene(*both) for both in new}
        return [self._scenes[both] for both in images]

    def _cached_scenes(self, proposer: Proposer, pairs: Sequence[Images]) -> dict[Images, Scene]:
        def propose(images: Images) -> np.ndarray:
            return proposer(*(verified(image, self.key(image)) for image in images))

        cached = FeatureCache(self._root, proposer, "").features(
            pairs,
            lambda missing, _: np.stack(list(on_all_devices(propose, missing))),
            lambda images: hashlib.sha256("".join(map(self.key, images)).encode()).hexdigest(),
        )
        return {
            images: Scene((0, 0, *self._spec.size_of(images[1])), View(*images, cached.table[row]))
            for images, row in zip(pairs, cached.rows(pairs), strict=True)
        }

    def _new_scene(self, before: ImageRef, after: ImageRef) -> Scene:
        """With its proposals in a temporary file, since many would fill the memory."""
        scene = self._framing.stored_scene(before, after)
        view = scene.view
        if view.proposals is None:
            return scene
        with self._lock:
            if not self._spare_rows:
                with tempfile.TemporaryFile() as file:
                    shape = (_ROWS_OF_A_FILE, *view.proposals.shape)
                    self._spare_rows += list(
                        np.memmap(file, view.proposals.dtype, "w+", shape=shape)
                    )
            row = self._spare_rows.pop()
        row[...] = view.proposals
        return replace(scene, view=view._replace(proposals=row))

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
