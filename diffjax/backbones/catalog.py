"""The built-in backbones. Importing this does not import JAX."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image

from diffjax.backbones.architectures import RESNET_ARCHITECTURES, VitArchitecture
from diffjax.backbones.interface import Backbone
from diffjax.errors import SettingsError
from diffjax.images import Levels
from diffjax.options import option
from diffjax.records import Weights
from diffjax.registry import Registry

if TYPE_CHECKING:
    from jax import Array


@dataclass(frozen=True)
class ResNetBackbone(Backbone):
    name: ClassVar[str]

    stage: int = option(3, "The ResNet stage whose output is used.", least=1, most=4)
    bicubic: bool = option(False, "Resize images with a bicubic filter, not a bilinear one.")
    authors_pixels: str = option(
        "no",
        "Prepare pixels as that model's authors do, faults included, for their checkpoints.",
        choices=("no", "dirl", "diff"),
    )

    @property
    def resample(self) -> Image.Resampling:  # type: ignore[override]
        return Image.Resampling.BICUBIC if self.bicubic else Image.Resampling.BILINEAR

    def read(self, source: Any, size: tuple[int, int], levels: Levels) -> np.ndarray:
        if self.authors_pixels != "dirl":
            return super().read(source, size, levels)
        import cv2  # whose filter, unlike Pillow's, does not widen to shrink an image

        pixels = np.asarray(self.picture(source, levels))
        return cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_CUBIC)

    def normalise(self, pixels: Array) -> Array:
        if self.authors_pixels == "dirl":  # They give blue the deviation of green.
            factors = np.divide(self.deviation, (*self.deviation[:2], self.deviation[1]))
            return super().normalise(pixels) * factors.astype(np.float32)[None, None, None]
        return super().normalise(pixels / 255 if self.authors_pixels == "diff" else pixels)

    def shape(self, height: int, width: int) -> tuple[int, int, int]:
        stride = 2 ** (self.stage + 1)
        channels = 32 * 2**self.stage * (4 if RESNET_ARCHITECTURES[self.name].bottleneck else 1)
        return -(-height // stride), -(-width // stride), channels

    def load(self, source: str) -> Weights:
        from diffjax.backbones.resnet_weights import load_resnet_weights

        return load_resnet_weights(self.name, self.stage, source)

    def apply(self, weights: Weights, images: Array) -> Array:
        return self._template(is_frozen="stem.mean" not in weights).build(weights)(images)

    def apply_in_less_memory(self, weights: Weights, images: Array) -> Array:
        return self._template().build(weights)(images, rematerialise=True)

    def is_fine_tuned(self, name: str) -> bool:
        """The paper trains stages 2 to 4; BatchNorm's statistics never move."""
        in_late_stage = name.startswith("stages.") and not name.startswith("stages.0.")
        return in_late_stage and not name.endswith((".mean", ".variance"))

    def frozen(self, weights: Weights) -> Weights:
        from diffjax.layers.template import weights_of

        resnet = self._template().build(weights)
        resnet.freeze()
        return weights_of(resnet)

    def weight_shapes(self) -> dict[str, Any]:
        return self._template().shapes

    def _template(self, is_frozen: bool = False) -> Any:
        from diffjax.backbones.resnet import resnet_template

        return resnet_template(self.name, self.stage, is_frozen)


class ResNet18(ResNetBackbone):
    name = "resnet18"
    hub_name = RESNET_ARCHITECTURES[name].hub_name


class ResNet34(ResNetBackbone):
    name = "resnet34"
    hub_name = RESNET_ARCHITECTURES[name].hub_name


class ResNet50(ResNetBackbone):
    name = "resnet50"
    hub_name = RESNET_ARCHITECTURES[name].hub_name


class ResNet101(ResNetBackbone):
    name = "resnet101"
    hub_name = RESNET_ARCHITECTURES[name].hub_name


class ResNet152(ResNetBackbone):
    name = "resnet152"
    hub_name = RESNET_ARCHITECTURES[name].hub_name


