"""Joins data, backbone and model into the stages that the training loop runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from diffjax.features.batches import BatchPlan, ScenePlan
from diffjax.features.cache import CachedFeatures
from diffjax.features.extractor import backbone_features
from diffjax.features.normaliser import normalise
from diffjax.inference.network import Network
from diffjax.models.interface import CaptionModel
from diffjax.records import Weights, images_of
from diffjax.runs.artifacts import BACKBONE_PREFIX, split_params
from diffjax.training import parallel
from diffjax.training.loop import Stage
from diffjax.training.objectives import CrossEntropy, InHalves, Objective
from diffjax.training.optimizer import OptimizerConfig, make_optimizer
from diffjax.training.reward import CiderReward
from diffjax.training.self_critical import SelfCritical
from diffjax.training.state import Batch
from diffjax.training.step import Constants, TrainStep
from diffjax.training.tables import Table
from diffjax.training.training_set import TrainingSet
from diffjax.vocabulary import Vocabulary

Images = Callable[[np.ndarray], Sequence[np.ndarray]]
"""The numbers of some pairs -> their befores and their afters, as a batch holds them."""


def make_step(
    network: Network,
    steps_per_epoch: int = 1,
    constant_rate: float = 0.0,
    objective: Objective | None = None,
) -> TrainStep:
    settings = network.settings
    dtype = jnp.dtype(settings.precision)

    def forward(
        params: Weights, constants: Constants, batch: Batch, key: Array
    ) -> tuple[CaptionModel, Array, Array]:
        params, tuned = split_params(params)
        grids = [batch.before, batch.after]
        if constants.backbone is not None:
            weights, pixels = constants.backbone | tuned, jnp.concatenate(grids)
            both = backbone_features(
                settings.features, weights, pixels, dtype, settings.rematerialise
            )
            grids = jnp.split(both, 2)
        before, after = (normalise(constants.normaliser, x).astype(dtype) for x in grids)
        model = network.template.build(jax.tree.map(lambda x: x.astype(dtype), params), key)
        return model, before, after

    optimizer = OptimizerConfig(
        constant_rate or settings.learning_rate,
        "constant" if constant_rate else settings.schedule,
        settings.steps,
        steps_per_epoch,
        settings.beta2,
        settings.epsilon,
        settings.weight_decay,
        settings.clip_norm,
        BACKBONE_PREFIX if settings.keep_optimizer else "",
    )
    if objective is None:
        usual = CrossEntropy(settings.label_smoothing)
        objective = InHalves(usual) if settings.by_scene else usual
    return TrainStep(forward, make_optimizer(optimizer), objective, settings.accumulate)


def frozen_weights(network: Network) -> Weights | None:
    """A pretrained model's, as training holds them. What is narrow already stays so."""
    if network.settings.precision == "float32":
        return network.pretrained
    return jax.tree.map(lambda x: x.astype(network.settings.precision), network.pretrained)


def _batches(
    plan: BatchPlan | ScenePlan, training: TrainingSet, images: Images
) -> Callable[[int], Batch]:
    def batch(step: int) -> Batch:
        numbers, tokens = (x[parallel.host_share(len(x))] for x in plan(step))
        before, after = images(numbers)
        changed, proposals = training.changed[numbers], training.proposals(numbers)
        return Batch(before, after, tokens, numbers, changed, proposals)

    return batch


def _feed(
    training: TrainingSet, cached: CachedFeatures, devices: int
) -> tuple[Table | None, Images]:
    """The table that the devices hold, if they do; and a step's images, or their rows in it."""
    rows = cached.rows(images_of(training.pairs)).reshape(-1, 2).T
    needed, places = np.unique(rows, return_inverse=True)
    table, wish = Table(cached.table, needed), training.settings.features_on_device
    if wish == "no" or (wish == "auto" and not table.fits(devices)):
        return None, lambda numbers: [cached.table[side] for side in rows[:, numbers]]
    rows = places.reshape(rows.shape).astype(np.int32)
    return table, lambda numbers: list(rows[:, numbers])


def make_stages(training: TrainingSet, network: Network, devices: int) -> list[Stage]:
    settings, artifacts, plan = training.settings, training.artifacts, training.batch_plan

    def first_params(_: Weights) -> Weights:
        if training.source is None:
            return network.template.initial_weights(settings.seed)
        return training.source.carried_over(network, artifacts.vocabulary)

    pretrained = frozen_weights(network)
    constants = Constants(artifacts.normaliser, np.uint32(settings.seed), pretrained=pretrained)
    table, images = _feed(training, training.features, devices)
    step = make_step(network, plan.steps_per_epoch)
    batches = _batches(plan, training, images)
    stages = [Stage("a frozen backbone", step, constants, batches, first_params, table=table)]
    tuned: Weights = {}

    if settings.fine_tune:
        is_tuned = settings.backbone_config.is_fine_tuned
        tuned = {BACKBONE_PREFIX + k: v for k, v in artifacts.backbone.items() if is_tuned(k)}
        frozen = {k: v for k, v in artifacts.backbone.items() if not is_tuned(k)}
        constants = constants._replace(backbone=frozen)
        table, images = _feed(training, training.store.pixels(training.pairs), devices)
        batch_size = settings.fine_tune_batch_size or settings.batch_size
        stages[-1] = replace(
            stages[-1], ends_by=settings.frozen_steps or max(1, settings.steps // 2)
        )
        stages.append(
            Stage(
                "the backbone's later layers unfrozen, from the best model so far",
                make_step(network, constant_rate=settings.fine_tune_learning_rate),
                constants,
                _batches(training.batch_plan_for(batch_size), training, images),
                lambda best: best | tuned,
                keeps_optimizer=settings.keep_optimizer,
                table=table,
            )
        )

    if settings.self_critical_steps:
        assert isinstance(artifacts.vocabulary, Vocabulary)
        reward = CiderReward(artifacts.phrase_counts, artifacts.vocabulary)
        anchor = CrossEntropy(settings.label_smoothing)
        critical = SelfCritical(reward, anchor, settings.self_critical_weight)
        objective = settings.model_config.self_critical_objective(critical)
        stages[-1] = replace(stages[-1], ends_by=settings.steps)
        stages.append(
            Stage(
                "self-critical rewards, from the best model so far",
                make_step(network, 1, settings.self_critical_learning_rate, objective),
                constants,
                _batches(training.batch_plan_with_references(), training, images),
                lambda best: tuned | best,
                length=settings.self_critical_steps,
                table=table,
            )
        )
    return stages
