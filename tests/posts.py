"""A fixed camera's noisy view of one place, where one or two posts appear, upright or lying."""

import numpy as np
from PIL import Image

from tests.yards import ground

WIDTH, HEIGHT = SIZE = (144, 108)
PLACES = ("top left", "top", "top right", "left", "middle", "right")
PLACES += ("bottom left", "bottom", "bottom right")


def draw(number):
    """Before, after, and each post's pose and place from top to bottom. Every fourth has none."""
    rng = np.random.default_rng(number)
    before, after = (ground(0, SIZE) + rng.normal(0, 3, (HEIGHT, WIDTH, 3)) for _ in range(2))
    posts = []
    for band in sorted(rng.choice(3, (0, 1, 1, 2)[number % 4], replace=False)):
        pose = rng.choice(["upright", "lying"])
        across, down = np.array([3, rng.integers(7, 11)])[:: 1 if pose == "upright" else -1]
        x, y = rng.integers(12, WIDTH - 12), band * HEIGHT // 3 + rng.integers(14, 23)
        after[y - down : y + down, x - across : x + across] = rng.choice([10, 245], 3)
        posts.append((pose, PLACES[3 * band + 3 * x // WIDTH]))
    return *(Image.fromarray(x.clip(0, 255).astype(np.uint8)) for x in (before, after)), posts


def write_posts(folder, train, held_out):
    folder.mkdir(parents=True)
    rows = ["before,after,caption,split,pose,place"]
    for number, split in enumerate(["train"] * train + ["val"] * held_out + ["test"] * held_out):
        before, after, posts = draw(number)
        before.save(folder / f"{number}a.jpg", quality=90)
        after.save(folder / f"{number}b.jpg", quality=90)
        caption = " and ".join(f"a post is {pose} at the {place}" for pose, place in posts)
        facts = ",".join(";".join(post[i] for post in posts) for i in (0, 1))
        rows.append(f"{number}a.jpg,{number}b.jpg,{caption or 'nothing changed'},{split},{facts}")
    (folder / "pairs.csv").write_text("\n".join(rows))
    return folder / "pairs.csv"
