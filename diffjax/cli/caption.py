"""diffjax caption [--workdir=RUN] BEFORE AFTER [--json] [--attention=OUT.png]
diffjax caption [--workdir=RUN] --data=TABLE [--output=OUT.csv]
diffjax caption [--workdir=RUN] BEFORE_FOLDER AFTER_FOLDER [--output=OUT.csv]

Describes the change between two images, those of every row of a table, or those that bear the
same name in two folders. Without --workdir, a pretrained model that has seen none of your pairs
says what is there before and after; its first use downloads 0.5 GB.

Examples:
  diffjax caption monday.jpg friday.jpg
  diffjax caption --workdir=runs/first monday.jpg friday.jpg --attention=where.png
  diffjax caption --workdir=runs/first handheld_1.jpg handheld_2.jpg --align --json
  diffjax caption --workdir=runs/first scene_2019.tif scene_2024.tif --tile=256 --output=new.geojson
  diffjax caption --workdir=runs/first --data=new_pairs.csv --output=captions.csv
  diffjax caption --workdir=runs/first last_week/ this_week/ --output=changed.html
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from diffjax.cli.jobs import Job, add_job_flags, harmless
from diffjax.cli.parser import Parser
from diffjax.cli.pictures import output_path, save_figure
from diffjax.cli.program import print_json
from diffjax.errors import SettingsError
from diffjax.features.scenes import Framing
from diffjax.images.registration import CANNOT_ALIGN
from diffjax.options import options_of
from diffjax.records import Caption
from diffjax.reports.answers import caption_of, caption_values
from diffjax.settings.general import Decoding

if TYPE_CHECKING:
    from diffjax.inference.captioner import Captioner

logger = logging.getLogger(__name__)

_UNTRAINED = (
    "There is no --workdir, so this comes from an untrained model, which often misnames what it "
    "sees. For captions like your own, use `diffjax train`."
)


def _parser() -> Parser:
    parser = Parser(__doc__)
    parser.add("workdir", "", "The folder of a run or an export, or an export's name on the hub.")
    parser.add("language_model", "", "Without a run: another SmolVLM. With one: where its own is.")
    parser.add("attention", "", "Draw the regions, and where the model looked, into this .png.")
    parser.add("json", False, "Print JSON, with the confidence, the regions and so on.")
    parser.add("align", False, "Register the two images first. Left out: as in training.")
    parser.add("tile", 0, "Describe a large scene in squares of so many pixels.")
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
    is_plain = is_one_pair and not (job.writes or flags.attention or flags.tile)
    if flags.sentences < 1 or (flags.sentences > 1 and not is_plain):
        raise SettingsError(
            "--sentences takes 1 or more, for two images without --output, --attention or --tile."
        )
    figure = output_path("attention", flags.attention, job.pair)

    from diffjax.cli.compilation import keep_compiled_programs
    from diffjax.inference.loading import load
    from diffjax.workflows.jobs.work import Captioning

    keep_compiled_programs(flags.cache_dir)
    if flags["workdir"].present and not flags.workdir:  # as an unset shell variable leaves it
        raise SettingsError("--workdir is empty. Name a run, or leave the flag out.")
    options = {"language_model": flags.language_model, "trust_code": flags.trust_code}
    captioner = load(flags.workdir or None, **options, **chosen)
    if not captioner.is_trained:
        logger.warning("%s", _UNTRAINED)
    framing = captioner.framing(flags.align if flags["align"].present else None, flags.tile)
    work = Captioning(captioner, framing)
    for warning in framing.spec.warnings(job.images):
        logger.warning("%s", warning)
    if not is_one_pair:
        return job.finish(job.rows(work), work, {"caption": ""}, flags.json)
    before, after = job.pair
    if flags.sentences > 1:
        captions = captioner.caption_each(before, after, flags.sentences, align=framing.align)
        if flags.json:
            return print_json(list(map(caption_values, captions)))
        return print("\n".join(harmless(caption.text) for caption in captions))
    if job.writes:
        caption = caption_of(job.one_result(work))
    else:
        attention = bool(figure) and not framing.tile
        caption = captioner.caption(
            before, after, attention=attention, align=framing.align, tile=framing.tile
        )
    for doubt in _doubts(captioner, caption):
        logger.warning("%s", doubt)
    if figure:
        _draw(framing, job.pair, caption, figure)
    if flags.json:
        print_json(caption_values(caption))
    elif caption.tiles and not job.writes:
        for tile in caption.tiles:
            print("x {}, y {}: ".format(*tile.box) + harmless(tile.caption.text))
    else:
        print(harmless(caption.text))


def _draw(framing: Framing, images: list[Path], caption: Caption, figure: Path) -> None:
    if caption.attention is None and caption.regions is None:
        raise SettingsError("The model of this run has no attention; leave --attention out.")
    save_figure(replace(framing, align=bool(caption.aligned)).canvas(*images), caption, figure)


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
