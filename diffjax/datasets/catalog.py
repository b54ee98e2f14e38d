"""Data sets by name. A reader is imported only when it is asked for."""

from pathlib import Path
from typing import Any

from diffjax.datasets.config import DataConfig
from diffjax.records import Dataset
from diffjax.registry import Registry

DATASETS = Registry(
    "dataset",
    DataConfig,
    {
        "pairs": "diffjax.datasets.own_pairs:PairsConfig",
        "blocks": "diffjax.datasets.blocks.config:BlocksConfig",
        "shapes": "diffjax.datasets.shapes.config:ShapesConfig",
        "spot_the_diff": "diffjax.datasets.spot_the_diff:SpotTheDiffConfig",
        "clevr_change": "diffjax.datasets.clevr_change:ClevrChangeConfig",
        "clevr_dc": "diffjax.datasets.clevr_dc:ClevrDcConfig",
        "image_editing": "diffjax.datasets.image_editing:ImageEditingConfig",
        "levir_cc": "diffjax.datasets.levir_cc:LevirCcConfig",
        "tfds:": "diffjax.datasets.tfds_config:TfdsConfig",
    },
    required=("load",),
)


def load_dataset(name: str, data: Path | str | None = None, **flags: Any) -> Dataset:
    """Reads a data set's annotations. `flags` are the fields of its config."""
    return DATASETS.find(name)(**flags).load(Path(data).expanduser() if data else None)
