"""diffjax caption --workdir=RUN BEFORE AFTER [--json] [--attention=OUT.png]
diffjax caption --workdir=RUN --data=pairs.csv [--json]

Describes the change between two images, or between those of every row of a table.

Examples:
  diffjax caption --workdir=runs/first monday.jpg friday.jpg --attention=where.png
  diffjax caption --workdir=runs/first --data=new_pairs.csv > captions.csv
"""

import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from diffjax import atomic
from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.errors import DataError, SettingsError
from diffjax.options import options_of
from diffjax.settings.general import Decoding

if TYPE_CHECKING:
    from diffjax.workflows.captioner import Captioner

logger = logging.getLogger(__name__)

_MOST_PROBLEMS_SHOWN = 20
_TABLE_FLAGS = ("columns", "encoding", "before_folder", "after_folder")


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("workdir", "", "The run's folder.")
    parser.add("attention", "", "Draw where the model looked into this .png file.")
    parser.add("json", False, "Print JSON; for a table, in COCO's results format.")
    parser.add_settings(["cache_dir"])
    parser.add_trust()
    parser.add("data", "", "A table with the columns before and after; prints a CSV.", "A table")
    parser.add_options((options_of(PairsConfig)[name] for name in _TABLE_FLAGS), "A table")
    parser.add_options(options_of(Decoding).values(), "Decoding, in place of the run's own")
    images = parser.parse(arguments, required=["workdir"], most_positional=2)
    flags, chosen = parser.values, parser.chosen_settings()
    if len(images) != (0 if flags.data else 2):
        raise SettingsError("Give either two images, BEFORE and AFTER, or --data=pairs.csv.")
    if flags.data and flags.attention:
        raise SettingsError("--attention draws one pair; give BEFORE and AFTER in place of --data.")
    of_table = {name: chosen.pop(name) for name in _TABLE_FLAGS if name in chosen}

    from diffjax.cli.compilation import keep_compiled_programs
    from diffjax.workflows.captioning import load

    keep_compiled_programs(flags.cache_dir)
    captioner = load(flags.workdir, trust_code=flags.trust_code, **chosen)
    if flags.data:
        _caption_table(captioner, Path(flags.data).expanduser(), of_table, flags.json)
    else:
        paths = [Path(image).expanduser() for image in images]
        _caption_pair(captioner, paths, flags.attention, flags.json)


def _caption_pair(captioner: "Captioner", images: list[Path], figure: str, as_json: bool) -> None:
    output, spec = Path(figure).expanduser(), captioner.settings.features
    if figure and output.suffix.lower() != ".png":
        raise SettingsError(f"--attention={figure} must name a .png file.")
    caption = captioner.caption(*images, attention=bool(figure))
    for warning in spec.warnings(images):
        logger.warning("%s", warning)
    if figure:
        from diffjax.reports.overlay import attention_figure

        if output.exists() and any(output.samefile(image) for image in images):
            raise SettingsError(f"--attention={figure} would replace an input; name another file.")
        if caption.attention is None:
            raise SettingsError("The model of this run has no attention; leave --attention out.")
        content, (before, after) = io.BytesIO(), map(spec.picture, images)
        attention_figure(before, after, caption).save(content, "PNG")
        atomic.write_bytes(output, content.getvalue())
    if as_json:
        print_json({"caption": caption.text})
    else:
        print(caption.text)


def _caption_table(
    captioner: "Captioner", table: Path, flags: dict[str, Any], as_json: bool
) -> None:
    from diffjax.datasets.pairs import read_uncaptioned
    from diffjax.files.tables import format_csv

    pairs, spec = read_uncaptioned(table, **flags), captioner.settings.features
    images = [(pair.before, pair.after) for pair in pairs]
    inputs = [image for both in images for image in both]
    if problems := spec.problems(inputs):
        lines = [f"  {image}: {problem}" for image, problem in problems.items()]
        heading = f"{len(lines)} images in {table} cannot be used; mend or remove their rows:"
        raise DataError("\n".join([heading, *lines[:_MOST_PROBLEMS_SHOWN]]))
    for warning in spec.warnings(inputs):
        logger.warning("%s", warning)
    captions = captioner.caption_many(images)
    rows = [
        {"image_id": pair.id, "before": str(pair.before), "after": str(pair.after)}
        | {"caption": caption.text}
        for pair, caption in zip(pairs, tqdm(captions, total=len(pairs), disable=None), strict=True)
    ]
    if as_json:
        print_json(rows)
    else:
        header = ["image_id", "before", "after", "caption"]
        print(format_csv(header, [list(row.values()) for row in rows]), end="")
