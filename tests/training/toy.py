"""A tiny problem for the loop's tests. As one of two hosts: WORKDIR MODE STEPS PORT ID."""

import functools
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from diffjax.cli.hosts import join_hosts
from diffjax.features.normaliser import fit_normaliser
from diffjax.inference.network import Network
from diffjax.settings import Settings
from diffjax.training import parallel
from diffjax.training.loop import LoopConfig, Stage, Trainer
from diffjax.training.stages import make_step
from diffjax.training.state import Batch
from diffjax.training.step import Constants
from diffjax.training.tables import Table

# The feed-forward matrices are large enough to be split among devices.
SETTINGS = {"stage": 1, "image_height": 16, "image_width": 16, "dropout": 0.0, "width": 16}
SETTINGS |= {"decoder_layers": 1, "feed_forward": 1024, "schedule": "constant", "epsilon": 1e-3}


def whole_batch(step):
    rng = np.random.default_rng(step)
    tokens = rng.integers(1, 9, (8, 1, 5), np.int32)
    tokens[:3, :, 3:] = 0
    return Batch(*rng.normal(size=(2, 8, 4, 4, 64)).astype("f4"), tokens, np.arange(8, dtype="i4"))


def batch(step):
    return Batch(*(x[parallel.host_share(8)] for x in whole_batch(step)[:4]))


@functools.cache
def stage(model="dirl", **changes):
    network = Network(Settings(model=model, **SETTINGS | changes), 9)
    rng = np.random.default_rng(0)
    shapes = network.template.shapes
    weights = {k: rng.normal(0, 0.2, v.shape).astype("f4") for k, v in shapes.items()}
    constants = Constants(fit_normaliser("none", [], 64))
    return Stage("toys", make_step(network), constants, batch, lambda best: best or weights)


def with_table(steps=10):
    """The same batches, from features that the devices hold."""
    grids = np.concatenate([side for step in range(steps) for side in whole_batch(step)[:2]])

    def rows(step):
        before, after = (16 * step + np.arange(16, dtype="i4")).reshape(2, 8)[
            :, parallel.host_share(8)
        ]
        return batch(step)._replace(before=before, after=after)

    return replace(stage(), batch=rows, table=Table(grids, np.arange(len(grids))))


def train(workdir, last_step, stages=None, scores=None, **config):
    scores = iter(scores or range(1000))
    loop = LoopConfig(last_step, **{"eval_every": 2, "patience": 0, "log_every": 1} | config)
    return Trainer(workdir, stages or [stage()], lambda _: (next(scores), {}), loop).run()


def losses(workdir):
    lines = [json.loads(line) for line in (workdir / "metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in lines] == list(range(1, len(lines) + 1))
    return [line["loss"] for line in lines]


if __name__ == "__main__":
    workdir, mode, last_step, port, host = sys.argv[1:]
    join_hosts(f"127.0.0.1:{port}", 2, int(host))
    train(Path(workdir), int(last_step), [with_table()], parallel=mode)
