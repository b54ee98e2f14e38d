"""diffjax changes BEFORE AFTER [--json] [--picture=OUT.png]

Finds the regions in which two images differ. It needs no run and no training.

Examples:
  diffjax changes monday.jpg friday.jpg --picture=changes.png
  diffjax changes handheld_1.jpg handheld_2.jpg --align --json
  diffjax changes scene_2019.tif scene_2024.tif --tile=512 --picture=changes.png
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from diffjax.cli.parser import Parser
from diffjax.cli.pictures import picture_path, save_picture
from diffjax.cli.program import print_json
from diffjax.errors import SettingsError
from diffjax.features.scenes import CANNOT_ALIGN
from diffjax.images import Levels, level_warnings
from diffjax.records import Caption
from diffjax.reports.answers import region_values
from diffjax.reports.overlay import attention_figure

logger = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("picture", "", "Draw the regions into this .png file.")
    parser.add("json", False, "Print JSON.")
    parser.add("tile", 0, "Compare a large scene in squares of so many pixels.")
    parser.add("weights", "", "DINOv2-small's, as a .safetensors file. Empty: download them.")
    parser.add_settings(["align", "bands", "value_range", "cache_dir"])
    images = [Path(name).expanduser() for name in parser.parse(arguments, most_positional=2)]
    flags = parser.values
    if len(images) != 2:
        raise SettingsError("Give two images, BEFORE and AFTER. See --help.")
    picture = picture_path("picture", flags.picture, images)
    levels = Levels(flags.bands, flags.value_range)

    from diffjax.cli.compilation import keep_compiled_programs
    from diffjax.detection.changes import compare

    keep_compiled_programs(flags.cache_dir)
    found, before, after = compare(
        images[0], images[1], flags.align, flags.tile, levels, flags.weights
    )
    for warning in level_warnings(images, levels):
        logger.warning("%s", warning)
    if found.aligned is False:
        logger.warning("The images could not be aligned: %s.", CANNOT_ALIGN)
    count = len(found.regions)
    headline = f"{count or 'No'} changed region{'s' * (count != 1)}; score {found.score:.2f}"
    if picture:
        figure = attention_figure(
            before, after, Caption(headline, regions=found.regions, aligned=found.aligned)
        )
        save_picture(figure, picture)
    if flags.json:
        asked = {"aligned": found.aligned} if flags.align else {}
        print_json({"score": found.score, "regions": region_values(found.regions), **asked})
        return
    print(headline)
    for region in found.regions:
        print(
            "  x {:5}  y {:5}  width {:5}  height {:5}  score {:.2f}".format(
                *region.box, region.score
            )
        )
