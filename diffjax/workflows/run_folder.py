"""The files of a run folder; docs/training.md describes them. No JAX here."""

import contextlib
import dataclasses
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
from diffjax.errors import RunError
from diffjax.settings import FIELDS, Settings

FORMAT_VERSION = 1
_LOCK = ".lock"
_PACKAGES = ("diffjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pillow")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def make_config(
    settings: Settings, data: dict[str, Any], weights_source: str, weights_digest: str
) -> dict[str, Any]:
    backbone = dataclasses.asdict(settings.features)
    return {
        "format_version": FORMAT_VERSION,
        "settings": dataclasses.asdict(settings),
        "data": data,
        "backbone": backbone | {"weights": weights_source, "weights_sha256": weights_digest},
        "versions": _versions(),
        "command": shlex.join([Path(sys.orig_argv[0]).name, *sys.orig_argv[1:]]),
    }


class RunFolder:
    def __init__(self, path: Path | str):
        self.path = Path(path).expanduser()
        self.checkpoints = self.path / "checkpoints"

    @property
    def exists(self) -> bool:
        return (self.path / "config.json").is_file()

    def read_json(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_text("utf-8"))
        except (OSError, ValueError) as error:
            raise self._unreadable(name, error) from error

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        try:
            return safetensors.load_file(self.path / f"{name}.safetensors")
        except (OSError, SafetensorError) as error:
            raise self._unreadable(f"{name}.safetensors", error) from error

    def write_arrays(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        atomic.write_bytes(self.path / f"{name}.safetensors", safetensors.save(dict(arrays)))

    def _unreadable(self, name: str, error: Exception) -> RunError:
        return RunError(
            f"Cannot read {self.path / name} ({error}). Restore it from a copy of the run, or "
            "train again in a new --workdir."
        )

    def config(self) -> dict[str, Any]:
        if not self.exists:
            problem = "has no config.json" if self.path.exists() else "does not exist"
            raise RunError(f"{self.path} {problem}. Give --workdir the folder of a trained run.")
        config = self.read_json("config.json")
        if not isinstance(config, dict) or not {"format_version", "settings"} <= config.keys():
            raise RunError(f"{self.path}/config.json is not diffjax's. Choose another --workdir.")
        if config["format_version"] != FORMAT_VERSION:
            raise RunError(
                f"{self.path} has format version {config['format_version']}, and this diffjax "
                f"reads version {FORMAT_VERSION}. Upgrade diffjax."
            )
        return config

    def settings(self) -> Settings:
        stored = self.config()["settings"]
        if unknown := sorted(stored.keys() - FIELDS.keys()):
            raise RunError(
                f"{self.path}/config.json has settings that this diffjax lacks "
                f"({', '.join(unknown)}). Upgrade diffjax."
            )
        return Settings(**stored)

    def require_fit(self, settings: Settings) -> None:
        """Refuses a folder that holds something else, or a run with other settings."""
        if self.path.exists() and not self.path.is_dir():
            raise RunError(f"--workdir={self.path} is a file. Name a folder.")
        if not self.exists:
            ours = ("checkpoints", "metrics.jsonl", "results.json", "predictions", "report.html")
            if taken := [name for name in ours if (self.path / name).exists()]:
                raise RunError(
                    f"{self.path} is not a diffjax run, and training would replace its "
                    f"{', '.join(taken)}. Choose another --workdir."
                )
            return
        stored = self.settings()
        differences = [
            f"--{name}={getattr(stored, name)} (now {getattr(settings, name)})"
            for name, field in FIELDS.items()
            if not field.metadata["free"] and getattr(stored, name) != getattr(settings, name)
        ]
        if differences:
            raise RunError(
                f"{self.path} holds a run with other settings: {', '.join(differences)}. "
                "Repeat its settings to resume it, or choose another --workdir."
            )

    def require_same_inputs(self, config: dict[str, Any]) -> None:
        stored = self.config()
        for part, key, what in (
            ("data", "fingerprint", "other data"),
            ("backbone", "weights_sha256", "other backbone weights"),
        ):
            if stored[part][key] != config[part][key]:
                raise RunError(
                    f"{self.path} holds a run that was trained with {what}. Go back to those to "
                    "resume it, or choose another --workdir."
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
