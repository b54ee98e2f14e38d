"""Adam and its learning rate schedules."""

from dataclasses import dataclass

import jax
import optax

_EPOCHS_PER_DROP = 15
_FINAL_RATE = 0.05
_LONGEST_WARM_UP = 200


@dataclass(frozen=True)
class OptimizerConfig:
    learning_rate: float
    schedule: str = "constant"
    steps: int = 1
    steps_per_epoch: int = 1
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    clip_norm: float = 0.0


def learning_rate_schedule(config: OptimizerConfig) -> optax.Schedule:
    """No schedule knows where the run will stop, so a continued run equals an unbroken one."""
    rate = config.learning_rate
    if config.schedule == "constant":
        return optax.constant_schedule(rate)
    if config.schedule == "steps":
        period = _EPOCHS_PER_DROP * config.steps_per_epoch
        return optax.exponential_decay(rate, period, 0.1, staircase=True)
    warm_up = max(1, min(_LONGEST_WARM_UP, config.steps // 10))
    rising = optax.linear_schedule(rate / warm_up, rate, warm_up)
    falling = optax.linear_schedule(rate, rate * _FINAL_RATE, max(1, config.steps - warm_up))
    return optax.join_schedules([rising, falling], [warm_up])


def make_optimizer(config: OptimizerConfig) -> optax.GradientTransformation:
    adam = optax.adamw(
        learning_rate_schedule(config),
        b2=config.beta2,
        eps=config.epsilon,
        weight_decay=config.weight_decay,
        mask=lambda params: jax.tree.map(lambda x: x.ndim > 1, params),
    )
    return (
        optax.chain(optax.clip_by_global_norm(config.clip_norm), adam) if config.clip_norm else adam
    )
