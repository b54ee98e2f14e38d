"""ResNet weights from a safetensors file with torchvision's names, local or on the hub."""

import functools
import hashlib
import re
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from diffjax.backbones.architectures import ARCHITECTURES
from diffjax.backbones.resnet import ResNet
from diffjax.errors import WeightsError
from diffjax.layers.template import Template, Weights

_NORM_NAMES = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_ENDINGS = (".safetensors", ".pth", ".pt", ".bin")


@functools.cache
def resnet_template(name: str, stage: int) -> Template[ResNet]:
    return Template(lambda rngs: ResNet(name, stage, rngs=rngs))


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


def is_fine_tuned(name: str) -> bool:
    """The paper trains stages 2 to 4; BatchNorm's statistics never move."""
    in_late_stage = name.startswith("stages.") and not name.startswith("stages.0.")
    return in_late_stage and not name.endswith((".mean", ".variance"))


def _find(source: str, backbone: str) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        path = path / "model.safetensors"
    if path.is_file():
        return path
    if not _HUB_NAME.fullmatch(source) or source.endswith(_FILE_ENDINGS):
        raise WeightsError(
            f"There is no weights file at {path}. Give --weights a .safetensors file or a hub "
            f"name such as {ARCHITECTURES[backbone].hub_name}."
        )
    try:
        import huggingface_hub as hub

        # Asking the disk first keeps later runs quick and independent of the network.
        cached = hub.try_to_load_from_cache(source, "model.safetensors")
        if isinstance(cached, str):
            return Path(cached)
        return Path(hub.hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # The hub's client raises its HTTP library's errors unchanged.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise WeightsError(
            f"Could not download the {backbone} weights {source} from huggingface.co ({reason}). "
            "Give --weights a local .safetensors file, or choose another --backbone, such as "
            "resnet18 or resnet50."
        ) from error


def load_resnet_weights(backbone: str, stage: int = 4, source: str = "") -> Weights:
    """Weights for `resnet_template`, from a file, a folder or a hub name (default: ImageNet's)."""
    path = _find(source or ARCHITECTURES[backbone].hub_name, backbone)
    try:
        stored = load_file(path)
    except (SafetensorError, OSError, TypeError) as error:
        raise WeightsError(
            f"{path} is not a readable safetensors file ({error}). Download it again, or convert "
            "a PyTorch file with safetensors.torch.save_file."
        ) from error

    def misfit(problem: str) -> WeightsError:
        return WeightsError(
            f"{path} does not hold {backbone} weights: {problem}. "
            "Set --backbone to the network that this file is for."
        )

    # A deeper ResNet holds every array of a shallower one, and would load without complaint.
    for index, count in enumerate(ARCHITECTURES[backbone].blocks):
        if f"layer{index + 1}.{count}.conv1.weight" in stored:
            raise misfit(f"its layer{index + 1} has more than {count} blocks")
    weights = {}
    for name, wanted in resnet_template(backbone, stage).shapes.items():
        theirs = torchvision_name(name)
        if theirs not in stored:
            raise misfit(f"it has no {theirs}")
        array = stored[theirs].transpose(2, 3, 1, 0) if stored[theirs].ndim == 4 else stored[theirs]
        if array.shape != wanted.shape:
            raise misfit(f"{theirs} has the shape {array.shape}, not {wanted.shape}")
        weights[name] = np.ascontiguousarray(array, np.float32)
    return weights


def weights_digest(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(weights[name]).data)
    return digest.hexdigest()
