"""The one reader and writer of a run folder. No JAX here."""

import contextlib
import functools
import hashlib
import json
import operator
import platform
import re
import shlex
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors import numpy as safetensors

from diffjax import atomic
from diffjax.errors import DataError, RunError
from diffjax.files.json_files import read_json
from diffjax.runs import names

FORMAT_VERSION = 1
EVALUATE_AGAIN = "run `diffjax evaluate` on this run to write it again"
_RESTORE = "restore it from a copy of the run, or train again in a new --workdir"
_PACKAGES = ("diffjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pillow")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def checksum(arrays: Iterable[Any]) -> int:
    """Neither safetensors nor orbax notices every run of zeros that a bad disk leaves."""
    crc = 0
    for array in arrays:
        crc = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, crc)
    return crc


def saved_steps(checkpoints: Path) -> list[int]:
    """Orbax gives a folder its plain name only once it is complete."""
    return sorted(int(path.name) for path in checkpoints.glob("*") if path.name.isdigit())


def _json_digest(value: Any) -> str:
    """Of what a file says, since git and editors change its line endings and spacing."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class RunFolder:
    """Names are relative to the folder. `run` is the run that a subfolder belongs to."""

    def __init__(self, path: Path | str, run: Path | None = None):
        self.path = Path(path).expanduser()
        self._run = run or self.path
        self.checkpoints = self.path / names.CHECKPOINTS

    @property
    def exists(self) -> bool:
        return self.has(names.CONFIG)

    @property
    def is_export(self) -> bool:
        return self.exists and self.config().get("exported") is True

    @property
    def is_imported(self) -> bool:
        """It holds a model that was trained elsewhere, and so no checkpoint and no detector."""
        return self.exists and "imported" in self.config()

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def read_json(self, name: str, kind: type = dict, remedy: str = _RESTORE) -> Any:
        try:
            value = read_json(self.path / name, "utf-8")
        except DataError as error:
            raise RunError(f"{error}. Or {remedy}.") from None
        if not isinstance(value, kind):
            wanted = "object" if kind is dict else "list"
            raise RunError(f"{self.path / name} should hold a JSON {wanted}; {remedy}.")
        return value

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        path = self.path / names.arrays(name)
        try:
            with safe_open(path, "numpy") as file:
                arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
                stored = (file.metadata() or {}).get("crc32")
        except (OSError, SafetensorError, TypeError) as error:
            raise RunError(f"Cannot read {path} ({error}); {_RESTORE}.") from error
        if stored not in (None, str(checksum(arrays[key] for key in sorted(arrays)))):
            raise self.damaged(path.name)
        return arrays

    def damaged(self, name: str) -> RunError:
        return RunError(f"{self.path / name} is damaged; {_RESTORE}.")

    def missing(self, name: str) -> RunError:
        return RunError(f"{self.path / name} is missing; {_RESTORE}.")

    def digest(self, name: str) -> str:
        if name == names.CONFIG:
            return _json_digest(self.config() | {"files": None})
        if name.endswith(".json"):
            return _json_digest(self.read_json(name, object))
        with (self.path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def listed_files(self) -> dict[str, str]:
        """Their digests by name. The first two releases listed none."""
        listed = self.config().get("files", {})
        if not isinstance(listed, dict) or any(Path(x).anchor or ".." in x for x in listed):
            raise self.damaged(names.CONFIG)
        return listed

    def require_listed_files(self) -> None:
        for name, digest in self.listed_files().items():
            if not self.has(name):
                raise self.missing(name)
            if self.digest(name) != digest:
                raise RunError(
                    f"{self.path / name} is damaged, edited or from another model; restore it "
                    f'from a copy. To keep an edit, delete its line under "files" in config.json.'
                )

    def subfolder(self, name: str) -> "RunFolder":
        return RunFolder(self.path / name, self._run)

    def require_inside(self, folder: str) -> None:
        """A received run could hold a link that leads our writing elsewhere."""
        if not (self.path / folder).resolve().is_relative_to(self._run.resolve()):
            raise RunError(
                f"{self.path / folder} leads out of the run through a link, and diffjax writes "
                "nothing outside a run. Replace the link by a folder."
            )

    def write_bytes(self, name: str, content: bytes) -> None:
        self.require_inside(str(Path(name).parent))
        atomic.write_bytes(self.path / name, content)

    def write_json(self, name: str, value: Any, indent: int | None = 1) -> None:
        self.require_inside(str(Path(name).parent))
        atomic.write_json(self.path / name, value, indent)

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        contiguous = {key: np.asarray(array, order="C") for key, array in arrays.items()}
        crc = {"crc32": str(checksum(contiguous[key] for key in sorted(contiguous)))}
        self.write_bytes(names.arrays(name), safetensors.save(contiguous, crc))

    def config(self) -> dict[str, Any]:
        if not self.exists:
            problem = "has no config.json" if self.path.is_dir() else "is not a folder"
            inside = sorted(str(path.parent) for path in self.path.glob(f"*/{names.CONFIG}"))
            hint = f", such as {inside[0]}" if inside else ""
            raise RunError(
                f"{self.path} {problem}, so it is not a run. Give a training --workdir{hint}."
            )
        config = self.read_json(names.CONFIG)
        parts = (config.get("settings"), config.get("data", {}))
        if "format_version" not in config or not all(isinstance(part, dict) for part in parts):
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

    def recorded(self, *keys: str) -> Any:
        """A value of config.json, by the keys that lead to it."""
        try:
            return functools.reduce(operator.getitem, keys, self.config())
        except (KeyError, TypeError):
            raise self.damaged(names.CONFIG) from None

    def write_config(self, **parts: Any) -> None:
        """Makes the folder a run, so it comes after the files that a run needs."""
        command = shlex.join([Path(sys.orig_argv[0]).name, *sys.orig_argv[1:]])
        files = {name: self.digest(name) for name in names.LISTED if self.has(name)}
        facts = {"files": files, "versions": _versions(), "command": command}
        self.write_json(names.CONFIG, {"format_version": FORMAT_VERSION, **parts, **facts})

    def results(self) -> dict[str, Any]:
        """The summaries by split, and `run`; empty before the first scoring."""
        if not self.has(names.RESULTS):
            return {}
        results = self.read_json(names.RESULTS, remedy=EVALUATE_AGAIN)
        for name, part in results.items():
            if not isinstance(part, dict):
                path = self.path / names.RESULTS
                raise RunError(
                    f"{path}: {name!r} does not hold scores; delete the file and {EVALUATE_AGAIN}."
                )
        return results

    def log(self) -> list[dict[str, Any]]:
        """The logged steps. Training may be writing just now, so a broken line is no error."""
        path = self.path / names.LOG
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
        # Path has made one slash of an address's two. A drive's name has a single letter.
        if re.match(r"[a-z][a-z0-9]+:/", self.path.as_posix()) and not self.exists:
            raise RunError(
                "--workdir takes a folder, not an address such as gs://BUCKET. Mount the bucket, "
                "or train on a disk and copy the run."
            )
        if self.path.exists() and not self.path.is_dir():
            raise RunError(f"--workdir={self.path} is a file. Name a folder.")
        if self.is_export or self.is_imported:
            kind = "an export" if self.is_export else "an imported run"
            raise RunError(
                f"{self.path} is {kind}, which cannot be resumed. To train on from it, choose "
                f"another --workdir and give --init_from={self.path}."
            )
        ours = (names.CHECKPOINTS, names.LOG, names.RESULTS, names.PREDICTIONS, names.REPORT)
        taken = [name for name in ours if (self.path / name).exists()]
        if taken and not self.exists:
            raise RunError(
                f"{self.path} is not a diffjax run, and training would replace its "
                f"{', '.join(taken)}. Choose another --workdir."
            )

    def is_in_use(self) -> bool:
        if not self.path.is_dir():
            return False
        try:
            with self.locked():
                return False
        except RunError as error:
            return isinstance(error.__cause__, Timeout)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out. The system frees the lock if the process dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if (self.path / names.LOCK).is_symlink():
                (self.path / names.LOCK).unlink()
            with FileLock(self.path / names.LOCK, timeout=0):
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
