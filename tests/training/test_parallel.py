import functools
import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import diffjax
from diffjax.errors import RunError, SettingsError
from diffjax.models.interface import Context
from diffjax.runs.checkpoints import Checkpoints
from diffjax.training import parallel
from diffjax.training.optimizer import OptimizerConfig, make_optimizer
from diffjax.training.packing import Bundle, Packed, on_packed
from diffjax.training.state import Batch, TrainState
from diffjax.training.step import TrainStep
from diffjax.training.tables import Table
from tests.ports import free_port
from tests.training import toy


def on_two_hosts(workdir, mode, last_step):
    """Two processes on loopback, with two devices each."""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    command = [sys.executable, toy.__file__, str(workdir), mode, str(last_step), str(free_port())]
    processes = [subprocess.Popen([*command, str(i)], env=environment) for i in range(2)]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
@pytest.mark.usefixtures("four_devices")
def test_a_run_handed_through_every_layout_has_the_losses_of_one_device(tmp_path):
    toy.train(tmp_path / "one", 10, devices=1)
    relay = tmp_path / "relay"
    on_two_hosts(relay, "pmap", 2)
    toy.train(relay, 4, parallel="sharded", devices=2)
    on_two_hosts(relay, "sharded", 6)
    toy.train(relay, 8, parallel="pmap")
    toy.train(relay, 10, devices=1)
    np.testing.assert_allclose(toy.losses(relay), toy.losses(tmp_path / "one"), rtol=1e-4)


@pytest.mark.parametrize("mode", ["pmap", "sharded"])
@pytest.mark.parametrize(("count", "dtype"), [(1, "f2"), (4, "f2"), (2, "u1")])
@pytest.mark.usefixtures("four_devices")
def test_a_table_is_split_among_the_devices_and_gives_its_rows(mode, count, dtype, monkeypatch):
    monkeypatch.setattr("diffjax.training.tables._BYTES_PER_UPLOAD", 100)
    random = np.random.default_rng(0)
    table = Table(random.uniform(0, 255, (30, 2, 3)).astype(dtype), random.permutation(30)[:23])
    rows = random.integers(0, 23, (2, 8), np.int32)

    def step(state, constants, batch, number, axis_name):
        return state, [Context(axis_name=axis_name).gather(side) for side in batch[:2]]

    devices = parallel.make_parallel(mode, count)
    held, batch = devices.hold({}, table), devices.place_batch(Batch(*rows, *rows))
    assert [x.data.shape[1] for x in held.table.addressable_shards] == [-(-23 // count)] * count
    _, found = devices.compile(step, {})({}, held, batch, np.int32(1))
    np.testing.assert_array_equal(found, table.source[table.rows[rows]], strict=True)


@pytest.mark.parametrize(
    ("memory_gb", "devices", "fits"), [(60, 1, True), (30, 1, False), (30, 4, True), (12, 8, False)]
)
def test_where_the_features_of_clevr_fit(monkeypatch, memory_gb, devices, fits):
    gpu = SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_limit": memory_gb * 1e9})
    monkeypatch.setattr(jax, "local_devices", lambda: [gpu])
    assert Table(np.zeros((1, 14, 14, 1024), "f2"), np.zeros(102_000)).fits(devices) == fits


@pytest.mark.usefixtures("four_devices")
def test_sharding_splits_large_weights_and_their_optimizer_state():
    stage = toy.stage()
    devices = parallel.make_parallel("sharded")
    state = parallel.first_state(devices, stage.first_params({}), stage.step.optimizer)
    large = [x for x in jax.tree.leaves(state) if x.size >= 2**14]
    assert sum(x.size for x in large) >= 3 * 4 * 2**14
    assert all(x.addressable_shards[0].data.size * 4 == x.size for x in large)


@pytest.mark.parametrize("apart", ["", "backbone."])
def test_a_packed_state_has_few_arrays_and_is_updated_like_any_other(apart):
    random = np.random.default_rng(0)
    shapes = [(), (3,), (2, 3), (3,), (2**10, 2**10 + 1), (2, 3, 2)]
    names = [f"{prefix}{i}" for prefix in ("", "backbone.") for i in range(len(shapes))]
    params, gradients = (
        {
            name: random.random(shape, np.float32)
            for name, shape in zip(names, shapes * 2, strict=True)
        }
        for _ in "12"
    )
    config = OptimizerConfig(0.1, weight_decay=0.5, clip_norm=1.0, apart=apart)
    step = TrainStep(None, make_optimizer(config), None)
    state = TrainState(params, step.optimizer.init(params))
    assert len(Packed.of(state).joined.params) == 6
    given = SimpleNamespace(gradients=lambda _: (gradients, {"loss": 2}), updated=step.updated)
    new, losses = jax.jit(on_packed(given))(Packed.of(state))
    assert losses.read() == {"loss": 2}
    close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-6, strict=True)
    jax.tree.map(close, jax.device_get(new).unpacked(), step.updated(state, gradients))


def test_a_bundle_joins_the_whole_numbers_of_a_batch_and_loses_nothing():
    rows, tokens = np.arange(8, dtype="i4"), np.arange(48, dtype="i4").reshape(8, 2, 3)
    batch = Batch(rows, 7 - rows, tokens, rows + 9, rows % 3 > 0, np.ones((8, 2, 5), "f2"))
    bundle = Bundle.of(batch)
    assert len(jax.tree.leaves(bundle)) == 2
    for found, given in zip(jax.jit(Bundle.batch)(bundle), batch, strict=True):
        np.testing.assert_array_equal(found, given, strict=True)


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


@pytest.mark.parametrize(
    ("sizes", "parts", "wanted", "devices"),
    [
        ([8], 1, 0, 4),
        ([6], 1, 0, 3),
        ([12, 2], 1, 0, 2),
        ([12], 2, 0, 3),
        ([7], 1, 0, 1),
        ([8], 1, 2, 2),
    ],
)
@pytest.mark.usefixtures("four_devices")
def test_the_most_devices_train_that_share_every_batch(sizes, parts, wanted, devices):
    assert parallel.devices_for(dict(enumerate(sizes)), parts, wanted) == devices


@pytest.mark.parametrize(
    ("parts", "wanted", "message"),
    [(1, 4, "Use --size=8"), (4, 0, "Use --size=8"), (1, 5, "finds 4")],
)
@pytest.mark.usefixtures("four_devices")
def test_devices_that_cannot_be_had_are_refused(parts, wanted, message):
    with pytest.raises(SettingsError, match=message):
        parallel.devices_for({"size": 6}, parts, wanted)


def test_hosts_that_restore_different_steps_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "from_all_hosts", lambda step: np.array([500, step]))
    with pytest.raises(RunError, match=r"steps \[500, 0\].*shared file system"):
        toy.train(tmp_path, 2)


