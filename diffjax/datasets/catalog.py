"""Every data set by name. A reader is imported only when it is asked for."""

import difflib
from dataclasses import dataclass
from pathlib import Path

from diffjax.errors import SettingsError
from diffjax.records import Dataset

NAMES = (
    "pairs",
    "blocks",
    "shapes",
    "spot_the_diff",
    "clevr_change",
    "clevr_dc",
    "image_editing",
    "levir_cc",
)
TFDS_PREFIX = "tfds:"


@dataclass(frozen=True)
class DataOptions:
    """The choices that some data sets offer; the others ignore them."""

    split_seed: int = 0  # pairs and TFDS: seeds the splits that the data does not give
    decoration: str = "logo"  # blocks
    view: str = "tilted"  # blocks, where the boards are drawn
    distractors: str = "mild"  # shapes
    changed_only: bool = False  # clevr_change
    world_size: int = 0  # training pairs of a built-in world; 0 is that world's default


_DEFAULTS = DataOptions()


def check_name(name: str) -> None:
    if name not in NAMES and not name.startswith(TFDS_PREFIX):
        close = difflib.get_close_matches(name.lower(), NAMES, n=1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        raise SettingsError(
            f"--dataset={name} is unknown{hint}; choose {', '.join(NAMES)} or {TFDS_PREFIX}NAME"
        )


def load_dataset(name: str, data: Path | None, options: DataOptions = _DEFAULTS) -> Dataset:
    """Read a data set's annotations. Images are not opened: see `inspection.require_usable`."""
    check_name(name)
    data = None if data is None else Path(data).expanduser()
    if name.startswith(TFDS_PREFIX):
        from diffjax.datasets.tfds import read_tfds

        return read_tfds(name.removeprefix(TFDS_PREFIX), data, options.split_seed)
    if name == "blocks":
        from diffjax.datasets.blocks import read_blocks

        return read_blocks(data, options.decoration, options.view, options.world_size)
    if name == "shapes":
        return _make_shapes(data, options)
    if data is None:
        what = "a CSV with before, after and caption" if name == "pairs" else "its folder"
        raise SettingsError(f"--dataset={name} needs --data=PATH, naming {what}")
    return _read_files(name, data, options)


def _make_shapes(data: Path | None, options: DataOptions) -> Dataset:
    if data is not None:
        raise SettingsError(f"the shapes world is generated and reads no {data}; leave out --data")
    from diffjax.worlds.shapes.world import make_shapes

    if options.world_size:
        return make_shapes(options.world_size, options.distractors)
    return make_shapes(distractors=options.distractors)


def _read_files(name: str, data: Path, options: DataOptions) -> Dataset:
    match name:
        case "spot_the_diff":
            from diffjax.datasets.spot_the_diff import read_spot_the_diff

            return read_spot_the_diff(data)
        case "clevr_change":
            from diffjax.datasets.clevr_change import read_clevr_change

            return read_clevr_change(data, options.changed_only)
        case "clevr_dc":
            from diffjax.datasets.clevr_dc import read_clevr_dc

            return read_clevr_dc(data)
        case "image_editing":
            from diffjax.datasets.image_editing import read_image_editing

            return read_image_editing(data)
        case "levir_cc":
            from diffjax.datasets.levir_cc import read_levir_cc

            return read_levir_cc(data)
        case _:
            from diffjax.datasets.pairs import read_pairs

            return read_pairs(data, options.split_seed)
