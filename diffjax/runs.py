"""The one reader and writer of a run folder; docs/training.md describes its files. No JAX here."""

import contextlib
import json
import platform
import shlex
import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from diffjax import atomic
from diffjax.errors import DataError, RunError
from diffjax.files.json_files import read_json

FORMAT_VERSION = 1
EVALUATE_AGAIN = "run `diffjax evaluate` on this run to write it again"
_RESTORE = "restore it from a copy of the run, or train again in a new --workdir"
_LOCK = ".lock"
_PACKAGES = ("diffjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pillow")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


class RunFolder:
    """Names are relative to the folder."""

    def __init__(self, path: Path | str):
        self.path = Path(path).expanduser()
        self.checkpoints = self.path / "checkpoints"

    @property
    def exists(self) -> bool:
        return self.has("config.json")

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def read_json(self, name: str, kind: type = dict, remedy: str = _RESTORE) -> Any:
        try:
            value = read_json(self.path / name)
        except DataError as error:
            raise RunError(f"{error}. Or {remedy}.") from None
        if not isinstance(value, kind):
            wanted = "object" if kind is dict else "list"
            raise RunError(f"{self.path / name} should hold a JSON {wanted}; {remedy}.")
        return value

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        path = self.path / f"{name}.safetensors"
        try:
            return safetensors.load_file(path)
        except (OSError, SafetensorError) as error:
            raise RunError(f"Cannot read {path} ({error}); {_RESTORE}.") from error

    def write_bytes(self, name: str, content: bytes) -> None:
        atomic.write_bytes(self.path / name, content)

    def write_json(self, name: str, value: Any, indent: int | None = 1) -> None:
        atomic.write_json(self.path / name, value, indent)

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        contiguous = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        self.write_bytes(f"{name}.safetensors", safetensors.save(contiguous))

    def config(self) -> dict[str, Any]:
        if not self.exists:
            problem = "has no config.json" if self.path.is_dir() else "is not a folder"
            inside = sorted(str(path.parent) for path in self.path.glob("*/config.json"))
            hint = f", such as {inside[0]}" if inside else ""
            raise RunError(
                f"{self.path} {problem}, so it is not a run. Give a training --workdir{hint}."
            )
        config = self.read_json("config.json")
        if "format_version" not in config or not isinstance(config.get("settings"), dict):
            raise RunError(
                f"{self.path}/config.json is not the configuration of a run. "
                "Give a training --workdir."
            )
        if config["format_version"] != FORMAT_VERSION:
            raise RunError(
                f"{self.path} has format version {config['format_version']}, and this diffjax "
                f"reads version {FORMAT_VERSION}. Upgrade diffjax."
            )
        return config

    def write_config(self, **parts: Any) -> None:
        """Makes the folder a run, so it comes after the files that a run needs."""
        command = shlex.join([Path(sys.orig_argv[0]).name, *sys.orig_argv[1:]])
        facts = {"versions": _versions(), "command": command}
        self.write_json("config.json", {"format_version": FORMAT_VERSION, **parts, **facts})

    def results(self) -> dict[str, Any]:
        """The summaries by split, and `run`; empty before the first scoring."""
        if not self.has("results.json"):
            return {}
        return self.read_json("results.json", remedy=EVALUATE_AGAIN)

    def log(self) -> list[dict[str, Any]]:
        """The logged steps. Training may be writing just now, so a broken line is no error."""
        path = self.path / "metrics.jsonl"
        steps = []
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            try:
                step = json.loads(line)
            except ValueError:
                continue
            if isinstance(step, dict) and isinstance(step.get("step"), int):
                steps.append(step)
        return steps

    def require_room(self) -> None:
        """Refuses a folder that holds no run, but files that training would replace."""
        if self.path.exists() and not self.path.is_dir():
            raise RunError(f"--workdir={self.path} is a file. Name a folder.")
        ours = ("checkpoints", "metrics.jsonl", "results.json", "predictions", "report.html")
        taken = [name for name in ours if (self.path / name).exists()]
        if taken and not self.exists:
            raise RunError(
                f"{self.path} is not a diffjax run, and training would replace its "
                f"{', '.join(taken)}. Choose another --workdir."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out. The system frees the lock if the process dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path / _LOCK, timeout=0):
                yield
        except Timeout as error:
            raise RunError(
                f"Another run is using {self.path}. Wait for it, or choose another --workdir."
            ) from error
        except OSError as error:
            raise RunError(
                f"Cannot write {error.filename or self.path}: {error.strerror or error}. Saved "
                "checkpoints are whole; mend that and run the same command again."
            ) from error
