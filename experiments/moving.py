"""python -m experiments.moving --data=TABLE --output=FOLDER [--shift=0.02] [--turn=2] [--zoom=0.08]

Copies a table of pairs with each before image shifted, turned and zoomed at random, as if the
camera had moved. `diffjax evaluate --data` and `diffjax train` take the copy, FOLDER/pairs.csv.
"""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from diffjax.cli.parser import Parser
from diffjax.cli.program import run
from diffjax.datasets.tasks import table_tasks
from diffjax.images import load_image


def moved(image: Image.Image, shift: np.ndarray, degrees: float, zoom: float) -> Image.Image:
    """What comes into view is black."""
    factor, centre = np.exp(1j * np.radians(degrees)) / zoom, complex(*image.size) / 2
    offset = centre - factor * (centre + complex(*shift * image.size))
    matrix = factor.real, -factor.imag, offset.real, factor.imag, factor.real, offset.imag
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def main(arguments: Sequence[str]) -> None:
    parser = Parser(__doc__)
    parser.add("data", "", "A table of pairs.")
    parser.add("output", "", "A new folder.")
    parser.add("shift", 0.02, "At most, as a share of a side.")
    parser.add("turn", 2.0, "At most, in degrees.")
    parser.add("zoom", 0.08, "At most, in or out, as a share.")
    parser.parse(arguments, required=["data", "output"])
    flags, random = parser.values, np.random.default_rng(0)
    (folder := Path(flags.output).resolve()).mkdir(parents=True)
    copies: dict[tuple[str, ...], str] = {}
    rows = []
    for task in table_tasks(Path(flags.data)):
        if task.images not in copies:
            copies[task.images] = f"{len(copies)}.png"
            *shift, turn, zoom = random.uniform(-1, 1, 4)
            motion = flags.shift * np.array(shift), flags.turn * turn, 1 + flags.zoom * zoom
            moved(load_image(task.images[0]), *motion).save(folder / copies[task.images])
        rows.append(task.cells_from(folder) | {"before": copies[task.images]})
    with (folder / "pairs.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    run(main)
