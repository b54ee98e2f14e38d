"""diffjax caption [--workdir=RUN] BEFORE AFTER [--json] [--picture=OUT.png]
diffjax caption [--workdir=RUN] --data=TABLE [--output=OUT.csv]
diffjax caption [--workdir=RUN] BEFORE_FOLDER AFTER_FOLDER [--output=OUT.csv] [--fail_above=SCORE]

Describes the change between two images, those of every row of a table, or those that bear the
same name in two folders. Without --workdir, the sentence is put together from the changes that are
found. Naming a thing in a photograph downloads a model of 1 GB, unless you give your own.

Examples:
  diffjax caption monday.jpg friday.jpg
  diffjax caption monday.jpg friday.jpg --endpoint=http://localhost:8000/v1 --language_model=NAME
  diffjax caption --workdir=runs/first monday.jpg friday.jpg --attention=where.png
  diffjax caption --workdir=runs/first handheld_1.jpg handheld_2.jpg --json
  diffjax caption --workdir=runs/first scene_2019.tif scene_2024.tif --tile=256 --output=new.geojson
  diffjax caption --workdir=runs/first --data=new_pairs.csv --output=captions.csv
  diffjax caption --workdir=runs/first last_week/ this_week/ --output=changed.html
  diffjax caption approved/ screenshots/ --output=summary.md --fail_above=0.5
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from diffjax.cli.jobs import Job, add_job_flags, harmless
from diffjax.cli.parser import Parser
from diffjax.cli.pictures import output_path
from diffjax.cli.program import print_json
from diffjax.errors import SettingsError
from diffjax.images.registration import CANNOT_ALIGN
from diffjax.options import options_of
from diffjax.settings.general import Decoding
from diffjax.workflows.jobs.work import Work, captioning

if TYPE_CHECKING:
    from diffjax.inference.captioner import Captioner

logger = logging.getLogger(__name__)

_DOUBTS = {
    "unaligned": f"The images could not be aligned: {CANNOT_ALIGN}.",
    "unfamiliar": "These images are unlike those of training, so do not trust the verdict.",
    "missed_change": "Something has probably changed, though the caption says not. It may be a "
    "kind of change that no training caption names.",
    "false_alarm": "Probably nothing has changed, though the caption says so.",
    "reversed": "This change runs against those of training, whose words would state it the "
    "wrong way round. Check the order of the two images.",
}


def _parser() -> Parser:
    parser = Parser(__doc__)
    parser.add("workdir", "", "The folder of a run or an export, or an export's name on the hub.")
    parser.add_endpoint()
    parser.add_comparison()
    parser.add("attention", "", "Draw the regions, and where the model looked, into this .png.")
    parser.add("json", False, "Print JSON, with the confidence, the regions and so on.")
    parser.add("align", True, "Undo a camera's motion first. Left out: as in training.")
    parser.add("tile", 0, "Describe a large scene in tiles of so many pixels.")
    parser.add("sentences", 1, "With a ddla run: describe up to so many changes, one a line.")
    parser.add_settings(["cache_dir"])
    parser.add_trust()
    add_job_flags(parser)
    parser.add_options(options_of(Decoding).values(), "Decoding, in place of the run's own")
    return parser


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    names = parser.parse(arguments, most_positional=2)
    flags, chosen = parser.values, parser.chosen_settings()
    job = Job.of(flags, names, chosen)
    is_one_pair = bool(job.pair) and job.prints
    if flags.attention and not is_one_pair:
        raise SettingsError("--attention draws one pair; for many, end --output in .html.")
    is_plain = is_one_pair and not (job.writes or job.picture or flags.attention or flags.tile)
    if flags.sentences < 1 or (flags.sentences > 1 and not is_plain):
        raise SettingsError(
            "--sentences takes 1 or more, for two images without a file to write or --tile."
        )
    figure = output_path("attention", flags.attention, job.pair)

    from diffjax.cli.compilation import keep_compiled_programs
    from diffjax.inference.loading import load

    keep_compiled_programs(flags.cache_dir)
    if flags["workdir"].present and not flags.workdir:  # as an unset shell variable leaves it
        raise SettingsError("--workdir is empty. Name a run, or leave the flag out.")
    threshold = flags.threshold if flags.workdir else job.threshold(flags)
    options = {"language_model": flags.language_model, "trust_code": flags.trust_code}
    options |= {"weights": flags.weights, "threshold": threshold}
    captioner = load(flags.workdir or None, endpoint=flags.endpoint, **options, **chosen)
    align = flags.align if flags["align"].present else None
    work = captioning(captioner, align, flags.tile)
    for warning in captioner.model.warnings(job.images):
        logger.warning("%s", warning)
    with job.gate():
        if is_one_pair:
            _print_pair(job, work, captioner, flags, figure)
        else:
            job.finish(job.rows(work), work, {"caption": "", "changed": None}, flags.json)


def _print_pair(
    job: Job, work: Work, captioner: "Captioner", flags: Any, figure: Path | None
) -> None:
    (before, after), ignore, align = job.pair, job.tasks[0].ignore, work.pipeline.align
    if flags.sentences > 1:
        captions = captioner.caption_each(
            before, after, flags.sentences, align=align, ignore=ignore
        )
        job.judge(job.tasks[0], captions[0])
        if flags.json:
            return print_json([caption.to_dict() for caption in captions])
        return print("\n".join(harmless(caption.text) for caption in captions))
    if job.writes:
        caption = job.one_result(work)
    else:
        attention = bool(figure) and not flags.tile
        caption = captioner.caption(
            before, after, attention=attention, align=align, tile=flags.tile, ignore=ignore
        )
        job.judge(job.tasks[0], caption)
    for caveat in () if flags.json or caption.unrelated else caption.caveats:
        logger.info("Note: %s.", caveat)
    for doubt in captioner.doubts(caption):
        logger.warning("%s", _DOUBTS[doubt])
    if figure:
        if caption.attention is None and caption.regions is None:
            raise SettingsError("The model of this run has no attention; leave --attention out.")
        job.draw(work, caption, figure)
    if job.picture:
        job.draw(work, replace(caption, attention=None), job.picture)
    if flags.json:
        print_json(caption.to_dict())
    elif caption.tiles and caption.tiles[1:] and not job.writes:
        for tile in caption.tiles:
            print("x {}, y {}: ".format(*tile.box) + harmless(tile.caption.text))
    else:
        print(harmless(caption.text))
