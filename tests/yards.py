"""Textured ground whose light differs in every image, and on which a shed may be built."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

SIZE, SHED = (128, 96), 32
SMALL = {
    "backbone": "resnet18",
    "stage": 2,
    "image_height": 48,
    "image_width": 64,
    "width": 32,
    "attention_heads": 2,
    "feed_forward": 32,
    "decoder_layers": 1,
    "batch_size": 8,
    "captions_per_pair": 1,
    "learning_rate": 4e-3,
    "samples": 8,
    "steps": 200,
    "eval_every": 100,
    "max_length": 8,
    "meteor": False,
    "outlines": False,
}


def ground(seed, size=SIZE):
    noise = np.random.default_rng(seed).normal(size=size[::-1])
    texture = sum(ndimage.gaussian_filter(noise, sigma) * sigma for sigma in (1.5, 4))
    return np.stack([texture * 45 + level for level in (110, 130, 100)], -1)


def lit(pixels, rng):
    light = rng.uniform(0.7, 1.3) * rng.uniform(0.95, 1.05, 3)
    return Image.fromarray((pixels * light).clip(0, 255).astype(np.uint8))


def draw(number):
    """Before, after, the caption, and the shed's box. Odd numbers are unchanged."""
    rng = np.random.default_rng(number)
    before, after = (lit(ground(number), rng) for _ in range(2))
    if number % 2:
        return before, after, "alles wie vorher", None
    colour, name = (("red", "roter"), ("blue", "blauer"))[number // 2 % 2]
    x, y = (int(rng.integers(0, side - SHED)) for side in SIZE)
    ImageDraw.Draw(after).rectangle((x, y, x + SHED - 1, y + SHED - 1), colour)
    return before, after, f"ein {name} Schuppen steht da", (x, y, SHED, SHED)


def write_yards(folder, count=120):
    rows = ["id,before,after,caption,split,changed,mask"]
    for name in ("before", "after", "masks"):
        (folder / name).mkdir(parents=True)
    for number in range(count):
        before, after, caption, box = draw(number)
        mask = Image.new("L", SIZE)
        if box:
            mask.paste(1, (*box[:2], box[0] + SHED, box[1] + SHED))
        for name, image in (("before", before), ("after", after), ("masks", mask)):
            image.save(folder / name / f"{number}.png")
        split = ("train", "train", "train", "val", "test")[5 * number // count]
        files = f"before/{number}.png,after/{number}.png"
        rows.append(f"{number},{files},{caption},{split},{int(bool(box))},masks/{number}.png")
    (folder / "pairs.csv").write_text("\n".join(rows))
    return folder / "pairs.csv"
