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
from collections.abc import Sequence

from diffjax.allocation import keep_freed_memory
from diffjax.cli.compilation import keep_compiled_programs
from diffjax.cli.jobs import Job, add_job_flags
from diffjax.cli.parser import Parser
from diffjax.cli.program import print_json
from diffjax.detection.untrained import UntrainedDetector
from diffjax.images import Levels
from diffjax.images.registration import CANNOT_ALIGN
from diffjax.records import Changes
from diffjax.workflows.jobs.work import Work, comparing

logger = logging.getLogger(__name__)


def _parser() -> Parser:
    parser = Parser(__doc__)
    parser.add("json", False, "Print JSON.")
    parser.add_comparison("Flags")
    parser.add("tile", 0, "Compare a photograph or a map only in tiles of so many pixels.")
    parser.add("align", True, "Follow a camera that moved, or a page's rows.")
    parser.add_settings(["cache_dir"])
    add_job_flags(parser)
    return parser


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    names, flags = parser.parse(arguments, most_positional=2), parser.values
    job = Job.of(flags, names, parser.chosen_settings())
    levels, threshold = Levels(flags.bands, flags.value_range), job.threshold(flags)

    keep_freed_memory()  # Fresh pages for each image take longer than decoding it.
    keep_compiled_programs(flags.cache_dir)
    detector = UntrainedDetector(levels, flags.weights, threshold)
    work = comparing(detector, flags.align, flags.tile)
    for warning in detector.warnings(job.images):
        logger.warning("%s", warning)
    with job.gate():
        if job.pair and job.prints:
            _print_pair(job, work, job.one_result(work), flags.json)
        else:
            shown = dict.fromkeys(("score", "changed", "flagged"))
            job.finish(job.rows(work), work, shown, flags.json)


def _print_pair(job: Job, work: Work, found: Changes, as_json: bool) -> None:
    if found.aligned is False and not found.unrelated:
        logger.warning("The images could not be aligned: %s.", CANNOT_ALIGN)
    if job.picture:
        job.draw(work, found, job.picture)
    if as_json:
        return print_json({k: v for k, v in found.to_dict().items() if k in work.fields})
    print("; ".join([found.headline, f"score {found.score:.2f}", *found.caveats]))
    for region in () if job.output else found.regions or ():
        line = "  {:7}  x {:5}  y {:5}  width {:5}  height {:5}  score {:.2f}"
        origin = "  from x {}, y {}".format(*region.was) * (region.kind == "moved")
        print(line.format(region.kind, *region.box, region.score) + origin)
