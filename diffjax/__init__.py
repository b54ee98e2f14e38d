"""Change captioning in JAX: two images in, a sentence out.

Names are imported on first use, so that scoring and `--help` never wait for JAX.
"""

import importlib
from typing import Any

_HOMES = {
    "load": "workflows.captioning",
    "Captioner": "workflows.captioner",
    "train": "workflows.training",
    "evaluate": "workflows.evaluation",
    "changes": "workflows.changes",
    "export": "workflows.exporting",
    "score": "workflows.scoring",
    "report": "workflows.reporting",
    "DifferenceAttention": "layers.difference_attention",
    "ResNet": "backbones.resnet",
    "Settings": "settings",
    "ModelConfig": "models.config",
    "DataConfig": "datasets.config",
    "ExtraTest": "datasets.config",
    "Backbone": "backbones.interface",
    "option": "options",
    "load_dataset": "datasets.catalog",
    "Dataset": "records",
    "Pair": "records",
    "Caption": "records",
    "Region": "records",
    "DiffjaxError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'diffjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"diffjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
