"""The commands that work on a data set without a model: inspect, prepare and download."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json
from diffjax.cli.settings_flags import add_choices, add_parts
from diffjax.datasets.inspection import format_inspection, inspect_dataset
from diffjax.errors import DataError, SettingsError
from diffjax.settings import data
from diffjax.settings.parts import PARTS
from diffjax.settings.presets import resolve, warn_of_unread_flags

_FEATURE_SETTINGS = ("image_height", "image_width", "pool")


def _data_parser(usage: str | None, arguments: Sequence[str], choices: Sequence[str]) -> Parser:
    parser = Parser(usage or "")
    add_choices(parser, ["data", *choices])
    parser.peek(arguments)
    add_parts(parser, parser.chosen_settings(), [part for part in choices if part in PARTS])
    parser.add_settings(["bands", "value_range"])
    return parser


def inspect(arguments: Sequence[str]) -> None:
    """
    diffjax inspect --data=PATH [--dataset=NAME] [--json]

    Counts pairs and captions, lists what is wrong, and says how large the feature cache will be.

    Examples:
      diffjax inspect --data=pairs.csv
      diffjax inspect --data=edits.xlsx --columns=before:img1,after:img2,caption:text
    """
    parser = _data_parser(inspect.__doc__, arguments, ["dataset", "preset", "model", "backbone"])
    parser.add_settings(_FEATURE_SETTINGS)
    parser.add("json", False, "Print the findings as JSON.")
    parser.parse(arguments, defaults=lambda: resolve(parser.chosen_settings()).values())
    chosen = parser.chosen_settings()
    settings = resolve(chosen)
    dataset = data.read_dataset(settings)
    if dataset.splits["train"]:
        # Bad images are this command's findings, and must not stop it.
        with contextlib.suppress(DataError):
            settings = resolve(chosen, dataset)
    warn_of_unread_flags(chosen, settings)
    spec = settings.features
    findings = inspect_dataset(dataset, spec.bytes_per_image, spec.problems)
    findings["warnings"] += data.file_warnings(dataset.pairs, settings)
    if parser.values.json:
        print_json(findings)
        return
    print(format_inspection(findings))
    if settings.data_config.is_augmented:
        print("The augmented copies of the training images are cached too.")


def prepare(arguments: Sequence[str]) -> None:
    """
    diffjax prepare --dataset=NAME --data=PATH --output=DIR

    Writes a data set in the format of tensorflow-datasets, for tfds.data_source.

    Example:
      diffjax prepare --data=pairs.csv --output=~/tensorflow_datasets
    """
    parser = _data_parser(prepare.__doc__, arguments, ["dataset"])
    parser.add("output", "", "The data_dir of tensorflow-datasets.")
    parser.parse(arguments, required=["output"])
    settings = resolve(parser.chosen_settings())
    warn_of_unread_flags(parser.chosen_settings(), settings)

    from diffjax.datasets import tfds

    output = Path(parser.values.output).expanduser()
    print(tfds.prepare(data.read_dataset(settings), output, settings.features.levels))


def download(arguments: Sequence[str]) -> None:
    """
    diffjax download blocks --data=DIR
    diffjax download spice [--data=DIR]

    Downloads and checks BLOCKS's annotations and images (360 MB), or the jars that SPICE needs
    (390 MB, with Maven). Without --data, the jars go where scoring looks for them.
    """
    from diffjax.datasets.blocks.download import BLOCKS_URL, download_blocks
    from diffjax.metrics.spice_jars import download_jars, usual_folder

    parser = Parser(download.__doc__ or "")
    parser.add("data", "", "The folder to fill.")
    parser.add("base_url", BLOCKS_URL, "BLOCKS's site, or a mirror of it.")
    wanted, flags = parser.parse(arguments, most_positional=1), parser.values
    folder = Path(flags.data).expanduser()
    if wanted == ["spice"]:
        if flags.base_url != BLOCKS_URL:
            raise SettingsError("--base_url is for BLOCKS; Maven's settings name its mirrors.")
        folder = folder if flags.data else usual_folder()
        download_jars(folder)
    elif wanted == ["blocks"] and flags.data:
        download_blocks(folder, flags.base_url)
    else:
        raise SettingsError(
            "Only BLOCKS and SPICE's jars can be downloaded: diffjax download blocks --data=DIR, "
            "or diffjax download spice. docs/datasets.md says where the other data sets are."
        )
    print(folder)
