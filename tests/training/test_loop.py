import errno
import os
import resource
import shutil
import signal
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from diffjax.errors import RunError
from diffjax.runs import checkpoints
from diffjax.runs.checkpoints import Checkpoints
from diffjax.training.interrupts import Interrupted
from tests.training import toy


def saved(workdir):
    return Checkpoints(workdir / "checkpoints")


def assert_same(one, other):
    assert one.keys() == other.keys()
    for key in one:
        np.testing.assert_array_equal(one[key], other[key])


def test_early_stopping_keeps_best_and_latest_and_a_higher_limit_goes_on(tmp_path):
    progress = toy.train(tmp_path, 20, scores=[1, 5, 2, 3], patience=2)
    assert (progress.step, progress.best_step, saved(tmp_path).steps()) == (8, 4, [4, 8])
    assert_same(saved(tmp_path).best_params(), saved(tmp_path).params(4))
    assert toy.train(tmp_path, 20, patience=2).step == 8
    assert toy.train(tmp_path, 21, scores=[9, 1, 1], patience=2).best_step == 10


def test_the_second_stage_starts_from_the_best_of_the_first(tmp_path):
    given = []

    def first_params(best):
        assert_same(best, saved(tmp_path).params(2))
        given.append(best)
        return best

    stages = [toy.stage(), replace(toy.stage(), first_params=first_params)]
    progress = toy.train(tmp_path, 7, stages, scores=[5, 1, 6, 7], patience=1)
    assert (progress.stage, progress.stage_start, progress.step, len(given)) == (1, 4, 7, 1)
    assert len(toy.losses(tmp_path)) == 7


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_first(tmp_path, number):
    def batch(step):
        if step == 3:
            os.kill(os.getpid(), number)
        return toy.batch(step)

    with pytest.raises(Interrupted, match="same command resumes"):
        toy.train(tmp_path, 50, [replace(toy.stage(), batch=batch)], eval_every=50)
    assert saved(tmp_path).steps() == [len(toy.losses(tmp_path))]
    assert saved(tmp_path).steps()[0] in (2, 3, 4)  # batches are loaded ahead


def test_steps_go_on_while_a_checkpoint_is_written_and_do_not_alter_it(tmp_path, monkeypatch):
    save, is_far_ahead = Checkpoints.save, threading.Event()

    def slow_save(*arguments):
        assert is_far_ahead.wait(60)
        save(*arguments)

    def batch(step):
        if step == 14:
            is_far_ahead.set()
        return toy.batch(step)

    monkeypatch.setattr(Checkpoints, "save", slow_save)
    toy.train(tmp_path, 16, [replace(toy.stage(), batch=batch)], scores=[5, 1], eval_every=8)
    monkeypatch.undo()
    toy.train(tmp_path / "plain", 8, eval_every=8)
    assert_same(saved(tmp_path).params(8), saved(tmp_path / "plain").params(8))


def test_a_state_too_large_to_copy_is_saved_before_the_next_step(tmp_path, monkeypatch):
    monkeypatch.setattr("diffjax.training.loop._LARGEST_COPY", 0)
    on_disk = {}

    def batch(step):
        on_disk[step] = saved(tmp_path).steps()
        return toy.batch(step)

    toy.train(tmp_path, 8, [replace(toy.stage(), batch=batch)], eval_every=4)
    assert on_disk[6] == [4]


def test_a_loss_that_turns_nan_stops_the_run_and_is_never_saved(tmp_path):
    def batch(step):
        good = toy.batch(step)
        return good._replace(before=good.before * np.nan) if step == 4 else good

    with pytest.raises(RunError, match=r"loss is nan at step 5.*step 4 is whole"):
        toy.train(tmp_path, 20, [replace(toy.stage(), batch=batch)])
    assert saved(tmp_path).steps() == [2, 4]


def test_losses_that_are_read_together_are_all_logged_at_their_steps(tmp_path):
    toy.train(tmp_path / "together", 21, [toy.with_table(21)], eval_every=21)
    toy.train(tmp_path / "singly", 21, eval_every=21)
    found, expected = (toy.losses(tmp_path / name) for name in ("together", "singly"))
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_a_damaged_latest_checkpoint_is_set_aside(tmp_path, caplog):
    toy.train(tmp_path, 4)
    whole, earlier = saved(tmp_path).params(4), saved(tmp_path).params(2)
    for file in (tmp_path / "checkpoints" / "4" / "params").rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:10])
    assert_same(saved(tmp_path).best_params(), earlier)
    toy.train(tmp_path, 4)
    assert "step 4 is damaged" in caplog.text and list(tmp_path.glob("damaged-checkpoint-4-*"))
    assert_same(saved(tmp_path).params(4), whole)


def test_a_fault_of_the_storage_is_not_taken_for_damage(tmp_path, monkeypatch):
    toy.train(tmp_path, 4)
    load, faults = checkpoints.ocp.load_checkpointables, []

    def stale(*_):
        raise OSError(errno.ESTALE, "Stale file handle")

    monkeypatch.setattr(
        checkpoints.ocp, "load_checkpointables", lambda *a: (faults.pop() if faults else load)(*a)
    )
    faults.append(stale)
    assert saved(tmp_path).restore_latest()[2].step == 4
    faults.append(stale)
    monkeypatch.setattr(Path, "open", stale)
    with pytest.raises(RunError, match=r"Stale file handle.*may be whole"):
        saved(tmp_path).restore_latest()
    assert saved(tmp_path).steps() == [2, 4]


def test_what_a_kill_leaves_behind_is_cleared(tmp_path):
    toy.train(tmp_path, 2)
    folder = tmp_path / "checkpoints"
    shutil.copytree(folder / "2" / "optimizer", folder / "1" / "optimizer")  # half deleted
    shutil.copytree(folder / "2" / "params", folder / "4.orbax-checkpoint-tmp" / "params")
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 3, "loss": 99}\n{"step": 4, "lo')
    toy.train(tmp_path, 4)
    assert len(toy.losses(tmp_path)) == 4 and 99 not in toy.losses(tmp_path)
    assert sorted(path.name for path in folder.iterdir()) == ["2", "4"]


def test_a_disk_that_takes_no_more_leaves_the_last_checkpoint_whole(tmp_path):
    toy.train(tmp_path, 2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def scores():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        yield 1

    try:
        with pytest.raises(RunError, match=r"Could not save step 4.*disk space"):
            toy.train(tmp_path, 4, scores=scores())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved(tmp_path).steps() == [2]
    assert toy.train(tmp_path, 4).step == 4


def test_tensorboard_is_written_on_request(tmp_path):
    toy.train(tmp_path, 2, tensorboard=True)
    (events,) = (tmp_path / "tensorboard").iterdir()
    assert b"dirl_loss" in events.read_bytes()
