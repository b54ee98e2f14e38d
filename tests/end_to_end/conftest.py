import functools
import os
import runpy
import subprocess
import sys

import pytest

import diffjax
from diffjax.inference import loading, network
from diffjax.training import plan
from tests import yards
from tests.layouts import write_layout

TINY = {
    "image_height": 32,
    "image_width": 48,
    "stage": 2,
    "width": 16,
    "attention_heads": 2,
    "feed_forward": 16,
    "decoder_layers": 1,
    "batch_size": 4,
    "captions_per_pair": 1,
    "max_length": 4,
    "max_vocabulary": 6,
    "steps": 30,
    "eval_every": 10,
}


class Command:
    """Runs the real entry points in a process of their own, which takes seconds to start."""

    tiny = TINY
    tiny_flags = (*(f"--{name}={value}" for name, value in TINY.items()), "--nometeor")

    def start(self, *arguments, module="diffjax", **environment):
        return subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, *arguments, **options):
        process = self.start(*arguments, **options)
        printed = process.communicate(timeout=600)
        return process.returncode, *printed

    def output(self, *arguments, **options):
        status, output, errors = self.finish(*arguments, **options)
        assert status == 0, errors
        return output

    def error(self, *arguments, **options):
        status, output, errors = self.finish(*arguments, **options)
        assert status > 0 and not output
        assert "Traceback" not in errors and errors.count("error: ") >= 1, errors
        return errors


@pytest.fixture(scope="session", autouse=True)
def _shared_networks():
    """A network holds no weights, and tracing its programs again would take seconds each time."""
    network_of = functools.lru_cache(16)(network.network_of)
    with pytest.MonkeyPatch.context() as patch:
        for module in (loading, plan):
            patch.setattr(module, "network_of", network_of)
        yield


@pytest.fixture(scope="session")
def command():
    return Command()


@pytest.fixture(scope="session")
def pairs_csv(shared_folder):
    return shared_folder("pairs", lambda folder: write_layout("pairs", folder)) / "pairs.csv"


@pytest.fixture(scope="session")
def run(pairs_csv, shared_folder):
    """A run of the default model on a user's own pairs, which tests must leave as it is."""

    def train(workdir):
        diffjax.train(workdir, data=pairs_csv, meteor=False, **TINY)

    return shared_folder("my run", train)


@pytest.fixture(scope="session")
def yard_run(shared_folder):
    """A run of the default model that has learned tests/yards.py, beside its data."""

    def train(folder):
        diffjax.train(folder / "run", data=yards.write_yards(folder), **yards.SMALL)

    return shared_folder("private yards", train) / "run"


@pytest.fixture(scope="session")
def dirl_run(shared_folder):
    """Two steps of a paper's model."""
    flags = TINY | {"dataset": "shapes", "world_size": 12, "model": "dirl", "normalise": "zca"}
    return shared_folder("dirl", lambda run: diffjax.train(run, max_steps=2, meteor=False, **flags))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in this process, and returns its exit status, output and errors."""

    def run(*arguments, module="diffjax"):
        monkeypatch.setattr(sys, "argv", [module, *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module(module, run_name="__main__")
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def in_process(cli):
    """Like `command`, for tests that need no new process."""
    command = Command()
    command.finish = cli
    return command
