"""Two networks side by side, which overlook different changes. This does not import JAX."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from diffjax.backbones.catalog import Dinov2Small, ResNet18
from diffjax.errors import SettingsError
from diffjax.records import Weights

if TYPE_CHECKING:
    from jax import Array

_RESNET, _STRIDE, _PREFIX = ResNet18(stage=3), 16, "resnet."


def _joined(vit: Weights, resnet: Weights) -> Weights:
    return vit | {_PREFIX + name: array for name, array in resnet.items()}


def _apart(weights: Weights) -> tuple[Weights, Weights]:
    vit = {name: array for name, array in weights.items() if not name.startswith(_PREFIX)}
    return vit, {k.removeprefix(_PREFIX): v for k, v in weights.items() if k not in vit}


class Dinov2AndResNet(Dinov2Small):
    """Each cell of DINOv2-small, followed by the nearest cell of ResNet-18's third stage."""

    hub_name = f"{Dinov2Small.hub_name},{ResNet18.hub_name}"

    def channel_groups(self) -> tuple[int, ...]:
        return self.architecture.width, _RESNET.shape(1, 1)[2]

    def shape(self, height: int, width: int) -> tuple[int, int, int]:
        return *super().shape(height, width)[:2], sum(self.channel_groups())

    def load(self, source: str) -> Weights:
        sources = (source or self.hub_name).split(",")
        if len(sources) != 2:
            raise SettingsError(
                f"--weights={source} must name two files, with a comma between them: that of "
                "DINOv2-small, and that of ResNet-18."
            )
        return _joined(super().load(sources[0]), _RESNET.load(sources[1]))

    def apply(self, weights: Weights, images: Array) -> Array:
        vit, resnet = _apart(weights)
        return self._side_by_side(super().apply(vit, images), _RESNET.apply(resnet, images))

    def apply_in_less_memory(self, weights: Weights, images: Array) -> Array:
        vit, resnet = _apart(weights)
        tokens = super().apply_in_less_memory(vit, images)
        return self._side_by_side(tokens, _RESNET.apply(resnet, images))

    def _side_by_side(self, tokens: Array, cells: Array) -> Array:
        import jax.numpy as jnp

        for axis in (1, 2):
            # A ResNet's cell is centred on its first pixel, and a patch on its middle.
            centres = (np.arange(tokens.shape[axis]) + 0.5) * self.architecture.patch
            cells = cells.take(np.rint(centres / _STRIDE).astype(int), axis, mode="clip")
        return jnp.concatenate([tokens, cells], -1)

    def frozen(self, weights: Weights) -> Weights:
        from diffjax.backbones.resnet import narrowed_blocks

        vit, resnet = _apart(weights)
        resnet = _RESNET.frozen(resnet)
        if self.round_products:
            resnet = narrowed_blocks(resnet)
        return _joined(super().frozen(vit), resnet)

    def weight_shapes(self) -> dict[str, Any]:
        return _joined(super().weight_shapes(), _RESNET.weight_shapes())
