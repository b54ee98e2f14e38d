import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from diffjax.detection import outlines
from diffjax.detection.evidence import EDGE, packed
from diffjax.images.geometry import Homography
from diffjax.metrics.regions import covered
from diffjax.records import Changes, Tile


def outlined(values, tile=None, kind=0):
    """In tiles that overlap by a quarter."""
    side, evidence = len(values), values[..., None] * np.eye(3)[kind]
    tile = tile or side
    starts = [*range(0, side - tile, tile * 3 // 4), side - tile]
    tiles = [
        Tile((x, y, tile, tile), Changes(evidence=packed(evidence[y:, x:][:tile, :tile], None)))
        for x in starts
        for y in starts
    ]
    return outlines.outlines_of(tiles, Homography.stretching((side, side), (side, side)), None)


@given(st.integers(0, 999), st.sampled_from([7, 40, 256]))
def test_outlines_are_valid_and_hold_the_evidence_whatever_the_strips(seed, strip):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(80, 80)), 3)
    values = (EDGE + 3 * noise).clip(0, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outlines, "_STRIP", strip)
        regions = outlined(values)
    assert set(regions) == set(outlined(values))
    assert all(shapely.Polygon(x.outline[0], x.outline[1:]).is_valid for x in regions)
    assert (covered(regions, (80, 80)) != (values > EDGE)).mean() < 0.05


def test_a_ring_across_many_tiles_is_one_outline_with_its_hole():
    values = cv2.circle(np.zeros((200, 200), np.float32), (100, 100), 70, 0.8, 20)
    (region,) = outlined(values, 48)
    outer, hole = (shapely.Polygon(ring).area for ring in region.outline)
    assert outer - hole == pytest.approx((values > 0).sum(), rel=0.02)
    assert (region.kind, region.score, region.box) == ("added", 0.8, (20, 20, 161, 161))


@pytest.mark.parametrize(("kind", "count"), [(0, 3), (1, 3), (2, 1)])
def test_things_that_touch_are_told_apart_and_ground_is_not(kind, count):
    values = np.zeros((64, 64))
    values[20:32, 5:50] = 0.45
    values[22:30, 7:18] = values[22:30, 22:33] = values[22:30, 37:48] = 0.9
    regions = outlined(values, 32, kind)
    assert len(regions) == count and covered(regions, (64, 64))[21:31, 6:49].all()


def test_ground_without_data_has_no_evidence():
    valid = np.broadcast_to(np.arange(64) < 21, (64, 64))
    tile = Tile((0, 0, 64, 64), Changes(evidence=packed(np.full((16, 16, 3), 0.3), valid)))
    regions = outlines.outlines_of([tile], Homography.stretching((64, 64), (64, 64)), None)
    assert regions and not covered(regions, (64, 64))[~valid].any()
