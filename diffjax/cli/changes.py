"""diffjax changes BEFORE AFTER [--json] [--picture=OUT.png]
diffjax changes BEFORE_FOLDER AFTER_FOLDER [--output=OUT.csv] [--fail_above=SCORE]
diffjax changes FOLDER [--output=OUT.csv] [--fail_above=SCORE]
diffjax changes --data=TABLE [--output=OUT.csv]

Lists what was added, removed, moved or altered between two images, or in each pair of two folders
or a table. One FOLDER holds NAME-expected.png beside NAME-actual.png. It needs no training.

Examples:
  diffjax changes monday.jpg friday.jpg --picture=changes.png
  diffjax changes old_page.png new_page.png --ignore=410,8,60,26 --json
  diffjax changes scene_2019.tif scene_2024.tif --output=changes.geojson
  diffjax changes approved/ screenshots/ --output=changes.html --fail_above=0.5
"""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from diffjax.allocation import keep_freed_memory
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.jobs import Job, add_job_flags
from diffjax.cli.parser import Parser
from diffjax.cli.pictures import output_path, save_figure
from diffjax.cli.program import print_json
from diffjax.detection.untrained import UntrainedDetector
from diffjax.errors import SettingsError
from diffjax.files.problems import some
from diffjax.images import Levels
from diffjax.images.registration import CANNOT_ALIGN
from diffjax.records import Changes
from diffjax.workflows.jobs.output import Row
from diffjax.workflows.jobs.work import Work, comparing

logger = logging.getLogger(__name__)

_TOO_CHANGED = 3  # the exit status; 1 and 2 mean that something went wrong


def _parser() -> Parser:
    parser = Parser(__doc__)
    parser.add("picture", "", "Draw the regions into this .png file.")
    parser.add("json", False, "Print JSON.")
    parser.add_comparison("Flags")
    parser.add("fail_above", 1.0, f"Exit with status {_TOO_CHANGED} if any pair scores more.")
    parser.add("tile", 0, "Compare a photograph or a map only in tiles of so many pixels.")
    parser.add("align", True, "Follow a camera that moved, or a page's rows.")
    parser.add_settings(["cache_dir"])
    add_job_flags(parser)
    return parser


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    names, flags = parser.parse(arguments, most_positional=2), parser.values
    job = Job.of(flags, names, parser.chosen_settings(), bool(flags["fail_above"].present))
    picture = output_path("picture", flags.picture, job.pair)
    if picture and not (job.pair and job.prints):
        raise SettingsError("--picture draws one pair; for many, end --output in .html.")
    if not 0 <= flags.fail_above <= 1:
        raise SettingsError(f"--fail_above={flags.fail_above} must be a score from 0 to 1.")
    levels = Levels(flags.bands, flags.value_range)
    # Unless told otherwise, a pair that fails the gate is on the page, with its regions.
    is_given = flags["threshold"].present
    threshold = flags.threshold if is_given else min(flags.threshold, flags.fail_above)

    keep_freed_memory()  # Fresh pages for each image take longer than decoding it.
    keep_compiled_programs(flags.cache_dir)
    detector = UntrainedDetector(levels, flags.weights, threshold)
    work = comparing(detector, flags.align, flags.tile)
    for warning in detector.warnings(job.images):
        logger.warning("%s", warning)
    above: list[tuple[float, str]] = []

    def gated(row: Row) -> Row:
        task, result = row
        if isinstance(result, Changes) and (score := result.score or 0) > flags.fail_above:
            above.append((score, task.name))
        return row

    try:
        if job.pair and job.prints:
            gated((job.tasks[0], result := job.one_result(work)))
            _print_pair(job, work, result, picture, flags.json)
        else:
            shown = dict.fromkeys(("score", "changed", "flagged"))
            job.finish(map(gated, job.rows(work)), work, shown, flags.json)
    finally:  # also beside bad rows
        if above:
            worst = some([f"{name} ({score:g})" for score, name in sorted(above, reverse=True)])
            logger.info("Above --fail_above=%g: %s.", flags.fail_above, worst)
    if above:
        sys.exit(_TOO_CHANGED)


def _print_pair(job: Job, work: Work, found: Changes, picture: Path | None, as_json: bool) -> None:
    if found.aligned is False and not found.unrelated:
        logger.warning("The images could not be aligned: %s.", CANNOT_ALIGN)
    if picture:
        save_figure(
            work.pipeline.matched(job.pair[0], job.pair[1], job.tasks[0].ignore), found, picture
        )
    if as_json:
        return print_json({k: v for k, v in found.to_dict().items() if k in work.fields})
    print("; ".join([found.headline, f"score {found.score:.2f}", *found.caveats]))
    for region in () if job.output else found.regions or ():
        line = "  {:7}  x {:5}  y {:5}  width {:5}  height {:5}  score {:.2f}"
        origin = "  from x {}, y {}".format(*region.was) * (region.kind == "moved")
        print(line.format(region.kind, *region.box, region.score) + origin)
