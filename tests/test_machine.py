"""A container's limits, a shared GPU and a full disk."""

import errno
import os

import pytest

from diffjax import atomic, threads
from diffjax.cli import main


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, files, cores):
    for name, text in files.items():
        atomic.write_text(tmp_path / name, text)
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert threads.cores() == cores


@pytest.mark.parametrize(
    ("command", "own", "setting"),
    [
        ("serve", None, "false"),
        ("caption", None, "false"),
        ("caption", "true", "true"),
        ("train", None, None),
    ],
)
def test_only_training_takes_most_of_a_gpu(monkeypatch, command, own, setting):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.setattr(os, "environ", {name: own} if own else {})
    with pytest.raises(SystemExit):
        main._dispatch([command, "--help"])
    assert os.environ.get(name) == setting


def test_a_full_disk_names_the_file(tmp_path):
    with (
        pytest.raises(OSError, match=r"No space.*mine\.tif"),
        atomic.replacing(tmp_path / "mine.tif"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert not list(tmp_path.iterdir())
