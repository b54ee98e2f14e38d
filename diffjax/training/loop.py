"""The training loop: stages, validation, early stopping, saving and resuming."""

import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from diffjax.allocation import release_outgrown_memory
from diffjax.devices import on_cpu
from diffjax.errors import RunError
from diffjax.records import Weights
from diffjax.runs import names
from diffjax.runs.checkpoints import Checkpoints, Progress
from diffjax.threads import cores, in_order
from diffjax.training import parallel
from diffjax.training.interrupts import Interrupted, deferred_signals
from diffjax.training.log import TrainingLog
from diffjax.training.packing import Bundle, Losses, Packed, on_packed
from diffjax.training.state import Batch, TrainState
from diffjax.training.step import TrainStep
from diffjax.training.tables import Table

logger = logging.getLogger(__name__)

# The host reads a step's loss only when this many later steps are queued, so no device idles.
_STEPS_AHEAD = 2
_STEPS_READ_TOGETHER = 8
_MOST_LOADERS = 8
_LARGEST_COPY = 2**29  # bytes


@dataclass(frozen=True)
class Stage:
    name: str
    step: TrainStep
    constants: Any
    batch: Callable[[int], Batch]  # this host's share of the batch that follows so many steps
    first_params: Callable[[Weights], Weights]  # given the best of the stage before
    ends_by: int | None = None  # the step of the run
    length: int | None = None  # its own steps
    keeps_optimizer: bool = False  # it goes on with the moments that the best model had
    table: Table | None = None  # to be held on the devices; batches then name its rows


@dataclass(frozen=True)
class LoopConfig:
    last_step: int
    eval_every: int
    patience: int
    checkpoint_every: int = 0
    log_every: int = 25
    parallel: str = "pmap"
    tensorboard: bool = False
    devices: int = 0  # all


Validate = Callable[[Weights], tuple[float, dict[str, float]]]
"""params -> a score, higher being better, and the values to log."""


def losses_due(queued: int, table: Table | None) -> int:
    """How many to read now. With a table, a queued step holds no memory, so the host waits less."""
    due = max(0, queued - _STEPS_AHEAD)
    return due if table is None or due >= _STEPS_READ_TOGETHER else 0