@dataclass(frozen=True)
class VitBackbone(Backbone):
    architecture: ClassVar[VitArchitecture]
    resample = Image.Resampling.BICUBIC
    most_pixels = 224 * 224  # attention's cost grows with the square of this

    backbone_layers: int = option(0, "Use the output of so many layers; 0: all of them.")
    tuned_layers: int = option(4, "--fine_tune trains so many of the last layers.", least=1)
    round_products: bool = option(False, "Multiply in bfloat16 on a CPU that is quicker at that.")

    def __post_init__(self) -> None:
        if self.backbone_layers > self.architecture.layers:
            raise SettingsError(
                f"--backbone_layers={self.backbone_layers} must be at most "
                f"{self.architecture.layers}."
            )

    @property
    def size_multiple(self) -> int:  # type: ignore[override]
        return self.architecture.patch

    @property
    def depth(self) -> int:
        return self.backbone_layers or self.architecture.layers

    def shape(self, height: int, width: int) -> tuple[int, int, int]:
        return height // self.size_multiple, width // self.size_multiple, self.architecture.width

    def load(self, source: str) -> Weights:
        from diffjax.backbones.vit_weights import load_vit_weights

        return load_vit_weights(self.architecture, self.depth, source or self.hub_name)

    def apply(self, weights: Weights, images: Array) -> Array:
        return self._network_for(weights, images)(images)

    def apply_in_less_memory(self, weights: Weights, images: Array) -> Array:
        return self._network_for(weights, images)(images, rematerialise=True)

    def _network_for(self, weights: Weights, images: Array) -> Any:
        if images.dtype != "float32":  # or the weights would widen every product again
            weights = {name: array.astype(images.dtype) for name, array in weights.items()}
        return self._template().build(weights)

    def is_fine_tuned(self, name: str) -> bool:
        owner, _, rest = name.partition(".")
        if owner == "layers":
            return int(rest.partition(".")[0]) >= self.depth - self.tuned_layers
        return owner == "last_norm"

    def frozen(self, weights: Weights) -> Weights:
        from diffjax.backbones.vit import narrowed_layers

        return narrowed_layers(weights) if self.round_products else weights

    def weight_shapes(self) -> dict[str, Any]:
        return self._template().shapes

    def _template(self) -> Any:
        from diffjax.backbones.vit import vit_template

        return vit_template(self.architecture, self.depth)


def _dinov2(width: int, layers: int) -> VitArchitecture:
    return VitArchitecture("dinov2", 14, width, layers, width // 64, 37, "gelu", layer_scale=True)


class Dinov2Small(VitBackbone):
    architecture = _dinov2(384, 12)
    hub_name = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"


class Dinov2Base(VitBackbone):
    architecture = _dinov2(768, 12)
    hub_name = "facebook/dinov2-base@f9e44c814b77203eaa57a6bdbbd535f21ede1415"


class Dinov2Large(VitBackbone):
    architecture = _dinov2(1024, 24)
    hub_name = "facebook/dinov2-large@47b73eefe95e8d44ec3623f8890bd894b6ea2d6c"


class SiglipBase(VitBackbone):
    architecture = VitArchitecture("siglip", 16, 768, 12, 12, 14, "tanh_gelu", class_token=False)
    hub_name = "google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
    mean = deviation = (0.5, 0.5, 0.5)


class ClipBase(VitBackbone):
    architecture = VitArchitecture(
        "clip", 16, 768, 12, 12, 14, "quick_gelu", epsilon=1e-5, patch_bias=False, norm_first=True
    )
    # The main branch has only a pickle; this commit adds its conversion to safetensors.
    hub_name = "openai/clip-vit-base-patch16@5ef227a78de3f75873f373246dac80def63b0003"
    mean = (0.48145466, 0.4578275, 0.40821073)
    deviation = (0.26862954, 0.26130258, 0.27577711)


RESNETS = {resnet.name: resnet for resnet in (ResNet18, ResNet34, ResNet50, ResNet101, ResNet152)}
BACKBONES = Registry(
    "backbone",
    Backbone,
    {
        **{name: f"{__name__}:{resnet.__name__}" for name, resnet in RESNETS.items()},
        "dinov2_small": f"{__name__}:Dinov2Small",
        "dinov2_resnet": "diffjax.backbones.joined:Dinov2AndResNet",
        "dinov2_base": f"{__name__}:Dinov2Base",
        "dinov2_large": f"{__name__}:Dinov2Large",
        "siglip_base": f"{__name__}:SiglipBase",
        "clip_base": f"{__name__}:ClipBase",
        "features": "diffjax.backbones.ready_features:ReadyFeatures",
    },
    required=("shape", "load", "apply"),
)
