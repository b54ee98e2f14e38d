"""Checkpoints: the latest, and the best before it. The only file that knows orbax.

A checkpoint has the items `params` (arrays by name), `optimizer` (a list of arrays) and
`progress`. It holds whole arrays, and so suits any number of devices and hosts.
"""

import contextlib
import dataclasses
import logging
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from orbax.checkpoint import v1 as ocp

from diffjax.errors import RunError
from diffjax.records import Weights
from diffjax.runs.folder import checksum, saved_steps

logger = logging.getLogger(__name__)

_CHECKSUMS = "crc32"  # in `progress`; the first runs have none


@dataclasses.dataclass(frozen=True)
class Progress:
    """Where a run stands. It is saved with every checkpoint."""

    step: int = 0
    stage: int = 0
    stage_start: int = 0
    best_step: int = 0  # 0 until the first validation
    best_score: float | None = None
    validations_without_gain: int = 0
    stopped_early_under: int = 0  # the step limit at the time, so that a higher one goes on
    seconds: float = 0.0


class _DamageError(RunError):
    """Its files can be read, and do not hold a checkpoint."""


@contextlib.contextmanager
def _this_host_alone() -> Iterator[None]:
    """Also holds back orbax's own log, which repeats each error with several tracebacks."""
    context = ocp.Context()
    context.multiprocessing.primary_host = jax.process_index()
    context.multiprocessing.active_processes = {jax.process_index()}
    loggers = [logging.getLogger(name) for name in ("absl", "asyncio")]
    levels = [each.level for each in loggers]
    try:
        for each in loggers:
            each.setLevel(logging.CRITICAL)
        with context:
            yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)


def _reason(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]


def _read(path: Path, names: tuple[str, ...]) -> dict[str, Any]:
    with _this_host_alone():
        items = ocp.load_checkpointables(path, dict.fromkeys((*names, "progress")))
    for name, crc in items["progress"].pop(_CHECKSUMS, {}).items():
        if name in items and checksum(jax.tree.leaves(items[name])) != crc:
            raise ValueError(f"the checksum of its {name} is wrong")
    return items | {"progress": Progress(**items["progress"])}


def _require_readable(path: Path) -> None:
    try:
        for file in filter(Path.is_file, path.rglob("*")):
            with file.open("rb") as content:
                while content.read(2**24):
                    pass
    except OSError as error:
        raise RunError(
            f"Cannot read the checkpoint {path} ({error}). It may be whole, and was left as it "
            "is; check the storage and run the command again."
        ) from error


class Checkpoints:
    def __init__(self, folder: Path):
        self.folder = folder.resolve()

    def steps(self) -> list[int]:
        return saved_steps(self.folder)

    def save(self, params: Weights, optimizer: Any, progress: Progress, also_keep: int) -> None:
        items: dict[str, Any] = {"params": params, "optimizer": jax.tree.leaves(optimizer)}
        crcs = {name: checksum(jax.tree.leaves(item)) for name, item in items.items()}
        items["progress"] = dataclasses.asdict(progress) | {_CHECKSUMS: crcs}
        try:
            with (
                _this_host_alone(),
                ocp.training.Checkpointer(
                    self.folder,
                    save_decision_policy=ocp.training.save_decision_policies.FixedIntervalPolicy(1),
                    preservation_policy=ocp.training.preservation_policies.CustomSteps(
                        [progress.step, also_keep]
                    ),
                    cleanup_tmp_directories=True,
                ) as checkpointer,
            ):
                checkpointer.save_checkpointables(progress.step, items)
        except Exception as error:  # Tensorstore reports a full disk as a ValueError.
            is_full = re.search("(?i)no space|quota|too large", f"{error} {_reason(error)}")
            remedy = "free some disk space" if is_full else "mend that cause"
            raise RunError(
                f"Could not save step {progress.step} in {self.folder}: {_reason(error)}. Earlier "
                f"checkpoints are whole; {remedy} and run the same command again."
            ) from error

    def _load(self, step: int, *names: str) -> dict[str, Any]:
        """Orbax's errors do not tell damage from a passing fault, so damage must show twice."""
        path = self.folder / str(step)
        with contextlib.suppress(Exception):
            return _read(path, names)
        _require_readable(path)
        try:
            return _read(path, names)
        except MemoryError:
            raise
        except Exception as error:  # Damage shows as any of a dozen exception types.
            raise _DamageError(
                f"The checkpoint {path} is damaged ({_reason(error)}). Restore it from a copy, "
                "or run the training command again to go on from an earlier checkpoint."
            ) from error

    def progress(self, step: int) -> Progress:
        return self._load(step)["progress"]

    def params(self, step: int) -> Weights:
        return self._load(step, "params")["params"]

    def optimizer(self, step: int) -> list[Any]:
        return self._load(step, "optimizer")["optimizer"]

    def best_params(self) -> Weights:
        """The best model so far; before any validation, the latest."""
        if not (steps := self.steps()):
            raise RunError(
                f"{self.folder} holds no checkpoint yet. Run the training command again."
            )
        try:
            best = self.progress(steps[-1]).best_step
            return self.params(best if best in steps else steps[-1])
        except _DamageError as error:
            for step in reversed(steps):
                with contextlib.suppress(_DamageError):
                    params = self.params(step)
                    logger.warning("%s Using the model of step %d.", error, step)
                    return params
            raise

    def restore_latest(self) -> tuple[Weights, list[Any], Progress] | None:
        """The newest checkpoint that is whole. Damaged newer ones are set aside, not deleted."""
        damaged: dict[int, RunError] = {}
        for step in reversed(self.steps()):
            try:
                items = self._load(step, "params", "optimizer", "progress")
            except _DamageError as error:
                damaged[step] = error
                continue
            for bad in damaged:
                aside = self.folder.with_name(f"damaged-checkpoint-{bad}-{uuid.uuid4().hex[:6]}")
                with contextlib.suppress(FileNotFoundError):  # another host was quicker
                    (self.folder / str(bad)).rename(aside)
                logger.warning(
                    "The checkpoint of step %d is damaged and was moved to %s; going on from "
                    "step %d.",
                    *(bad, aside, step),
                )
            return items["params"], items["optimizer"], items["progress"]
        if damaged:
            raise RunError(
                f"Every checkpoint in {self.folder} is damaged. Restore one from a copy, or move "
                "the folder away to train from the start."
            ) from damaged[max(damaged)]
        return None
