from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import diffjax
from diffjax.errors import SettingsError

PINNED_DENSE = Path(__file__).parents[1] / "releases" / "446cfa7" / "dense"
COLOURS = {"red": (220, 30, 30), "blue": (30, 30, 220)}
EMPTY = np.full((64, 64, 3), 128, np.uint8)


def with_boxes(**corners):
    image = EMPTY.copy()
    for colour, (x, y) in corners.items():
        image[y : y + 12, x : x + 12] = COLOURS[colour]
    return image


def test_ddla_learns_from_single_changes_to_describe_two(cli, tmp_path):
    rng, rows = np.random.default_rng(0), ["before,after,caption"]
    Image.fromarray(EMPTY).save(tmp_path / "empty.png")
    for n in range(60):
        colour = list(COLOURS)[n % 2]
        Image.fromarray(with_boxes(**{colour: rng.integers(52, size=2)})).save(
            tmp_path / f"{n}.png"
        )
        Image.fromarray(EMPTY + n % 8).save(tmp_path / f"empty{n}.png")
        rows.append(f"empty{n}.png,{n}.png,a {colour} box")
    (tmp_path / "pairs.csv").write_text("\n".join(rows))
    small = {
        "stage": 1,
        "width": 16,
        "word_width": 8,
        "clusters": 2,
        "dropout": 0,
        "learning_rate": 1e-2,
    }
    small |= {
        "steps": 100,
        "eval_every": 100,
        "batch_size": 8,
        "captions_per_pair": 1,
        "meteor": False,
    }
    sizes = {"backbone": "resnet18", "image_height": 32, "image_width": 32}
    diffjax.train(tmp_path / "run", data=tmp_path / "pairs.csv", model="ddla", **small, **sizes)

    Image.fromarray(with_boxes(red=(4, 4), blue=(46, 44))).save(tmp_path / "two.png")
    command = ("caption", f"--workdir={tmp_path / 'run'}", "--sentences=3", tmp_path / "empty.png")
    status, output, _ = cli(*command, tmp_path / "two.png")
    assert not status and sorted(output.splitlines()) == ["a blue box", "a red box"]
    assert cli(*command, tmp_path / "1.png")[1] == "a blue box\n"


def test_other_models_write_one_sentence():
    with pytest.raises(SettingsError, match="ddla run writes several"):
        diffjax.load(PINNED_DENSE).caption_each(EMPTY, EMPTY, 2)
