"""Whether a tiny run learns here, and survives being killed."""

import os
import tempfile
from pathlib import Path

from diffjax.backbones.catalog import ResNet18
from diffjax.layers.template import random_weights
from diffjax.records import Weights
from diffjax.runs import RunFolder
from diffjax.runs.checkpoints import Checkpoints
from diffjax.workflows.diagnostics.checks import Row
from diffjax.workflows.diagnostics.subprocesses import train_apart

_STEPS, _STEPS_BETWEEN_SAVES = 120, 10
_TINY = {
    **{"dataset": "shapes", "world_size": 32, "image_height": 32, "image_width": 48},
    **{"backbone": f"{__name__}:RandomResNet", "stage": 2, "features_on_device": "yes"},
    **{"model": "dirl", "width": 16, "attention_heads": 2, "feed_forward": 32, "dropout": 0.1},
    **{"decoder_layers": 1, "learning_rate": 0.01, "meteor": False, "trust_code": True},
    **{"steps": _STEPS, "eval_every": _STEPS, "checkpoint_every": _STEPS_BETWEEN_SAVES},
    "log_every": _STEPS_BETWEEN_SAVES,
}


class RandomResNet(ResNet18):
    """It needs no download."""

    def load(self, source: str) -> Weights:
        return random_weights(self.weight_shapes())


def resuming() -> list[Row]:
    xla_flags = f"{os.environ.get('XLA_FLAGS', '')} --xla_gpu_deterministic_ops=true".strip()
    environment = {"XLA_FLAGS": xla_flags}
    with tempfile.TemporaryDirectory() as folder:
        whole, broken = (RunFolder(Path(folder, name)) for name in ("whole", "broken"))
        flags, saved = _TINY | {"cache_dir": folder}, Checkpoints(broken.checkpoints)
        train_apart(whole.path, flags, environment=environment)
        train_apart(broken.path, flags, lambda: bool(saved.steps()), environment)
        killed_at = saved.steps()[-1]
        train_apart(broken.path, flags, environment=environment)
        losses, resumed = ([line["loss"] for line in run.log()] for run in (whole, broken))
        captions = [run.read_json("predictions/test.json", list) for run in (whole, broken)]
        devices = whole.results()["run"]["devices"]
    is_same = losses == resumed and captions[0] == captions[1]
    return [
        {
            "name": "training",
            "passed": losses[-1] < 0.7 * losses[0],
            "detail": f"the loss went from {losses[0]:.2f} to {losses[-1]:.2f} in {_STEPS} steps "
            f"on {devices} device(s)",
        },
        {
            "name": "resuming",
            "passed": is_same and killed_at < _STEPS,
            "detail": f"killed after step {killed_at}; its losses and captions "
            f"{'equal' if is_same else 'differ from'} those of an unbroken run",
        },
    ]
