"""Draws pairs of images with captions, for the tutorial: python draw_pairs.py FOLDER [PAIRS]

Each image shows a few coloured shapes. Between the two images of a pair, one shape is added,
removed or repainted, or nothing changes. The images are drawn and the captions are generated, so
scores on them say nothing about photographs.
"""

import csv
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

COLOURS = {"red": "#d62828", "green": "#2a9d3f", "blue": "#1d4ed8", "yellow": "#f4c20d"}
CORNERS = {"triangle": 3, "square": 4, "circle": 60}
COLUMNS, ROWS, CELL = 4, 3, 32

# The colour and the shape at each occupied (column, row).
Scene = dict[tuple[int, int], tuple[str, str]]


def draw(scene: Scene, grey: int) -> Image.Image:
    image = Image.new("RGB", (COLUMNS * CELL, ROWS * CELL), (grey, grey, grey))
    for (column, row), (colour, shape) in scene.items():
        circle = ((column + 0.5) * CELL, (row + 0.5) * CELL, 0.42 * CELL)
        ImageDraw.Draw(image).regular_polygon(circle, CORNERS[shape], fill=COLOURS[colour])
    return image


def make_pair(rng: random.Random) -> tuple[Scene, Scene, list[str]]:
    """The scene before, the scene after, and two captions."""
    places = rng.sample([(x, y) for x in range(COLUMNS) for y in range(ROWS)], 4)
    scene = {place: (rng.choice(list(COLOURS)), rng.choice(list(CORNERS))) for place in places}
    colour, shape = scene[places[0]]
    thing, without = f"{colour} {shape}", {place: scene[place] for place in places[1:]}
    match rng.choice(["add", "remove", "repaint", "nothing"]):
        case "add":
            return without, scene, [f"a {thing} has appeared", f"there is a new {thing}"]
        case "remove":
            return scene, without, [f"the {thing} is gone", f"someone removed the {thing}"]
        case "repaint":
            new = rng.choice([other for other in COLOURS if other != colour])
            after = scene | {places[0]: (new, shape)}
            return scene, after, [f"the {thing} turned {new}", f"the {thing} is now {new}"]
        case _:
            return scene, scene, ["nothing has changed", "the scene is the same"]


def write_pairs(folder: Path, count: int) -> None:
    rng = random.Random(0)
    for side in ("before", "after"):
        (folder / side).mkdir(parents=True, exist_ok=True)
    with (folder / "pairs.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["before", "after", "caption", "changed"])
        for number in range(count):
            before, after, captions = make_pair(rng)
            paths = [f"{side}/{number:03}.png" for side in ("before", "after")]
            grey = rng.randint(170, 230)
            for scene, path in zip((before, after), paths, strict=True):
                draw(scene, grey + rng.randint(-4, 4)).save(folder / path)  # the light flickers
            table.writerows([*paths, caption, int(before != after)] for caption in captions)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    folder, count = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 400
    write_pairs(folder, count)
    print(f"Drew {count} pairs of images, and wrote {folder / 'pairs.csv'}.")
