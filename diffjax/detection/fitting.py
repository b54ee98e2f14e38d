"""Fitting a change detector, from nothing but whether each pair changed."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from diffjax.detection.calibration import fit_calibration
from diffjax.detection.detector import SCORER, ChangeDetector, Tuning, quickly_normalised
from diffjax.detection.direction import Movement, fit_direction
from diffjax.detection.novelty import fit_novelty, summaries_of
from diffjax.detection.scorer import logits_of, member_logits, member_template
from diffjax.devices import on_all_devices, quick_compilation
from diffjax.features.normaliser import Normaliser
from diffjax.layers.cell_scorer import scorer_losses
from diffjax.layers.noise import Noise
from diffjax.records import Weights

FORMAT = 2  # raise it whenever `fit_detector` gives other weights for the same pairs
_SAMPLED_PAIRS = 1000
_BATCH, _EPOCHS, _STEPS = 16, 5, (200, 1000)
_LEARNING_RATE = 6e-3
# One scorer sees the extent of a change, and the other its core; they err on different pairs.
_EXTENT_WEIGHTS = {"broad": 1.5, "sharp": 0.0}


@dataclass(frozen=True)
class Labelled:
    """Pairs of images, whether each changed, and their features."""

    pairs: Sequence[tuple[Any, Any]]
    changed: np.ndarray
    features: Callable[[Sequence[Any]], np.ndarray]

    def grids(self, numbers: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        before, after = (self.features([self.pairs[i][side] for i in numbers]) for side in (0, 1))
        return before, after

    def batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Of one pair each, as captioning has them."""
        return (self.grids([number]) for number in range(len(self.pairs)))

    def sample(self) -> list[int]:
        """The numbers of enough pairs for a mean and a covariance."""
        drawn = np.random.default_rng(0).permutation(len(self.pairs))[:_SAMPLED_PAIRS]
        return sorted(drawn.tolist())


def fit_detector(
    train: Labelled, val: Labelled, normaliser: Normaliser, seed: int, groups: Sequence[int] = ()
) -> ChangeDetector:
    def summaries(split: Labelled) -> np.ndarray:
        def summary(number: int) -> np.ndarray:
            grids = split.features(split.pairs[number])
            return summaries_of(quickly_normalised(normaliser, grids))

        return np.stack(list(on_all_devices(summary, split.sample())))

    weights = fit_novelty(summaries(train), summaries(val)) | Tuning().arrays()
    if train.changed.any() and not train.changed.all():
        scorer = fit_scorers(train.grids, train.changed, normaliser, seed, groups)
        placed = jax.device_put(scorer)
        logits = np.concatenate([logits_of(placed, normaliser, *x)[1] for x in val.batches()])
        weights |= {SCORER + name: array for name, array in scorer.items()}
        weights["calibration"] = fit_calibration(logits, val.changed)
    rater = ChangeDetector(weights, normaliser)

    def movements(split: Labelled, numbers: Iterable[int]) -> Iterator[Movement]:
        def movement(number: int) -> Movement:
            (before,), (after,) = split.grids([number])
            return rater.movement(before, after, split.changed[number])

        return on_all_devices(movement, numbers)

    some, held_out = train.sample(), (i for i in val.sample() if val.changed[i])
    direction = fit_direction(movements(train, some), len(some), movements(val, held_out))
    return ChangeDetector(weights | direction, normaliser)


def hearing_model(detector: ChangeDetector, opinions: np.ndarray, val: Labelled) -> ChangeDetector:
    """Calibrated anew, for the mean of its own logit and a model's, since they err differently."""
    own = list(on_all_devices(lambda grids: detector.logit(*grids), val.batches()))
    line = fit_calibration((opinions + own) / 2, val.changed)
    return ChangeDetector(detector.weights | {"verdict": line}, detector.normaliser)


def fit_scorers(
    grids: Callable[[Sequence[int]], tuple[np.ndarray, np.ndarray]],
    changed: np.ndarray,
    normaliser: Normaliser,
    seed: int,
    groups: Sequence[int] = (),
) -> Weights:
    """`grids` gives the before and after features of the pairs with the given numbers.

    Each group of channels has members of its own, which do better than members that see them all.
    """
    steps = int(np.clip(_EPOCHS * len(changed) // _BATCH, *_STEPS))
    schedule = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, steps // 20, steps)
    optimizer = optax.adamw(schedule, weight_decay=0.05)
    groups = groups or [len(normaliser["mean"])]

    @functools.partial(jax.jit, compiler_options=quick_compilation())
    def step(state: Any, normaliser: Normaliser, role: Any, number: Array, batch: Any) -> Any:
        (first, extent), (*sides, truth) = role, batch

        def loss(weights: Weights) -> Array:
            noise = Noise(jax.random.key(number))
            logits = member_logits(weights | {"first": first}, normaliser, sides, noise)
            return scorer_losses(*logits, truth, extent).mean()

        weights, moments = state
        updates, moments = optimizer.update(jax.grad(loss)(weights), moments, weights)
        return optax.apply_updates(weights, updates), moments

    def fit(member: tuple[int, tuple[int, str]]) -> Weights:
        index, (group, kind) = member
        random, first = np.random.default_rng([seed, index]), np.array(sum(groups[:group]))
        weights = member_template(groups[group]).initial_weights(int(random.integers(2**31)))
        state, epochs = (weights, optimizer.init(weights)), -(-steps * _BATCH // len(changed))
        order = np.concatenate([random.permutation(len(changed)) for _ in range(epochs)])
        for number, rows in enumerate(order[: steps * _BATCH].reshape(steps, _BATCH)):
            role, batch = (first, _EXTENT_WEIGHTS[kind]), (*grids(rows.tolist()), changed[rows])
            state = step(jax.block_until_ready(state), normaliser, role, number, batch)
        return {f"{kind}{group}.{k}": v for k, v in (state[0] | {"first": first}).items()}

    members = enumerate(itertools.product(range(len(groups)), _EXTENT_WEIGHTS))
    return jax.device_get({k: v for own in on_all_devices(fit, members) for k, v in own.items()})
