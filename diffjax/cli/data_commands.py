"""The commands that work on a data set without a model: inspect, prepare and download."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from diffjax.cli.program import Parser, print_json
from diffjax.datasets.inspection import format_inspection, inspect_dataset
from diffjax.errors import DataError, SettingsError
from diffjax.workflows import data
from diffjax.workflows.presets import resolve

_DATA_SETTINGS = (
    *("data", "dataset", "split_seed", "decoration", "view"),
    *("distractors", "changed_only", "world_size"),
)
_FEATURE_SETTINGS = ("preset", "model", "backbone", "stage", "image_height", "image_width", "pool")


def inspect(arguments: Sequence[str]) -> None:
    """
    diffjax inspect --data=PATH [--dataset=NAME] [--json]

    Counts pairs and captions, lists what is wrong, and says how large the feature cache will be.
    """
    parser = Parser(inspect.__doc__ or "")
    parser.add_settings(_DATA_SETTINGS + _FEATURE_SETTINGS)
    parser.add("json", False, "Print the findings as JSON.")
    parser.parse(arguments, defaults=lambda: resolve(parser.chosen_settings()))
    settings = resolve(parser.chosen_settings())
    dataset = data.read_dataset(settings)
    if dataset.splits["train"]:
        # Bad images are this command's findings, and must not stop it.
        with contextlib.suppress(DataError):
            settings = resolve(parser.chosen_settings(), dataset)
    findings = inspect_dataset(dataset, settings.features.bytes_per_image)
    if parser.values.json:
        print_json(findings)
        return
    print(format_inspection(findings))
    if settings.augment:
        print(f"--augment={settings.augment} also caches so many copies of the training images.")


def prepare(arguments: Sequence[str]) -> None:
    """
    diffjax prepare --dataset=NAME --data=PATH --output=DIR

    Writes a data set in the format of tensorflow-datasets, for tfds.data_source.
    """
    parser = Parser(prepare.__doc__ or "")
    parser.add_settings(_DATA_SETTINGS)
    parser.add("output", "", "The data_dir of tensorflow-datasets.")
    parser.parse(arguments, required=["output"])
    settings = resolve(parser.chosen_settings())

    from diffjax.datasets import tfds

    output = Path(parser.values.output).expanduser()
    options = data.data_options(settings)
    print(tfds.prepare(settings.dataset, data.data_path(settings), output, options))


def download(arguments: Sequence[str]) -> None:
    """
    diffjax download blocks --data=DIR

    Downloads the annotations and images of BLOCKS (360 MB), and checks them.
    """
    from diffjax.datasets.download import BLOCKS_URL, download_blocks

    parser = Parser(download.__doc__ or "")
    parser.add("data", "", "The folder to fill.")
    parser.add("base_url", BLOCKS_URL, "The site, or a mirror of it.")
    if parser.parse(arguments, required=["data"], most_positional=1) != ["blocks"]:
        raise SettingsError(
            "Only BLOCKS can be downloaded: diffjax download blocks --data=DIR. "
            "docs/datasets.md says where the others are."
        )
    folder = Path(parser.values.data).expanduser()
    download_blocks(folder, parser.values.base_url)
    print(folder)
