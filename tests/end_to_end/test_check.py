import json

import jax
import numpy as np
import pytest

from diffjax.cli import check
from diffjax.workflows.diagnostics.checks import agreement


def test_a_killed_run_resumes_with_no_network(command, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    found = json.loads(command.output("check", "--only=resuming", "--json", **offline))
    assert found["passed"] and found["platform"] == "cpu" and len(found["devices"]) == 1
    assert [row["name"] for row in found["checks"]] == ["training", "resuming"]


@pytest.fixture
def optimised():
    """As outside the tests. Without it, float32 would compare a program with itself."""
    usual = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", usual)


def test_a_model_and_a_backbone_agree_with_the_cpu(optimised):
    rows = agreement.models(["vlm"]) + agreement.backbones(["resnet18"])
    assert [row["passed"] for row in rows] == [True, True], rows
    assert not rows[0]["detail"].startswith("float32 0e+00 / 0e+00")


@pytest.mark.parametrize("faulty", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("factor", "passes"), [(1.0, True), (2.0, False), (np.nan, False), ("no such kernel", False)]
)
def test_a_fault_in_one_precision_is_found(faulty, factor, passes):
    programs = []

    def make(precision):
        programs.append(precision)
        is_on_the_device = len(programs) > 1  # the CPU's reference comes first
        wrong = factor if is_on_the_device and precision == faulty else 1
        return lambda x: (x * wrong, {"w": x}), (np.ones(3),)

    row = agreement.compare("toy", make)
    assert row["passed"] == passes, row


def test_a_part_that_crashes_fails_the_check_but_not_the_others(cli, monkeypatch):
    def call(module, part):
        if part == "models":
            raise RuntimeError("the driver fell over")
        gpu = {"kind": "H100", "memory_gb": 60.0}
        machine = {"jax": "0", "platform": "gpu", "cores": 2, "devices": [gpu] * 2, "notes": []}
        return machine if part == "machine" else [{"name": "vit", "passed": True, "detail": ""}]

    monkeypatch.setattr(check, "call_apart", call)
    status, output, errors = cli("check", "--only=models,backbones")
    assert status == 1 and "These checks failed: models." in errors
    assert all(text in output for text in ("2 x H100", "the driver fell over", "ok      vit"))
