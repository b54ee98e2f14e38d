"""A ResNet's weights, from a file with the names that torchvision gives them."""

from collections.abc import Callable

import numpy as np

from diffjax.backbones.architectures import RESNET_ARCHITECTURES
from diffjax.backbones.resnet import resnet_template
from diffjax.backbones.weights import WeightsFile
from diffjax.errors import WeightsError
from diffjax.records import Weights

_NORM_NAMES = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}
_SPARE = ("fc.*", "*.num_batches_tracked")


def torchvision_name(ours: str) -> str:
    *owner, array = ours.split(".")
    if owner == ["stem"]:
        convolution, norm = "conv1", "bn1"
    else:
        block = f"layer{int(owner[1]) + 1}.{owner[2]}"
        if owner[3] == "shortcut":
            convolution, norm = f"{block}.downsample.0", f"{block}.downsample.1"
        else:
            convolution, norm = (f"{block}.{kind}{int(owner[4]) + 1}" for kind in ("conv", "bn"))
    return f"{convolution}.weight" if array == "kernel" else f"{norm}.{_NORM_NAMES[array]}"


def load_resnet_weights(backbone: str, stage: int = 4, source: str = "") -> Weights:
    """Weights for `resnet_template`, from a file, a folder or a hub name (default: ImageNet's)."""
    resnet = RESNET_ARCHITECTURES[backbone]
    file = WeightsFile(source or resnet.hub_name, backbone, prefixes=("resnet.",))
    if "embedder.embedder.convolution.weight" in file:
        raise WeightsError(
            f"{source} holds a ResNet under the names of the transformers library, and diffjax "
            f"reads those of torchvision and timm. Use --weights={resnet.hub_name}."
        )
    # A deeper ResNet can differ from this one only in a stage that is not read.
    for index, count in enumerate(resnet.blocks):
        if f"layer{index + 1}.{count}.conv1.weight" in file:
            raise file.misfit(f"its layer{index + 1} has more than {count} blocks")
    weights = resnet_weights_in(file.read, backbone, stage)
    file.require_all_read([*_SPARE, *(f"layer{later}.*" for later in range(stage + 1, 5))])
    return weights


def resnet_weights_in(
    read: Callable[[str, tuple[int, ...]], np.ndarray], backbone: str, stage: int
) -> Weights:
    """`read` gives the array of torchvision's name and shape."""
    weights = {}
    for name, wanted in resnet_template(backbone, stage).shapes.items():
        to_theirs, to_ours = ((3, 2, 0, 1), (2, 3, 1, 0)) if wanted.ndim == 4 else ((0,), (0,))
        array = read(torchvision_name(name), tuple(wanted.shape[i] for i in to_theirs))
        weights[name] = np.ascontiguousarray(array.transpose(to_ours))
    return weights
