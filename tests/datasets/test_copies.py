import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from diffjax.datasets.splitting import complete_splits
from diffjax.records import Pair


def write_pairs(folder, count):
    """Small changes to one scene."""
    scene = Image.fromarray(np.random.default_rng(0).integers(60, 200, (8, 8, 3), np.uint8))
    scene, pairs = scene.resize((160, 120), Image.Resampling.BICUBIC), []
    for number in range(count):
        after, x, y = scene.copy(), 3 + number % 10 * 16, 3 + number // 10 * 16
        ImageDraw.Draw(after).rectangle((x, y, x + 4, y + 4), "black")
        paths = [folder / f"{number}{side}.png" for side in "ab"]
        scene.save(paths[0])
        after.save(paths[1])
        pairs.append(Pair(f"pair {number}", *paths, ("a spot",)))
    return pairs


def renamed(path):
    return shutil.copyfile(path, path.with_stem(f"copy of {path.stem}"))


def as_jpeg(path):
    Image.open(path).save(path.with_suffix(".jpg"), quality=60)
    return path.with_suffix(".jpg")


def copies_of(pairs, copy, order=1):
    return [
        Pair(f"copy of {p.id}", *map(copy, (p.before, p.after)[::order]), p.captions) for p in pairs
    ]


def split_by_id(pairs):
    splits, _ = complete_splits({"train": pairs}, seed=0)
    return {pair.id: split for split, part in splits.items() for pair in part}


@pytest.mark.parametrize("order", [1, -1], ids=["straight", "swapped"])
@pytest.mark.parametrize("copy", [renamed, as_jpeg])
def test_a_copy_joins_its_original_and_moves_no_pair(tmp_path, copy, order):
    pairs = write_pairs(tmp_path, 60)
    alone, both = split_by_id(pairs), split_by_id(pairs + copies_of(pairs, copy, order))
    assert both == alone | {f"copy of {name}": split for name, split in alone.items()}


def test_other_changes_to_one_scene_are_no_copies(tmp_path):
    pairs = write_pairs(tmp_path, 60)
    with_images = split_by_id(pairs)
    shutil.rmtree(tmp_path)
    assert with_images == split_by_id(pairs)


def test_takes_of_a_still_scene_reach_every_split(tmp_path):
    pairs = write_pairs(tmp_path, 60)
    for number, pair in enumerate(pairs):
        take = Image.open(pair.before)
        take.putpixel((number, 0), (128, 128, 128))
        take.save(pair.after)
    with_images = split_by_id(pairs)
    shutil.rmtree(tmp_path)
    assert with_images == split_by_id(pairs)


def test_copies_stay_together_where_linked_pairs_must_be_parted(tmp_path):
    pairs = write_pairs(tmp_path, 10)
    pairs += copies_of(pairs, renamed)
    splits = split_by_id([Pair(p.id, p.before, p.after, p.captions, "one camera") for p in pairs])
    assert set(splits.values()) == {"train", "val", "test"}
    assert all(splits[pair.id] == splits[f"copy of {pair.id}"] for pair in pairs[:10])


def test_files_that_are_no_pictures_are_copies_by_their_bytes(tmp_path):
    pairs = [Pair(f"pair {n}", tmp_path / f"{n}a", tmp_path / f"{n}b", ("x",)) for n in range(60)]
    for path in (path for pair in pairs for path in (pair.before, pair.after)):
        path.write_text(path.name)
    splits = split_by_id(pairs + copies_of(pairs, renamed))
    assert all(splits[pair.id] == splits[f"copy of {pair.id}"] for pair in pairs)
