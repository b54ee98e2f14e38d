"""diffjax caption --workdir=RUN BEFORE AFTER [--json] [--attention=OUT.png]
diffjax caption --workdir=RUN --data=pairs.csv [--json]

Describes the change between two images, or between those of every row of a table.

Examples:
  diffjax caption --workdir=runs/first monday.jpg friday.jpg --attention=where.png
  diffjax caption --workdir=runs/first --data=new_pairs.csv > captions.csv
"""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from diffjax import atomic
from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.errors import DataError, SettingsError
from diffjax.files.problems import printable
from diffjax.options import options_of
from diffjax.records import Pair
from diffjax.settings.general import Decoding

if TYPE_CHECKING:
    from diffjax.workflows.captioner import Captioner

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 32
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
        print(_harmless(caption.text))


def _caption_table(
    captioner: "Captioner", table: Path, flags: dict[str, Any], as_json: bool
) -> None:
    from diffjax.datasets.pairs import read_uncaptioned
    from diffjax.files.tables import format_csv

    pairs, spec = read_uncaptioned(table, **flags), captioner.settings.features
    inputs = [image for pair in pairs for image in (pair.before, pair.after)]
    for warning in spec.warnings(inputs):
        logger.warning("%s", warning)
    outcomes = tqdm(_outcomes(captioner, pairs), total=len(pairs), disable=None)
    rows = [
        {"image_id": pair.id, "before": str(pair.before), "after": str(pair.after)} | outcome
        for pair, outcome in zip(pairs, outcomes, strict=True)
    ]
    failed = sum("error" in row for row in rows)
    if as_json:
        print_json(rows)
    else:
        header = ["image_id", "before", "after", "caption", *["error"] * bool(failed)]
        cells = [[_harmless(row.get(name, "")) for name in header] for row in rows]
        print(format_csv(header, cells), end="")
    if failed:
        raise DataError(f"{failed:,} of the {len(rows):,} rows of {table} have an error.")


def _outcomes(captioner: "Captioner", pairs: Sequence[Pair]) -> Iterator[dict[str, str]]:
    """Each pair's caption, or its error. A batch with a bad image is taken again one by one."""
    for first in range(0, len(pairs), _ROWS_AT_ONCE):
        batch = pairs[first : first + _ROWS_AT_ONCE]
        try:
            captions = list(captioner.caption_many((pair.before, pair.after) for pair in batch))
        except DataError as error:
            if len(batch) == 1:
                yield {"caption": "", "error": str(error)}
            else:
                yield from (outcome for pair in batch for outcome in _outcomes(captioner, [pair]))
        else:
            yield from ({"caption": caption.text} for caption in captions)


def _harmless(text: str) -> str:
    """With the characters that would steer a terminal spelled out."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: printable(found[0]), text)
