import numpy as np
import tifffile

import diffjax
from tests.boxes import SMALL, draw, write_boxes


def test_bands_and_value_range_are_recorded_and_serve_every_later_caption(tmp_path):
    table = write_boxes(tmp_path)
    table.write_text(table.read_text().replace(".png", ".tif"))
    for number in range(84):
        for side, image in zip("ab", draw(number), strict=False):
            bands = np.zeros((5, 24, 32), np.uint16)
            bands[[3, 2, 1]] = 16 * np.moveaxis(np.asarray(image, np.uint16), -1, 0)
            layout = {"photometric": "minisblack", "planarconfig": "separate"}
            tifffile.imwrite(tmp_path / f"{number}{side}.tif", bands, **layout)
    flags = SMALL | {"model": "nearest", "bands": "4,3,2", "value_range": "0,4080"}
    diffjax.train(tmp_path / "run", data=table, **flags)

    captioner = diffjax.load(tmp_path / "run")
    before, _, truth = draw(4)
    assert captioner.caption(tmp_path / "4a.tif", tmp_path / "4b.tif").text == truth
    assert captioner.settings.features.picture(tmp_path / "4a.tif").tobytes() == before.tobytes()
    assert (tmp_path / "run" / "examples" / "before.tif").exists()
