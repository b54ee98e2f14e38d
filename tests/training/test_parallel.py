import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

from diffjax.training import parallel
from tests.training import toy


def in_processes(workdir, mode, last_step, count):
    """One process with one device, or two processes on loopback with two devices each."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count)}
    command = [sys.executable, toy.__file__, str(workdir), mode, str(last_step)]
    processes = [
        subprocess.Popen(command + ([str(port), str(i)] if count > 1 else []), env=environment)
        for i in range(count)
    ]
    try:
        assert [process.wait(300) for process in processes] == [0] * count
    finally:
        for process in processes:
            process.kill()


def test_a_run_handed_through_every_layout_has_the_losses_of_one_device(tmp_path):
    in_processes(tmp_path / "one", "pmap", 14, count=1)
    relay = tmp_path / "relay"
    in_processes(relay, "pmap", 2, count=2)
    toy.train(relay, 4, parallel="sharded")
    in_processes(relay, "sharded", 6, count=2)
    toy.train(relay, 8, parallel="pmap")
    in_processes(relay, "pmap", 10, count=1)
    in_processes(relay, "pmap", 12, count=2)
    toy.train(relay, 14, parallel="pmap")
    np.testing.assert_allclose(toy.losses(relay), toy.losses(tmp_path / "one"), rtol=1e-4)


def test_sharding_splits_large_weights_and_their_optimizer_state():
    stage = toy.stage()
    devices = parallel.make_parallel("sharded")
    state = parallel.first_state(devices, stage.first_params({}), stage.step.optimizer)
    large = [x for x in jax.tree.leaves(state) if x.size >= 2**14]
    assert len(large) == 3 * 4
    assert all(x.addressable_shards[0].data.size * 4 == x.size for x in large)


@pytest.mark.parametrize(
    ("changes", "tolerance"), [({"accumulate": 2}, 1e-4), ({"precision": "bfloat16"}, 0.1)]
)
def test_savings_of_memory_keep_the_gradients(changes, tolerance):
    def gradients(stage):
        function = jax.jit(stage.step.gradients, static_argnums=4)
        found, metrics = function(stage.first_params({}), stage.constants, toy.batch(0), 1, None)
        assert all(x.dtype == np.float32 for x in found.values())
        flat = np.concatenate([np.asarray(x).ravel() for x in found.values()])
        return flat, float(metrics["loss"])

    (plain, plain_loss), (saving, loss) = (gradients(toy.stage("diff", **c)) for c in ({}, changes))
    assert np.linalg.norm(saving - plain) < tolerance * np.linalg.norm(plain)
    assert loss == pytest.approx(plain_loss, rel=tolerance / 10)