def test_a_pod_without_a_coordinator_and_a_bucket_are_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RunError, match="Mount the bucket"):
        diffjax.train("gs://bucket/run")
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    with pytest.raises(SettingsError, match="--coordinator=auto"):
        diffjax.train("run")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_hosts_share_texts_and_wait_for_the_first(tmp_path):
    script = """if True:
        import pathlib, sys, time
        from diffjax.cli.hosts import join_hosts
        from diffjax.training import parallel
        join_hosts(sys.argv[1], 2, host := int(sys.argv[2]))
        with parallel.ending_together():
            texts = parallel.shared_among_hosts(lambda own: [f"{x} {host}" for x in own], "aé箱")
            if not host:
                time.sleep(2)
                pathlib.Path(sys.argv[3]).touch()
        assert texts == ["a 0", "é 1", "箱 1"] and pathlib.Path(sys.argv[3]).exists()"""
    command = [sys.executable, "-c", script, f"127.0.0.1:{free_port()}"]
    hosts = [subprocess.Popen([*command, str(i), tmp_path / "scored"]) for i in range(2)]
    try:
        assert [host.wait(300) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()


def test_a_joined_host_still_ends_on_sigterm():
    script = (
        "import os, sys, time; from diffjax.cli.hosts import join_hosts; "
        "join_hosts(sys.argv[1], 1, 0); os.kill(os.getpid(), 15); time.sleep(5)"
    )
    done = subprocess.run([sys.executable, "-c", script, f"127.0.0.1:{free_port()}"], timeout=300)
    assert done.returncode == -signal.SIGTERM


@pytest.mark.slow
@pytest.mark.usefixtures("four_devices")
def test_resuming_on_several_devices_changes_nothing_despite_dropout(tmp_path):
    stages, checkpoints = [toy.stage(dropout=0.1)], tmp_path / "checkpoints"
    toy.train(tmp_path, 4, stages, scores=[2, 1])
    unbroken = Checkpoints(checkpoints).params(4)
    shutil.rmtree(checkpoints / "4")
    assert Checkpoints(checkpoints).steps() == [2]
    toy.train(tmp_path, 4, stages)
    np.testing.assert_equal(Checkpoints(checkpoints).params(4), unbroken)
