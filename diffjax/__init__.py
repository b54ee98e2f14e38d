"""Change captioning in JAX: two images in, a sentence out.

Names are imported on first use, so that scoring and `--help` never wait for JAX.
"""

import importlib
from typing import Any

_HOMES = {
    "load": "workflows.captioning",
    "Captioner": "workflows.captioning",
    "train": "workflows.training",
    "evaluate": "workflows.evaluation",
    "score": "workflows.scoring",
    "report": "workflows.reporting",
    "DifferenceAttention": "layers.difference_attention",
    "ResNet": "backbones.resnet",
    "Settings": "settings",
    "Caption": "records",
    "DiffjaxError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'diffjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"diffjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
