"""Weights files, local or on the hub."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from diffjax.errors import WeightsError
from diffjax.records import Weights

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_ENDINGS = (".safetensors", ".pth", ".pt", ".bin")
_FILE = "model.safetensors"
_CONVERT = "convert a PyTorch file with safetensors.torch.save_file"


def _find(source: str, network: str) -> Path:
    path = Path(source).expanduser()
    file = path / _FILE if path.is_dir() else path
    if file.is_file():
        return file
    if path.is_dir() or not _HUB_NAME.fullmatch(source) or source.endswith(_FILE_ENDINGS):
        raise WeightsError(
            f"There is no weights file at {file}. Give --weights a .safetensors file, or a name "
            "on huggingface.co such as timm/resnet18.a1_in1k."
        )
    try:
        import huggingface_hub as hub

        # Asking the disk first keeps later runs quick and independent of the network.
        cached = hub.try_to_load_from_cache(source, _FILE)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(source, _FILE))
    except Exception as error:  # The hub's client raises its HTTP library's errors unchanged.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise WeightsError(
            f"Could not download {_FILE}, the {network} weights, of {source} from huggingface.co "
            f"({reason}). Give --weights a local .safetensors file ({_CONVERT}), or choose "
            "another --backbone, such as resnet18 or dinov2_small."
        ) from error


class WeightsFile:
    """A safetensors file that should hold `network`. Names lose any of `prefixes`."""

    def __init__(self, source: str, network: str, prefixes: Sequence[str] = ()):
        self._path, self._network = _find(source, network), network
        try:
            self._file: Any = safe_open(self._path, "numpy")
        except (SafetensorError, OSError) as error:
            raise WeightsError(
                f"{self._path} is not a readable safetensors file ({error}). Download it again, "
                f"or {_CONVERT}."
            ) from error
        prefix = re.compile(f"^(?:{'|'.join(map(re.escape, prefixes))})")
        self._keys = {prefix.sub("", key): key for key in self._file.keys()}  # noqa: SIM118

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def read(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """In float32. Axes of size 1 may come or go."""
        if name not in self:
            raise self.misfit(f"it has no {name}")
        array = self._file.get_tensor(self._keys[name])
        if array.squeeze().shape != tuple(size for size in shape if size != 1):
            raise self.misfit(f"{name} has the shape {array.shape}, not {shape}")
        return array.reshape(shape).astype(np.float32)

    def misfit(self, problem: str) -> WeightsError:
        return WeightsError(
            f"{self._path} does not hold {self._network} weights: {problem}. "
            "Set --backbone to the network that this file is for."
        )


def weights_digest(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(weights[name]).data)
    return digest.hexdigest()
