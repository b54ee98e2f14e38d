"""diffjax caption --workdir=RUN BEFORE AFTER [--json] [--attention=OUT.png]
diffjax caption --workdir=RUN --data=TABLE [--output=OUT.csv]
diffjax caption --workdir=RUN BEFORE_FOLDER AFTER_FOLDER [--output=OUT.csv]

Describes the change between two images, those of every row of a table, or those that bear the
same name in two folders.

Examples:
  diffjax caption --workdir=runs/first monday.jpg friday.jpg --attention=where.png
  diffjax caption --workdir=runs/first handheld_1.jpg handheld_2.jpg --align --json
  diffjax caption --workdir=runs/first scene_2019.tif scene_2024.tif --tile=256
  diffjax caption --workdir=runs/first --data=new_pairs.csv --output=captions.csv
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from diffjax.cli.parser import Parser
from diffjax.cli.pictures import picture_path, save_picture
from diffjax.cli.program import print_json
from diffjax.datasets.jobs import Task, folder_tasks, table_tasks
from diffjax.datasets.own_pairs import PairsConfig
from diffjax.datasets.pairs import TableLayout, read_uncaptioned
from diffjax.errors import DataError, SettingsError
from diffjax.features.scenes import CANNOT_ALIGN, Framing
from diffjax.files.delimited import format_csv
from diffjax.files.problems import printable
from diffjax.options import options_of
from diffjax.records import Caption
from diffjax.reports.answers import FIELDS, LATER_FIELDS, caption_values
from diffjax.reports.overlay import attention_figure
from diffjax.settings.general import Decoding

if TYPE_CHECKING:
    from diffjax.inference.captioner import Captioner

logger = logging.getLogger(__name__)


def _parser() -> Parser:
    parser, many = Parser(__doc__), "Many pairs"
    parser.add("workdir", "", "The folder of a run or an export, or an export's name on the hub.")
    parser.add("attention", "", "Draw the regions, and where the model looked, into this .png.")
    parser.add("json", False, "Print JSON, with the confidence, the regions and so on.")
    parser.add("align", False, "Register the two images first. Left out: as in training.")
    parser.add("tile", 0, "Describe a large scene in squares of so many pixels.")
    parser.add("sentences", 1, "With a ddla run: describe up to so many changes, one a line.")
    parser.add_settings(["cache_dir"])
    parser.add_trust()
    parser.add("data", "", "A table with the columns before and after.", many)
    parser.add(
        "output", "", "A .csv or .jsonl file for all results. The same command resumes.", many
    )
    parser.add_options((options_of(PairsConfig)[name] for name in TableLayout._fields), many)
    parser.add_options(options_of(Decoding).values(), "Decoding, in place of the run's own")
    return parser


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    names = parser.parse(arguments, required=["workdir"], most_positional=2)
    flags, chosen = parser.values, parser.chosen_settings()
    paths = [Path(name).expanduser() for name in names]
    if len(paths) != (0 if flags.data else 2):
        raise SettingsError("Give either two images or folders, BEFORE and AFTER, or --data=TABLE.")
    is_one_pair = not flags.data and not all(path.is_dir() for path in paths)
    if flags.attention and (flags.output or not is_one_pair):
        raise SettingsError("--attention draws one pair; give two images, and no --output.")
    if flags.output and flags.json:
        raise SettingsError("--json prints; for a file of JSON, end --output in .jsonl.")
    is_plain = is_one_pair and not (flags.output or flags.attention or flags.tile)
    if flags.sentences < 1 or (flags.sentences > 1 and not is_plain):
        raise SettingsError(
            "--sentences takes 1 or more, for two images without --output, --attention or --tile."
        )
    figure = picture_path("attention", flags.attention, paths)
    of_table = {name: chosen.pop(name) for name in TableLayout._fields if name in chosen}
    table, output = Path(flags.data).expanduser(), Path(flags.output).expanduser()
    if flags.data and flags.output and output.resolve() == table.resolve():
        raise SettingsError(f"--output={output} would replace the input; name another file.")
    if flags.data:
        tasks = table_tasks(table, **of_table) if flags.output else _distinct_pairs(table, of_table)
    elif is_one_pair:
        tasks = [Task(dict(zip(("before", "after"), names, strict=True)), tuple(map(str, paths)))]
    else:
        tasks = folder_tasks(*paths)

    from diffjax.cli.compilation import keep_compiled_programs
    from diffjax.inference.jobs import write_job
    from diffjax.inference.loading import load

    keep_compiled_programs(flags.cache_dir)
    captioner = load(flags.workdir, trust_code=flags.trust_code, **chosen)
    framing = captioner.framing(flags.align if flags["align"].present else None, flags.tile)
    for warning in framing.spec.warnings([Path(image) for task in tasks for image in task.images]):
        logger.warning("%s", warning)
    if flags.output:
        failed = write_job(captioner, framing, tasks, output)
        logger.info("Wrote %s rows to %s.", f"{len(tasks):,}", output)
    elif flags.sentences > 1:
        captions = captioner.caption_each(paths[0], paths[1], flags.sentences, align=framing.align)
        if flags.json:
            return print_json(list(map(caption_values, captions)))
        return print("\n".join(_harmless(caption.text) for caption in captions))
    elif is_one_pair:
        return _print_pair(captioner, framing, paths, figure, flags.json)
    else:
        failed = _print_table(captioner, framing, tasks, flags.json)
    if failed:
        raise DataError(f"{failed:,} of the {len(tasks):,} rows have an error; see that column.")


def _distinct_pairs(table: Path, flags: dict[str, Any]) -> list[Task]:
    return [
        Task(
            {"image_id": p.id, "before": str(p.before), "after": str(p.after)},
            (str(p.before), str(p.after)),
        )
        for p in read_uncaptioned(table, **flags)
    ]


def _print_pair(
    captioner: "Captioner", framing: Framing, images: list[Path], figure: Path | None, as_json: bool
) -> None:
    attention = bool(figure) and not framing.tile
    caption = captioner.caption(
        *images, attention=attention, align=framing.align, tile=framing.tile
    )
    for doubt in _doubts(captioner, caption):
        logger.warning("%s", doubt)
    if figure:
        if caption.attention is None and caption.regions is None:
            raise SettingsError("The model of this run has no attention; leave --attention out.")
        before, after, _ = replace(framing, align=bool(caption.aligned)).pictures(*images)
        save_picture(attention_figure(before, after, caption), figure)
    if as_json:
        print_json(caption_values(caption))
    elif caption.tiles:
        for tile in caption.tiles:
            print("x {}, y {}: ".format(*tile.box) + _harmless(tile.caption.text))
    else:
        print(_harmless(caption.text))


def _doubts(captioner: "Captioner", caption: Caption) -> list[str]:
    doubts = []
    if caption.aligned is False:
        doubts.append(f"The images could not be aligned: {CANNOT_ALIGN}.")
    if caption.unfamiliar:
        doubts.append("These images are unlike those of training, so do not trust the caption.")
    elif (probability := caption.change_probability or 0) > 0.5 and captioner.denies_change(
        caption
    ):
        doubts.append(
            f"Something has probably changed ({probability:.0%}), though the caption says not. "
            "It may be a kind of change that no training caption names."
        )
    if caption.reversed and not captioner.denies_change(caption):
        doubts.append(
            "This change runs against those of training, so the caption may state it the wrong way "
            "round. Check the order of the two images."
        )
    return doubts


def _print_table(captioner: "Captioner", framing: Framing, tasks: list[Task], as_json: bool) -> int:
    """Returns how many rows have an error."""
    from diffjax.inference.jobs import results_of

    pairs = [task.images for task in tasks if task.images]
    results = iter(tqdm(results_of(captioner, framing, pairs), total=len(pairs), disable=None))
    blank: dict[str, Any] = dict.fromkeys(FIELDS + LATER_FIELDS) | {"caption": ""}
    rows = [
        task.cells | blank | (next(results) if task.images else {"error": task.error})
        for task in tasks
    ]
    failed = sum("error" in row for row in rows)
    if as_json:
        print_json(rows)
    else:
        header = [*tasks[0].cells, "caption", *["error"] * bool(failed)]
        cells = [[_harmless(row.get(name, "")) for name in header] for row in rows]
        print(format_csv(header, cells), end="")
    return failed


def _harmless(text: str) -> str:
    """With the characters that would steer a terminal spelled out."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: printable(found[0]), text)
