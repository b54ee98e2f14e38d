"""What only other machines do, with stand-ins for them."""

import os
import sys

import jax
import numpy as np
import pytest

from diffjax.backbones.catalog import ResNet18
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.hosts import join_hosts
from diffjax.features import extractor
from diffjax.features.spec import FeatureSpec
from diffjax.layers.template import random_weights
from diffjax.workflows.diagnostics import apart, benchmark
from diffjax.workflows.diagnostics.checks import agreement, machine


@pytest.mark.parametrize(
    ("coordinator", "bound"), [("auto", None), ("node7:99", None), ("localhost:99", "localhost:99")]
)
def test_hosts_can_reach_the_first(monkeypatch, coordinator, bound):
    given = {}
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **options: given.update(options))
    join_hosts(coordinator, 2, 0)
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


def test_the_checks_find_the_cpu_beside_a_chosen_accelerator(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cuda")
    monkeypatch.setattr(apart, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(machine, "machine", lambda: os.environ["JAX_PLATFORMS"])
    assert apart._call("checks.machine", "machine") == "cuda,cpu"


def test_an_accelerator_does_not_pad_a_lone_pair(monkeypatch):
    batches = []
    monkeypatch.setattr(extractor, "on_cpu", lambda: False)
    monkeypatch.setattr(
        extractor, "_half_precision_features", lambda *x: batches.append(x[2]) or x[2]
    )
    spec = FeatureSpec(ResNet18(stage=1), 32, 32)
    extract = extractor.Extractor(spec, random_weights(spec.backbone.weight_shapes()))
    for count in (2, 3):
        assert len(extract.of_pixels(np.zeros((count, 32, 32, 3), np.uint8))) == count
    assert list(map(len, batches)) == [2, 64]


def exported(program):
    function, arguments = program
    return jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments).mlir_module()


@pytest.mark.slow
@pytest.mark.parametrize("name", agreement.trainable_models())
def test_a_bfloat16_step_exports_for_accelerators(name, tmp_path):
    program = exported(agreement.model_step(name, tmp_path, "bfloat16"))
    assert "xbf16>" in program and "callback" not in program and "f64>" not in program


@pytest.mark.parametrize("name", ["resnet18", "dinov2_resnet"])
def test_fine_tuning_in_bfloat16_leaves_no_product_in_float32(name):
    lines = exported(agreement.fine_tuning_step(name, "bfloat16")).splitlines()
    products = [x for x in lines if "stablehlo.dot_general" in x or "stablehlo.convolution" in x]
    assert len(products) > 20 and not [line for line in products if "xf32>" in line]
