import math
import re
from collections import Counter

import numpy as np
import pytest

from diffjax.datasets.shapes.layout import SHORTEST_MOVE
from diffjax.datasets.shapes.scene import HEIGHT, WIDTH, bounding_box
from diffjax.datasets.shapes.world import make_shapes
from diffjax.errors import SettingsError
from diffjax.images.types import ImageSource
from diffjax.records import CHANGE_TYPES

SYNONYMS = {"tiny": "small", "big": "large", "matte": "rubber", "metallic": "metal"}
SYNONYMS |= {"shiny": "metal", "block": "cube", "ball": "sphere"}
NOUN_PHRASE = re.compile(
    r"the ((?:(?!left |right )\w+ ){0,3}?(?:cube|sphere|cylinder|object|thing))"
)


@pytest.fixture(scope="module")
def worlds():
    return {level: make_shapes(600, level).splits["train"] for level in ("none", "mild", "extreme")}


def test_default_world_has_balanced_splits_that_share_no_scene():
    world = make_shapes()
    assert world.grammar == "clevr" and "generated" in world.provenance
    for split, each in {"train": 1000, "val": 50, "test": 100}.items():
        assert Counter(p.change.type for p in world.splits[split]) == dict.fromkeys(
            CHANGE_TYPES, each
        )
    pairs = [pair for split in world.splits.values() for pair in split]
    assert len({p.id for p in pairs}) == len({p.before.key for p in pairs}) == 6900


def test_smallest_world_still_holds_out_every_change():
    splits = make_shapes(1).splits
    assert [len(pairs) for pairs in splits.values()] == [1, 12, 24]
    assert {pair.change.type for pair in splits["val"]} == set(CHANGE_TYPES)


def test_seed_decides_the_world():
    assert make_shapes(12, seed=3) == make_shapes(12, seed=3) != make_shapes(12, seed=4)


def test_levels_differ_only_in_the_second_view(worlds):
    for still, mild, extreme in zip(*worlds.values(), strict=True):
        assert still.before.key == mild.before.key == extreme.before.key
        assert still.after.solids == mild.after.solids == extreme.after.solids
        assert still.captions == mild.captions == extreme.captions
        assert mild.after.key != extreme.after.key
        assert (still.before.key == still.after.key) == (still.change.type == "no_change")


@pytest.mark.parametrize(
    ("level", "limits"), [("mild", (5, 3, 0.05, 0.2)), ("extreme", (60, 10, 0.15, 0.4))]
)
def test_views_are_uniform_within_the_stated_limits(worlds, level, limits):
    shares = np.array([pair.after.view for pair in worlds[level]]) / limits
    assert abs(shares).max() <= 1
    quartiles = np.quantile(shares, [0.25, 0.5, 0.75], axis=0).T
    np.testing.assert_allclose(quartiles, [[-0.5, 0, 0.5]] * 4, atol=0.13)


def test_three_to_five_solids_lie_inside_every_frame(worlds):
    for pair in worlds["mild"] + worlds["extreme"]:
        for picture in (pair.before, pair.after):
            assert 3 <= len(picture.solids) <= 5
            for solid in picture.solids:
                x, y, width, height = bounding_box(solid, picture.view)
                assert 0 < x < x + width < WIDTH and 0 < y < y + height < HEIGHT


def test_changes_show_clearly_in_their_boxes_and_nowhere_else(worlds):
    for pair in worlds["none"][:90]:
        assert isinstance(pair.before, ImageSource)
        before, after = (np.asarray(image.load(), int) for image in (pair.before, pair.after))
        difference = abs(before - after).max(axis=-1)
        for x, y, width, height in filter(None, (pair.change.box_before, pair.change.box_after)):
            assert (
                difference[int(y) : int(y + height), int(x) : int(x + width)] > 20
            ).mean() > 0.25
            shadow = 20
            rows = slice(max(int(y) - shadow, 0), int(y + height) + shadow)
            before[rows, max(int(x) - shadow, 0) : int(x + width) + shadow] = -1
        assert difference[before[..., 0] >= 0].max() < 20


def test_moves_are_long(worlds):
    for pair in worlds["none"][CHANGE_TYPES.index("move") :: 6]:
        (old,) = set(pair.before.solids) - set(pair.after.solids)
        (new,) = set(pair.after.solids) - set(pair.before.solids)
        assert old[:4] == new[:4]
        assert math.dist((old.x, old.y), (new.x, new.y)) > SHORTEST_MOVE - 0.1


def test_captions_pick_out_the_solid_that_changed_and_tell_the_truth(worlds):
    with_landmark = 0
    for pair in worlds["mild"]:
        assert len(set(pair.captions)) == 5
        if pair.change.type == "no_change":
            continue
        scene, other = pair.before.solids, pair.after.solids
        if pair.change.type == "add":
            scene, other = other, scene
        for caption in pair.captions:
            plain = " ".join(SYNONYMS.get(word, word) for word in caption.split())
            named = []
            for phrase in NOUN_PHRASE.findall(plain):
                said = set(phrase.split()) - {"object", "thing"}
                (solid,) = [solid for solid in scene if said <= set(solid)]
                named.append(solid)
            assert {named[0]} == set(scene) - set(other)
            if pair.change.type in ("color", "material"):
                (new,) = set(other) - set(scene)
                assert plain.endswith(getattr(new, pair.change.type))
            if len(named) == 2:
                with_landmark += 1
                right, away = named[0].x - named[1].x, named[0].y - named[1].y
                truths = {"right": right, "left": -right, "behind": away, "front": -away}
                assert [gap > 15 for word, gap in truths.items() if word in plain] == [True]
    assert 400 < with_landmark < 900


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"distractors": "wild"}, "none, mild, extreme"), ({"train_pairs": -5}, "1 or more")],
)
def test_bad_settings_name_the_remedy(settings, message):
    with pytest.raises(SettingsError, match=message):
        make_shapes(**settings)
