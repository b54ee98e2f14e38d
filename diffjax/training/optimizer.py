"""Adam and its learning rate schedules."""

from dataclasses import dataclass
from typing import Any

import jax
import optax

_EPOCHS_PER_DROP = 15
_SHARE_PER_DROP = 0.368  # 15 epochs of CLEVR-DC, in the 13,000 steps of DIRL's recipe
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
    apart: str = ""  # weights with this prefix count their own steps, since they may join late


def learning_rate_schedule(config: OptimizerConfig) -> optax.Schedule:
    """No schedule knows where the run will stop, so a continued run equals an unbroken one."""
    rate = config.learning_rate
    if config.schedule == "constant":
        return optax.constant_schedule(rate)
    if config.schedule in ("steps", "shares"):
        period = _EPOCHS_PER_DROP * config.steps_per_epoch
        if config.schedule == "shares":
            period = max(1, round(_SHARE_PER_DROP * config.steps))
        return optax.exponential_decay(rate, period, 0.1, staircase=True)
    warm_up = max(1, min(_LONGEST_WARM_UP, config.steps // 10))
    rising = optax.linear_schedule(rate / warm_up, rate, warm_up)
    falling = optax.linear_schedule(rate, rate * _FINAL_RATE, max(1, config.steps - warm_up))
    return optax.join_schedules([rising, falling], [warm_up])


def _in_groups(adam: optax.GradientTransformation, prefix: str) -> optax.GradientTransformation:
    """A state for the weights with the prefix and one for the rest, but none for an empty group."""

    def groups(tree: Any) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, value in tree.items():
            found.setdefault(prefix if name.startswith(prefix) else "", {})[name] = value
        return found

    def update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        updates: Any = {}
        states = {}
        for group, own in groups(gradients).items():
            steps, states[group] = adam.update(own, state[group], groups(params)[group])
            updates |= steps
        return updates, states

    return optax.GradientTransformation(
        lambda params: {group: adam.init(own) for group, own in groups(params).items()}, update
    )


def make_optimizer(config: OptimizerConfig) -> optax.GradientTransformation:
    adam = optax.adamw(
        learning_rate_schedule(config),
        b2=config.beta2,
        eps=config.epsilon,
        weight_decay=config.weight_decay,
        mask=lambda params: jax.tree.map(lambda x: x.ndim > 1, params),
    )
    if config.apart:
        adam = _in_groups(adam, config.apart)
    return (
        optax.chain(optax.clip_by_global_norm(config.clip_norm), adam) if config.clip_norm else adam
    )
