import json

import jax.numpy as jnp
import numpy as np
import pytest

from diffjax.cli import check
from diffjax.workflows.checks import agreement


def test_a_killed_run_resumes_with_no_network(command, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    found = json.loads(command.output("check", "--only=resuming", "--json", **offline))
    assert found["passed"] and found["platform"] == "cpu" and len(found["devices"]) == 1
    assert [row["name"] for row in found["checks"]] == ["training", "resuming"]


def test_a_model_and_a_backbone_agree_with_the_cpu():
    rows = agreement.models(["dirl"]) + agreement.backbones(["resnet18"])
    assert [row["passed"] for row in rows] == [True, True], rows


@pytest.mark.parametrize("fault", [2.0, np.nan, "no such kernel"])
def test_a_fault_in_one_precision_is_found(fault):
    def loss(weights, x, precision):
        outputs = weights["w"] * x * (fault if precision == jnp.bfloat16 else 1)
        return outputs.sum(), outputs

    assert not agreement.compare("toy", lambda: (loss, {"w": np.ones(3)}, np.ones(3)))["passed"]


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
