"""What only other machines do, with stand-ins for them."""

import sys

import jax
import pytest

from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.hosts import join_hosts
from diffjax.diagnostics import benchmark


@pytest.mark.parametrize(
    ("coordinator", "bound"), [("auto", None), ("node7:99", None), ("localhost:99", "localhost:99")]
)
def test_hosts_outwait_the_scoring_and_can_reach_the_first(monkeypatch, coordinator, bound):
    given = {}
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **options: given.update(options))
    join_hosts(coordinator, 2, 0)
    assert given["shutdown_timeout_seconds"] > 24 * 3600
    assert given.get("coordinator_bind_address") == bound


def test_several_hosts_keep_no_compiled_programs(monkeypatch, tmp_path):
    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: True)
    usual = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", None)
    try:
        keep_compiled_programs(tmp_path)
        assert jax.config.jax_compilation_cache_dir is None
    finally:
        jax.config.update("jax_compilation_cache_dir", usual)


def test_the_benchmark_needs_neither_unix_nor_the_cost_of_uncompiled_code(monkeypatch):
    options = benchmark.Options(repeats=1, preset="quick")
    sizes = {"image_height": 16, "image_width": 16, "width": 16, "decoder_layers": 1}
    settings = benchmark._settings(options, "shapes", "duda", **sizes)
    monkeypatch.setattr(jax.stages.Lowered, "cost_analysis", lambda _: None)
    monkeypatch.setitem(sys.modules, "resource", None)
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        assert benchmark._peak_memory_gb() is None
    monkeypatch.setattr(benchmark, "_peak_memory_gb", lambda: None)
    assert benchmark._training("toy", options, settings, 9, (1, 1, 3))["toy_gflops"] > 0
