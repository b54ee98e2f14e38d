"""metrics.jsonl, the progress bar and TensorBoard."""

import json
import logging
import time
from pathlib import Path
from typing import Any

from tqdm import tqdm

from diffjax.errors import SettingsError
from diffjax.runs import RunFolder, names

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_NOTES = 30


def summary_writer_class() -> Any:
    try:
        from tensorboardX import SummaryWriter
    except ImportError as error:
        raise SettingsError("--tensorboard needs a package: pip install tensorboardX") from error
    return SummaryWriter


class TrainingLog:
    def __init__(self, workdir: Path, step: int, last_step: int, tensorboard: bool):
        self._path = workdir / names.LOG
        run = RunFolder(workdir)
        # Without a torn line, or the steps that a resumed run is about to take again.
        kept = (json.dumps(line) + "\n" for line in run.log() if line["step"] <= step)
        run.write_bytes(self._path.name, "".join(kept).encode())
        self._board = None
        if tensorboard:
            self._board = summary_writer_class()(
                str(workdir / names.TENSORBOARD), purge_step=step + 1
            )
        self._bar = tqdm(total=last_step, initial=step, desc="training", unit="step", disable=None)
        self._last_step, self._last_note = last_step, time.monotonic()
        # Step and time. Estimates count from here, because the first step includes compilation.
        self._first_line: tuple[int, float] | None = None
        self._shown: dict[str, str] = {}

    def advance(self) -> None:
        if self._first_line is None:
            self._bar.unpause()  # which forgets the time that compilation took
        self._bar.update()

    def write(self, step: int, values: dict[str, float]) -> None:
        # One unbuffered write a line, so that a kill cannot tear it.
        with self._path.open("ab", buffering=0) as file:
            file.write(json.dumps({"step": step, **values}).encode() + b"\n")
        if self._board is not None:
            for name, value in values.items():
                self._board.add_scalar(name, value, step)
        self._shown |= {k: f"{v:.3f}" for k, v in values.items() if k == "loss" or "val_" in k}
        self._bar.set_postfix(self._shown, refresh=False)
        if self._bar.disable:
            self._note(step)
        self._first_line = self._first_line or (step, time.monotonic())

    def _note(self, step: int) -> None:
        """Stands in for the bar where standard error is not a terminal."""
        now = time.monotonic()
        if now - self._last_note < _SECONDS_BETWEEN_NOTES and step != self._last_step:
            return
        self._last_note = now
        shown = [f"{name} {value}" for name, value in self._shown.items()]
        if self._first_line is not None:
            first, then = self._first_line
            remaining = (now - then) / (step - first) * (self._last_step - step)
            shown.append(f"{tqdm.format_interval(remaining)} remaining")
        logger.info("step %d/%d, %s", step, self._last_step, ", ".join(shown))

    def close(self) -> None:
        self._bar.close()
        if self._board is not None:
            self._board.close()
