"""Weights files, local or on the hub."""

import hashlib
import logging
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from diffjax.errors import WeightsError
from diffjax.records import Weights

logger = logging.getLogger(__name__)

HUB_NAME = re.compile(r"(?P<repository>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(@(?P<revision>\w[\w./-]*))?")
_FILE_ENDINGS = (".safetensors", ".pth", ".pt", ".bin")
_FILE = "model.safetensors"
_CONVERT = "convert a PyTorch file with safetensors.torch.save_file"


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


class HubRefusal(WeightsError):
    """It names its own remedy."""


def hub_remedy(error: BaseException | None) -> str:
    """For a failure that the name which was asked for is not to blame for."""
    if error is None:
        return ""
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", 0)
    if status == 429 or status >= 500:
        return f"it is busy, or limits this address ({status}). Try again later, or set $HF_TOKEN."
    if status in (401, 403):
        return (
            f"it refuses access ({status}). Check the name; if that is right, $HF_TOKEN or "
            "`hf auth login` must give a valid token, of an account that may read it."
        )
    return hub_remedy(error.__cause__)


def hub_file(source: str, filename: str) -> Path:
    """A file of the folder `source`, or else of OWNER/NAME[@REVISION] on the Hugging Face hub.

    Asking the disk first keeps later runs quick and independent of the network. The error gives
    only the cause, for the caller to add a remedy.
    """
    folder, name = Path(source).expanduser(), HUB_NAME.fullmatch(source)
    if (folder / filename).is_file():
        return folder / filename
    if folder.is_dir():
        raise WeightsError(f"The folder {folder} has no {filename}.")
    if name is None:
        raise WeightsError(f"{source} is neither a folder nor OWNER/NAME on huggingface.co.")
    repository, revision = name["repository"], name["revision"]
    try:
        import huggingface_hub as hub

        cached = hub.try_to_load_from_cache(repository, filename, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        address = hub.hf_hub_url(repository, filename, revision=revision)
        size = (hub.get_hf_file_metadata(address).size or 0) / 1e6
        logger.info("Downloading %s of %s (%.1f MB) from huggingface.co", filename, source, size)
        return Path(hub.hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # The hub's client raises its HTTP library's errors unchanged.
        failure = f"Could not download {filename} of {source} from huggingface.co"
        if remedy := hub_remedy(error):
            raise HubRefusal(f"{failure}: {remedy}") from error
        raise WeightsError(f"{failure} ({first_line(error)}).") from error


def _find(source: str, network: str) -> Path:
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if source.endswith(_FILE_ENDINGS) and not path.is_dir():
        raise WeightsError(
            f"There is no weights file at {path}. Give --weights a .safetensors file, or a name "
            "on huggingface.co such as timm/resnet18.a1_in1k."
        )
    try:
        return hub_file(source, _FILE)
    except HubRefusal:
        raise
    except WeightsError as error:
        raise WeightsError(
            f"{error} Give --weights a local .safetensors file with {network} weights "
            f"({_CONVERT}), or choose another --backbone, such as resnet18 or dinov2_small."
        ) from error


class WeightsFile:
    """A safetensors file that should hold `network`. Names lose any of `prefixes`."""

    def __init__(
        self, source: str, network: str, prefixes: Sequence[str] = (), flag: str = "backbone"
    ):
        self._path, self._network, self._flag = _find(source, network), network, flag
        try:
            self._file: Any = safe_open(self._path, "numpy")
        except (SafetensorError, OSError) as error:
            raise WeightsError(
                f"{self._path} is not a readable safetensors file ({error}). Download it again, "
                f"or {_CONVERT}."
            ) from error
        prefix = re.compile(f"^(?:{'|'.join(map(re.escape, prefixes))})")
        self._keys = {prefix.sub("", key): key for key in self._file.keys()}  # noqa: SIM118
        self._unread = set(self._keys)

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def read(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """In float32. Axes of size 1 may come or go."""
        if name not in self:
            raise self.misfit(f"it has no {name}")
        array = self._file.get_tensor(self._keys[name])
        self._unread.discard(name)
        if array.squeeze().shape != tuple(size for size in shape if size != 1):
            raise self.misfit(f"{name} has the shape {array.shape}, not {shape}")
        return array.reshape(shape).astype(np.float32)

    def require_all_read(self, spare: Sequence[str]) -> None:
        """Another architecture can hold every array of this one. `spare` are glob patterns."""
        unread = sorted(x for x in self._unread if not any(fnmatchcase(x, s) for s in spare))
        if unread:
            more = f" and {len(unread) - 1} more arrays" * (len(unread) > 1)
            raise self.misfit(f"it also has {unread[0]}{more}, which that network has no place for")

    def misfit(self, problem: str) -> WeightsError:
        return WeightsError(
            f"{self._path} does not hold {self._network} weights: {problem}. "
            f"Set --{self._flag} to the network that this file is for."
        )


def weights_digest(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(weights[name]).data)
    return digest.hexdigest()
