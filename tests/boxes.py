"""Pairs in which a coloured box appears or vanishes, so that their order matters."""

import numpy as np
from PIL import Image, ImageDraw

COLOURS = ("red", "green", "blue")
SMALL = {
    "stage": 1,
    "image_height": 24,
    "image_width": 32,
    "width": 32,
    "attention_heads": 2,
    "feed_forward": 32,
    "decoder_layers": 1,
    "batch_size": 8,
    "captions_per_pair": 1,
    "learning_rate": 5e-3,
    "steps": 200,
    "eval_every": 100,
    "max_length": 8,
    "meteor": False,
}


def draw(number):
    """Before, after, and the truth."""
    rng = np.random.default_rng(number)
    colour, verb = COLOURS[number % 3], ("appeared", "vanished")[number // 3 % 2]
    empty = Image.new("RGB", (32, 24), (int(rng.integers(150, 230)),) * 3)
    full, (x, y) = empty.copy(), rng.integers(0, 14, 2)
    ImageDraw.Draw(full).rectangle((x, y, x + 12, y + 9), colour)
    return *((empty, full) if verb == "appeared" else (full, empty)), f"a {colour} box {verb}"


def write_boxes(folder, reword=str):
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["before,after,caption,split"]
    for number in range(84):
        before, after, caption = draw(number)
        before.save(folder / f"{number}a.png")
        after.save(folder / f"{number}b.png")
        split = "train" if number < 60 else "val" if number < 72 else "test"
        rows.append(f"{number}a.png,{number}b.png,{reword(caption)},{split}")
    (folder / "pairs.csv").write_text("\n".join(rows))
    return folder / "pairs.csv"
