"""Change captioning in JAX: two images in, a sentence out.

Names are imported on first use, so that scoring and `--help` never wait for JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

_HOMES = {
    "load": "inference.loading",
    "Captioner": "inference.captioner",
    "train": "workflows.train",
    "evaluate": "workflows.evaluate",
    "changes": "workflows.changes",
    "export": "workflows.export",
    "score": "workflows.score",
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
    "Changes": "records",
    "Region": "records",
    "DiffjaxError": "errors",
}

if TYPE_CHECKING:
    from diffjax.backbones.interface import Backbone as Backbone
    from diffjax.backbones.resnet import ResNet as ResNet
    from diffjax.datasets.catalog import load_dataset as load_dataset
    from diffjax.datasets.config import DataConfig as DataConfig
    from diffjax.datasets.config import ExtraTest as ExtraTest
    from diffjax.errors import DiffjaxError as DiffjaxError
    from diffjax.inference.captioner import Captioner as Captioner
    from diffjax.inference.loading import load as load
    from diffjax.layers.difference_attention import DifferenceAttention as DifferenceAttention
    from diffjax.models.config import ModelConfig as ModelConfig
    from diffjax.options import option as option
    from diffjax.records import Caption as Caption
    from diffjax.records import Changes as Changes
    from diffjax.records import Dataset as Dataset
    from diffjax.records import Pair as Pair
    from diffjax.records import Region as Region
    from diffjax.settings import Settings as Settings
    from diffjax.workflows.changes import changes as changes
    from diffjax.workflows.evaluate import evaluate as evaluate
    from diffjax.workflows.export import export as export
    from diffjax.workflows.reporting import report as report
    from diffjax.workflows.score import score as score
    from diffjax.workflows.train import train as train
else:  # Hidden from type checkers, which would otherwise accept any name.
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'diffjax' has no attribute {name!r}")
        return getattr(importlib.import_module(f"diffjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
