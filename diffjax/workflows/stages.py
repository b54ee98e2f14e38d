"""Joins data, backbone and model into the stages that the training loop runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from diffjax.backbones.weights import is_fine_tuned
from diffjax.features.batches import BatchPlan
from diffjax.features.cache import CachedFeatures
from diffjax.features.extractor import backbone_features, load_pixels
from diffjax.features.normaliser import Normaliser, normalise
from diffjax.layers.template import Weights
from diffjax.models.interface import CaptionModel
from diffjax.records import Pair
from diffjax.settings import Settings
from diffjax.training import parallel
from diffjax.training.loop import Stage
from diffjax.training.optimizer import OptimizerConfig, make_optimizer
from diffjax.training.state import Batch
from diffjax.training.step import TrainStep
from diffjax.vocabulary import Vocabulary
from diffjax.workflows.network import BACKBONE_PREFIX, Network, split_params


@dataclass(frozen=True)
class Materials:
    """All that is fixed before the first step."""

    settings: Settings
    pairs: Sequence[Pair]
    vocabulary: Vocabulary
    backbone: Weights
    features: CachedFeatures
    normaliser: Normaliser


def make_step(network: Network, steps_per_epoch: int = 1, fine_tuning: bool = False) -> TrainStep:
    """Its constants are `normaliser`, and `table` or `backbone` if batches hold rows or pixels."""
    settings = network.settings
    dtype = jnp.dtype(settings.precision)

    def forward(params: Weights, constants: Any, batch: Batch) -> tuple[CaptionModel, Array, Array]:
        params, tuned = split_params(params)
        grids = [batch.before, batch.after]
        if "backbone" in constants:
            weights, pixels = constants["backbone"] | tuned, jnp.concatenate(grids)
            grids = jnp.split(
                backbone_features(
                    settings.features, weights, pixels, dtype, settings.rematerialise
                ),
                2,
            )
        elif "table" in constants:
            grids = [constants["table"][rows] for rows in grids]
        before, after = (normalise(constants["normaliser"], x).astype(dtype) for x in grids)
        model = network.template.build(jax.tree.map(lambda x: x.astype(dtype), params))
        return model, before, after

    optimizer = OptimizerConfig(
        settings.fine_tune_learning_rate if fine_tuning else settings.learning_rate,
        "constant" if fine_tuning else settings.schedule,
        settings.steps,
        steps_per_epoch,
        settings.beta2,
        settings.epsilon,
        settings.weight_decay,
        settings.clip_norm,
    )
    return TrainStep(
        forward,
        make_optimizer(optimizer),
        settings.label_smoothing,
        settings.accumulate,
        settings.seed,
    )


def _batches(
    plan: BatchPlan, batch_size: int, images: Callable[[np.ndarray], Sequence[np.ndarray]]
) -> Callable[[int], Batch]:
    def batch(step: int) -> Batch:
        numbers, tokens = (x[parallel.host_share(batch_size)] for x in plan(step))
        before, after = images(numbers)
        return Batch(before, after, tokens, numbers)

    return batch


def _frozen_stage(materials: Materials, network: Network, plan: BatchPlan) -> Stage:
    settings, features = materials.settings, materials.features
    rows = np.stack(
        [
            features.rows(pair.before for pair in materials.pairs),
            features.rows(pair.after for pair in materials.pairs),
        ]
    )
    constants: dict[str, Any] = {"normaliser": materials.normaliser}
    needed, places = np.unique(rows, return_inverse=True)
    fits = parallel.fits_on_device(len(needed) * settings.features.bytes_per_image)
    on_device = {"auto": fits, "yes": True, "no": False}[settings.features_on_device]
    if on_device:
        constants["table"] = features.table[needed]
        rows = places.reshape(rows.shape).astype(np.int32)

    def images(numbers: np.ndarray) -> list[np.ndarray]:
        return [side if on_device else features.table[side] for side in rows[:, numbers]]

    return Stage(
        "a frozen backbone",
        make_step(network, plan.steps_per_epoch),
        constants,
        _batches(plan, settings.batch_size, images),
        lambda _: network.template.initial_weights(settings.seed),
        (settings.frozen_steps or max(1, settings.steps // 2)) if settings.fine_tune else None,
    )


def _fine_tuning_stage(materials: Materials, network: Network, plan: BatchPlan) -> Stage:
    settings, backbone = materials.settings, materials.backbone
    tuned = {BACKBONE_PREFIX + k: v for k, v in backbone.items() if is_fine_tuned(k)}
    frozen = {k: v for k, v in backbone.items() if not is_fine_tuned(k)}

    def images(numbers: np.ndarray) -> list[np.ndarray]:
        pairs = [materials.pairs[number] for number in numbers]
        sides = ([pair.before for pair in pairs], [pair.after for pair in pairs])
        return [load_pixels(side, settings.features) for side in sides]

    return Stage(
        "the backbone's later stages unfrozen, from the best model so far",
        make_step(network, plan.steps_per_epoch, fine_tuning=True),
        {"normaliser": materials.normaliser, "backbone": frozen},
        _batches(plan, settings.batch_size, images),
        lambda best: best | tuned,
    )


def make_stages(materials: Materials, network: Network, plan: BatchPlan) -> list[Stage]:
    stages = [_frozen_stage(materials, network, plan)]
    if materials.settings.fine_tune:
        stages.append(_fine_tuning_stage(materials, network, plan))
    return stages