class Trainer:
    def __init__(
        self, workdir: Path, stages: Sequence[Stage], validate: Validate, config: LoopConfig
    ):
        self._workdir, self._stages = workdir, stages
        self._validate, self._config = validate, config
        self._checkpoints = Checkpoints(workdir / names.CHECKPOINTS)
        self._parallel = parallel.make_parallel(config.parallel, config.devices)
        self._progress = Progress()
        self._state: Any = None
        self._log: TrainingLog | None = None
        self._queued: deque[tuple[int, Losses]] = deque()
        self._unlogged: list[dict[str, float]] = []
        self._saver = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None

    def run(self) -> Progress:
        """Trains from wherever the workdir stands to the last step, or until nothing improves."""
        config = self._config
        self._resume()
        if self._is_finished():
            return self._progress
        if self._progress.stopped_early_under:
            self._update(stopped_early_under=0)
            if self._is_in_last_stage():
                self._update(validations_without_gain=0)
        with contextlib.ExitStack() as stack:
            signals = stack.enter_context(deferred_signals())
            stack.enter_context(self._saver)  # Even after an error, a save that has begun ends.
            if parallel.is_first_host():
                step = self._progress.step
                self._log = TrainingLog(self._workdir, step, config.last_step, config.tensorboard)
                stack.callback(self._log.close)
            while not self._is_finished():
                if self._stage_is_over():
                    self._begin_stage(self._progress.stage + 1, self._checkpoints.best_params())
                self._run_stage(signals)
                self._finish_saving()
        if self._progress.stopped_early_under and self._is_out_of_patience():
            logger.info("Stopped early: no gain in %d validations.", config.patience)
        return self._progress

    def _update(self, **changes: Any) -> None:
        self._progress = replace(self._progress, **changes)

    def _is_finished(self) -> bool:
        if self._is_in_last_stage() and self._is_at_stage_end():
            return True
        progress = self._progress
        return max(progress.step, progress.stopped_early_under) >= self._config.last_step

    def _stage_is_over(self) -> bool:
        return self._is_out_of_patience() or self._is_at_stage_end()

    def _is_in_last_stage(self) -> bool:
        return self._progress.stage == len(self._stages) - 1

    def _is_out_of_patience(self) -> bool:
        return 0 < self._config.patience <= self._progress.validations_without_gain

    def _is_at_stage_end(self) -> bool:
        progress, stage = self._progress, self._stages[self._progress.stage]
        end = stage.ends_by if stage.length is None else progress.stage_start + stage.length
        return end is not None and progress.step >= end

    def _resume(self) -> None:
        restored = self._checkpoints.restore_latest()
        steps = parallel.from_all_hosts(restored[2].step if restored else 0)
        if len(set(steps)) > 1:
            raise RunError(
                f"The hosts restored the steps {steps.astype(int).tolist()}, not one and the same. "
                f"They must all see one {self._workdir}, on a shared file system."
            )
        if restored is None:
            self._begin_stage(0, {})
            return
        params, leaves, self._progress = restored
        if self._progress.best_step not in self._checkpoints.steps():
            self._update(best_step=0, best_score=None)
        if self._is_finished():
            logger.info("Training ended at step %d; raise --max_steps to go on.", restored[2].step)
            return
        logger.info("Resuming after step %d.", self._progress.step)
        state = TrainState(params, self._optimizer_state(self._progress.stage, params, leaves))
        self._state = self._parallel.place_state(Packed.of(state))

    def _optimizer_state(self, stage: int, params: Weights, leaves: list[Any]) -> Any:
        shapes = jax.eval_shape(self._stages[stage].step.optimizer.init, params)
        return jax.tree.unflatten(jax.tree.structure(shapes), leaves)

    def _begin_stage(self, index: int, earlier: Weights) -> None:
        self._state = None  # frees the last stage's memory first
        stage = self._stages[index]
        logger.info("Training with %s.", stage.name)
        params = stage.first_params(earlier)
        moments = None
        if stage.keeps_optimizer:
            leaves = self._checkpoints.optimizer(self._progress.best_step or self._progress.step)
            moments = self._optimizer_state(index - 1, earlier, leaves)
        self._state = parallel.first_state(self._parallel, params, stage.step.optimizer, moments)
        self._update(stage=index, stage_start=self._progress.step, validations_without_gain=0)

    def _batches(self, stage: Stage) -> Generator[Bundle, None, None]:
        """Loads and transfers batches while the steps before them run."""

        def load(step: int) -> Bundle:
            return self._parallel.place_batch(stage.batch(step))

        steps = range(self._progress.step, self._config.last_step)
        is_light = stage.table is not None or on_cpu()
        return in_order(load, steps, 1 if is_light else min(cores(), _MOST_LOADERS))

    def _run_stage(self, signals: list[int]) -> None:
        config, stage = self._config, self._stages[self._progress.stage]
        held = self._parallel.hold(stage.constants, stage.table)
        take_step = self._parallel.compile(on_packed(stage.step), self._state)
        clock, frees_buffers = time.monotonic() - self._progress.seconds, on_cpu()
        with contextlib.closing(self._batches(stage)) as batches:
            for batch in batches:
                step = self._progress.step + 1
                self._state, metrics = take_step(self._state, held, batch, np.int32(step))
                self._queued.append((step, metrics))
                self._update(step=step, seconds=time.monotonic() - clock)
                if frees_buffers:
                    release_outgrown_memory()

                signal_number = self._agreed_signal(signals)
                ends = step == config.last_step or self._is_at_stage_end()
                validates = ends or step % config.eval_every == 0
                is_due = config.checkpoint_every > 0 and step % config.checkpoint_every == 0
                if validates or is_due or signal_number:
                    self._checkpoint(validates)
                else:
                    for _ in range(losses_due(len(self._queued), stage.table)):
                        self._read_metrics()
                if self._saving is not None and self._saving.done():
                    self._await_save()
                if signal_number:
                    self._finish_saving()
                    raise Interrupted(signal_number, step)
                if self._stage_is_over():
                    return

    def _agreed_signal(self, signals: list[int]) -> int:
        """All hosts must stop at one step; they ask each other only now and then."""
        if jax.process_count() > 1 and self._progress.step % self._config.log_every:
            return 0
        return int(parallel.from_all_hosts(signals[0] if signals else 0).max())

    def _read_metrics(self, write: bool = True) -> None:
        step, metrics = self._queued.popleft()
        values = metrics.read()
        if not math.isfinite(values["loss"]):
            raise self._diverged(f"The loss is {values['loss']} at step {step}")
        self._unlogged.append(values)
        if self._log is not None:
            self._log.advance()
        if write and (step == 1 or step % self._config.log_every == 0):
            self._write_line(step, {})

    def _write_line(self, step: int, validation: dict[str, float]) -> None:
        """Each loss is the mean since the line before."""
        rows, self._unlogged = self._unlogged, []
        if self._log is not None:
            means = {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}
            self._log.write(step, means | validation)

    def _diverged(self, symptom: str) -> RunError:
        self._await_save()
        saved = self._checkpoints.steps()
        kept = f"The checkpoint of step {saved[-1]} is whole." if saved else "Nothing was saved."
        return RunError(
            f"{symptom}: training has diverged to NaN or infinity. {kept} Try a lower "
            "--learning_rate, or --clip_norm=1, in a new --workdir."
        )

    def _checkpoint(self, validates: bool) -> None:
        step, best_before = self._progress.step, self._progress.best_step
        while self._queued:
            self._read_metrics(write=len(self._queued) > 1 or not validates)
        self._await_save()
        state = parallel.to_host(self._state).unpacked()
        if not all(np.isfinite(array).all() for array in jax.tree.leaves(state)):
            raise self._diverged(f"Some weights are not finite after step {step}")
        if validates:
            self._judge(state.params)
        if parallel.is_first_host():
            # Where this one is the best, the one before stays in case this one is damaged.
            spare = best_before or max(self._checkpoints.steps(), default=0)
            self._begin_saving(state, spare)

    def _begin_saving(self, state: TrainState, spare: int) -> None:
        # On a CPU, these arrays are the very ones that the next step overwrites.
        waits = on_cpu() and sum(x.nbytes for x in jax.tree.leaves(state)) > _LARGEST_COPY
        if on_cpu() and not waits:
            state = jax.tree.map(np.array, state)
        self._saving = self._saver.submit(self._checkpoints.save, *state, self._progress, spare)
        if waits:
            self._await_save()

    def _await_save(self) -> None:
        saving, self._saving = self._saving, None
        if saving is not None:
            saving.result()

    def _finish_saving(self) -> None:
        self._await_save()
        parallel.wait_for_all_hosts()

    def _judge(self, params: Weights) -> None:
        progress = self._progress
        score, values = self._validate(params)
        score = float(parallel.from_all_hosts(score)[0])
        if not math.isfinite(score):
            raise self._diverged(f"The validation loss is not finite at step {progress.step}")
        self._write_line(progress.step, values)
        # A tie goes to the later model: on a small set, the score often stays put for long.
        if progress.best_score is None or score >= progress.best_score:
            self._update(best_step=progress.step, best_score=score)
        if progress.best_score is None or score > progress.best_score:
            self._update(validations_without_gain=0)
        elif progress.step % self._config.eval_every == 0:
            self._update(validations_without_gain=progress.validations_without_gain + 1)
        if self._stage_is_over() and self._is_in_last_stage():
            self._update(stopped_early_under=self._config.last_step)
