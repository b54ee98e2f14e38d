"""A run's change detector: fitted once, and calibrated beside each model that decides with it."""

import contextlib
import functools
import hashlib
import json
import logging
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from diffjax.backbones.weights import weights_digest
from diffjax.detection.detector import ChangeDetector, Tuning
from diffjax.detection.fitting import FORMAT, Labelled, fit_detector, hearing_model
from diffjax.devices import Copies, on_all_devices
from diffjax.errors import RunError
from diffjax.features.encoder import Batch
from diffjax.inference.network import Network
from diffjax.metrics.changes import is_unchanged
from diffjax.records import Pair, Weights
from diffjax.runs import RunFolder
from diffjax.training.training_set import TrainingSet

logger = logging.getLogger(__name__)

_MOST_PAIRS = 8000


class DetectorFitting:
    """On the features that the backbone gives with the `tuned` weights."""

    def __init__(self, training: TrainingSet, tuned: Weights):
        self._training, self._backbone = training, training.artifacts.backbone | tuned
        self._train, self._val = (_known(training.dataset.splits[x]) for x in ("train", "val"))
        self._last: dict[str, ChangeDetector] = {}
        self._begun: Future[ChangeDetector] | None = None
        self._is_abandoned = False

    def _labelled(self, pairs: Sequence[Pair]) -> Labelled:
        changed = np.array([not is_unchanged(p, self._training.dataset.grammar) for p in pairs])
        cached = self._training.store.features(pairs, self._backbone)

        def features(images: Sequence[Any]) -> np.ndarray:
            if self._is_abandoned:
                raise CancelledError
            return cached(images)

        return Labelled([(pair.before, pair.after) for pair in pairs], changed, features)

    @contextlib.contextmanager
    def meanwhile(self) -> Iterator[None]:
        """Fits it in the background. An error or Ctrl-C does not wait for its end."""
        with ThreadPoolExecutor(1) as pool:
            self._begun = pool.submit(self._fitted)
            try:
                yield
            except BaseException:
                self._is_abandoned = True
                raise

    @functools.cached_property
    def alone(self) -> ChangeDetector:
        return self._begun.result() if self._begun else self._fitted()

    def _fitted(self) -> ChangeDetector:
        """It reads no caption, so a run on edited ones finds it in the cache."""
        settings, normaliser = self._training.settings, self._training.artifacts.normaliser
        train, val = self._labelled(self._train), self._labelled(self._val)
        store, groups = self._training.store, settings.backbone_config.channel_groups()

        images = [[list(map(store.key, pair)) for pair in x.pairs] for x in (train, val)]
        labels = [x.changed.tolist() for x in (train, val)]
        inputs = [
            FORMAT,
            Tuning(),
            images,
            labels,
            weights_digest(normaliser),
            settings.seed,
            groups,
        ]
        kept = RunFolder(store.folder(self._backbone) / "detectors")
        name = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
        with contextlib.suppress(RunError):  # It is not there, or damaged.
            return ChangeDetector(kept.read_arrays(name), normaliser)
        logger.info("Learning where changes are, and what is familiar.")
        detector = fit_detector(train, val, normaliser, settings.seed, groups)
        with contextlib.suppress(OSError):  # A full cache must not cost the training.
            kept.write_arrays(name, detector.weights)
        return detector

    def beside(self, network: Network | None, params: Weights) -> ChangeDetector:
        """It also hears a model that decides whether anything changed."""
        if network is None or not network.decides_change or "calibration" not in self.alone.weights:
            return self.alone
        if (key := weights_digest(params)) not in self._last:  # The last is often the best.
            self._last = {key: self._calibrated(network, params)}
        return self._last[key]

    def _calibrated(self, network: Network, params: Weights) -> ChangeDetector:
        val = self._labelled(self._val)
        fixed = Copies(network.fixed(params, self.alone.normaliser))

        def opinions(batch: Batch) -> list[float]:
            """Pair by pair, which is the program that captioning runs."""
            pairs = (batch.inputs.rows([row]) for row in range(batch.size))
            return [float(network.findings(fixed.here(), x).change_logit[0]) for x in pairs]

        found = on_all_devices(opinions, self._training.batches(self._val, val.features))
        return hearing_model(self.alone, np.concatenate(list(found)), val)


def _known(split: Sequence[Pair]) -> list[Pair]:
    known = [pair for pair in split if pair.change or any(pair.captions)] or list(split)
    return known if len(known) <= _MOST_PAIRS else random.Random(0).sample(known, _MOST_PAIRS)
