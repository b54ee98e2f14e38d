"""The order of results, where batches run across whole, tiled and bad pairs."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest

from diffjax.detection.untrained import UntrainedDetector
from diffjax.errors import DataError
from diffjax.images.pair import ImagePair
from diffjax.pipeline import Pipeline

TILE, WIDE = 64, 192


@dataclass(frozen=True)
class InBatches(UntrainedDetector):
    size: int = 1
    compares_pages = False  # which are never tiled

    def tile_for(self, pair):
        return (TILE, TILE) if pair.size[0] > TILE else None

    def encode(self, pairs):
        return iter(lambda: list(itertools.islice(pairs, self.size)), [])

    def detect(self, batch):
        return [UntrainedDetector.detect(self, pair)[0] for pair in batch]


def marked_at(left, width=TILE):
    before, after = np.full((2, TILE, width, 3), 255, np.uint8)
    after[20:30, left : left + 10] = 0
    return before, after


def summary(result):
    """An error's message, or else the number of tiles and where the mark is."""
    if isinstance(result, DataError):
        return str(result)
    (region,) = result.regions
    return len(result.tiles or ()), region.box[0]


@pytest.mark.parametrize("size", [1, 2, 4, 100])
def test_results_keep_their_order_and_a_bad_pair_spoils_no_other(size, tmp_path):
    gone, torn = (tmp_path / "gone.png",) * 2, (b"no image", marked_at(0)[1])
    pairs = [gone, marked_at(5), marked_at(150, WIDE), torn, "ab", marked_at(80, WIDE)]
    pairs += [marked_at(40), gone]
    found = list(map(summary, Pipeline(InBatches(size=size)).results(pairs)))
    errors = [found.pop(place) for place in (7, 4, 3, 0)]
    assert found == [(0, 5), (3, 150), (3, 80), (0, 40)]
    assert "gone.png" in errors[0] and "two images" in errors[1] and errors[3] == errors[0]
    assert isinstance(errors[2], str)


@pytest.mark.parametrize("size", [1, 2, 100])
def test_a_pair_that_fails_at_a_later_tile_gives_only_its_error(size, monkeypatch):
    calls, crop = itertools.count(), ImagePair.crop

    def failing_once(pair, box, *more):
        if pair.size[0] == WIDE and next(calls) == 1:
            raise DataError("The file is cut short.")
        return crop(pair, box, *more)

    monkeypatch.setattr(ImagePair, "crop", failing_once)
    pairs = [marked_at(5), marked_at(10, WIDE), marked_at(150, WIDE), marked_at(40)]
    found = map(summary, Pipeline(InBatches(size=size)).results(pairs))
    assert list(found) == [(0, 5), "The file is cut short.", (3, 150), (0, 40)]


def test_calling_it_gives_the_results_before_a_bad_pair_and_then_raises():
    results = Pipeline(InBatches(size=4))([marked_at(5), "ab", marked_at(40)])
    assert summary(next(results)) == (0, 5)
    with pytest.raises(DataError, match="two images"):
        next(results)
