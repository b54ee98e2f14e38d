"""Run folders made without training: the captions and the attention are invented."""

import functools
import json
import math

import numpy as np

from diffjax.atomic import write_json
from diffjax.datasets.shapes.world import make_shapes
from diffjax.images.layers import Picture
from diffjax.images.pair import ImagePair
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.records import AttentionMaps, Caption
from diffjax.reports.gallery import Example, save_gallery

CONSTANT = "there is no change"
MARKUP = '</script><!--<script> <b id="mine">bold</b> & <img src="none.png"> "猫" \u2028 $x_1$'
WORLD = make_shapes(240)
PAIRS = WORLD.splits["test"]


@functools.cache
def evaluation(right):
    """The scores of a system that knows the first `right` pairs, and says CONSTANT of the rest."""
    captions = [pair.captions[0] if i < right else CONSTANT for i, pair in enumerate(PAIRS)]
    return evaluate_captions(PAIRS, captions, grammar="clevr", use_java=False)


def pair_of(before, after):
    return ImagePair((Picture(before), Picture(after)), (before, after))


def one_hot(shape, *index):
    weights = np.zeros(shape, np.float32)
    weights[index] = 1
    return weights


def example(text="the cube moved", grid=(8, 12), fault=""):
    """Word i looks at cell (1, i) of image i % 2, and head i > 0 at (i, 2). Each cell matches
    the next cell of the second image, and the previous cell of the first."""
    words = tuple(text.split())
    cells = np.eye(math.prod(grid), dtype=np.float32)
    maps = AttentionMaps(
        words=np.stack([one_hot((2, *grid), i % 2, 1, i % grid[1]) for i in range(len(words))]),
        heads=np.stack([np.ones(grid), *(one_hot(grid, i, 2) for i in (1, 2, 3))]),
        matching=np.stack([np.roll(cells, 1, axis=1), np.roll(cells, -1, axis=1)]),
    )
    pair = PAIRS[4]
    images = pair.before.load(), pair.after.load()
    return Example(text, pair_of(*images), Caption(text, words, maps), (text, "another"), fault)


def write_run(folder, *, right=18, examples=None, provenance=WORLD.provenance, **settings):
    settings = {"model": "focus", "dataset": "shapes", "augment": 0} | settings
    data = {"name": settings["dataset"], "provenance": provenance}
    config = {"format_version": 1, "settings": settings, "data": data, "command": "diffjax train"}
    floor = {key: value for key, value in evaluation(0).summary.items() if isinstance(value, float)}
    summary = evaluation(right).summary | {
        "provenance": provenance,
        "constant": {"caption": CONSTANT, **floor},
    }
    effort = {"seconds": 90.0, "steps": 600, "best_step": 400, "parameters": 123456}
    write_json(folder / "config.json", config)
    write_json(folder / "results.json", {"val": summary, "test": summary, "run": effort})
    for split in ("val", "test"):
        write_json(folder / "statistics" / f"{split}.json", evaluation(right).statistics)
    log = [{"step": step, "loss": 1 + 2000 / (step * right + 500)} for step in range(10, 601, 10)]
    for row in log[19::20]:
        row["val_cider"] = 4 / row["loss"]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in log))
    if examples is not None:
        save_gallery(folder, examples)
    return folder
