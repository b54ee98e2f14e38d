"""Teaching an `Outliner` with the masks of a user's pairs, on the cached features."""

import functools
import logging
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax
from jax import Array
from PIL import Image

from diffjax.detection.evidence import FINENESS
from diffjax.detection.outliner import Outliner, outline_template
from diffjax.devices import on_all_devices, quick_compilation
from diffjax.errors import DataError
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.images.masks import read_mask
from diffjax.layers.noise import Noise
from diffjax.metrics.changes import is_unchanged
from diffjax.records import Pair, Weights
from diffjax.threads import cores, in_order
from diffjax.training.training_set import TrainingSet

logger = logging.getLogger(__name__)

_FEWEST_MASKS, _MOST_PAIRS = 10, 8000
_MEMBERS, _EPOCHS, _STEPS = 4, 15, (150, 600)
_MARKED, _BLANK = 6, 2  # pairs of a batch
_EDGES = np.arange(0.15, 0.75, 0.05)


class _Masked:
    """The pairs whose truth is known: by a mask, or since nothing changed."""

    def __init__(self, training: TrainingSet, split: str, backbone: Weights):
        height, width = (FINENESS * side for side in training.settings.features.grid)

        def truth(pair: Pair) -> np.ndarray | None:
            if pair.mask is None:
                is_blank = is_unchanged(pair, training.dataset.grammar)
                return np.zeros((height, width), np.uint8) if is_blank else None
            try:
                mask = Image.fromarray(read_mask(pair.mask)).convert("L")
            except DataError:  # of which the plan has warned
                return None
            return np.asarray(mask.resize((width, height), Image.Resampling.BOX))

        pairs = training.dataset.splits[split]
        pairs = pairs[:: len(pairs) // _MOST_PAIRS + 1]
        known = [
            x for x in zip(pairs, in_order(truth, pairs, cores()), strict=True) if x[1] is not None
        ]
        self.pairs, self.masks = [pair for pair, _ in known], np.array([mask for _, mask in known])
        self.areas = np.array([mask.sum() for mask in self.masks], float)
        self._features = training.store.features(self.pairs, backbone)

    def grids(self, numbers: Sequence[int]) -> np.ndarray:
        """[pairs, 2, h, w, C]."""
        images = [x for i in numbers for x in (self.pairs[i].before, self.pairs[i].after)]
        grids = self._features(images)
        return grids.reshape(-1, 2, *grids.shape[1:])


def fit_outliner(training: TrainingSet, backbone: Weights) -> Outliner | None:
    """None unless enough pairs of training have a mask that marks something."""
    if not (training.settings.outlines and any(x.mask for x in training.dataset.splits["train"])):
        return None
    train, normaliser = _Masked(training, "train", backbone), training.artifacts.normaliser
    if (marked := np.count_nonzero(train.areas)) < _FEWEST_MASKS:
        logger.info(
            "Outlines are learned from %d masks or more; %d mark something.", _FEWEST_MASKS, marked
        )
        return None
    logger.info("Learning outlines from %d masks.", marked)
    members = _fit_members(train, normaliser, training.settings.seed)
    val = _Masked(training, "val", backbone)
    edge = _best_edge(Outliner(members, normaliser), val if val.areas.any() else train)
    return Outliner(members | {"edge": np.array(edge)}, normaliser)


def _fit_members(train: _Masked, normaliser: Normaliser, seed: int) -> Weights:
    steps = int(np.clip(_EPOCHS * np.count_nonzero(train.areas) // _MARKED, *_STEPS))
    schedule = optax.warmup_cosine_decay_schedule(0, 4e-3, steps // 20, steps)
    adam = optax.adamw(schedule, b2=0.98, weight_decay=0.3)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), adam)
    template = outline_template(len(normaliser["mean"]))

    @functools.partial(jax.jit, compiler_options=quick_compilation())
    def step(state: Any, normaliser: Normaliser, number: Array, grids: Array, masks: Array) -> Any:
        def loss(weights: Weights) -> Array:
            noise, truth = Noise(jax.random.key(number)), masks / 255
            logits = template.build(weights)(
                jax.vmap(normalise, (None, 0))(normaliser, grids), noise
            )
            chances = jax.nn.sigmoid(logits)
            dice = (2 * (chances * truth).sum() + 1) / (chances.sum() + truth.sum() + 1)
            return optax.sigmoid_binary_cross_entropy(logits, truth).mean() - dice

        weights, moments = state
        updates, moments = optimizer.update(jax.grad(loss)(weights), moments, weights)
        return optax.apply_updates(weights, updates), moments

    shares, blank = (
        np.sqrt(train.areas) / np.sqrt(train.areas).sum(),
        np.flatnonzero(train.areas == 0),
    )

    def fit(member: int) -> Weights:
        random = np.random.default_rng([seed, member])
        weights = template.initial_weights(int(random.integers(2**31)))
        state = weights, optimizer.init(weights)
        for number in range(member * steps, (member + 1) * steps):
            rows = random.choice(len(shares), _MARKED + _BLANK, p=shares)
            if len(blank):
                rows[_MARKED:] = random.choice(blank, _BLANK)
            grids, masks = train.grids(rows.tolist()), train.masks[rows]
            if number % 2:  # A thing that is in both images is no change.
                grids[-1], masks[-1] = train.grids([random.choice(len(shares), p=shares)])[0, 1], 0
            state = step(jax.block_until_ready(state), normaliser, number, grids, masks)
        return state[0]

    return jax.tree.map(lambda *each: np.stack(each), *on_all_devices(fit, range(_MEMBERS)))


def _best_edge(outliner: Outliner, pairs: _Masked) -> float:
    """The chance above which pixels overlap the masks most."""

    def counts(number: int) -> np.ndarray:
        found = outliner.chances(*pairs.grids([number])[0])[None] > _EDGES[:, None, None]
        truth = pairs.masks[number][None] > 127
        return np.stack([found & truth, found | truth]).sum((2, 3))

    shared, either = np.sum(list(on_all_devices(counts, range(len(pairs.pairs)))), 0)
    return float(_EDGES[(shared / either.clip(min=1)).argmax()])
