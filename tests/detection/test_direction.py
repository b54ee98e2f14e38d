import numpy as np
import pytest

from diffjax.detection.detector import ChangeDetector
from diffjax.detection.fitting import Labelled, fit_detector
from diffjax.features.normaliser import fit_normaliser

CHANNELS = 24
AGE, THING = 1.5 * np.eye(CHANNELS)[0], 8 * np.eye(CHANNELS)[1]
PLAIN = fit_normaliser("none", [], CHANNELS)


def grids(number, change):
    """Every after image looks newer. With a `change` of 1 a thing appears; with -1 it vanishes."""
    random = np.random.default_rng(number)
    pair = random.normal(size=(8, 8, CHANNELS)) + random.normal(0, 0.2, (2, 8, 8, CHANNELS))
    pair[1] += AGE
    y, x = random.integers(0, 6, 2)
    pair[int(change > 0), y : y + 3, x : x + 3] += abs(change) * THING
    return pair.astype(np.float32)


def fitted(changes, pairs=60):
    def split(numbers):
        made = {n: grids(n, changes[n % len(changes)]) for n in numbers}
        changed = np.array([changes[n % len(changes)] != 0 for n in numbers])
        images = [((n, 0), (n, 1)) for n in numbers]
        return Labelled(images, changed, lambda keys: np.stack([made[n][i] for n, i in keys]))

    return fit_detector(split(range(pairs)), split(range(100, 100 + pairs // 4)), PLAIN, 0)


def marks(detector, change, order=1):
    return {detector(*grids(number, change)[::order], None).reversed for number in range(200, 220)}


@pytest.mark.parametrize("changes", [[1], pytest.param([1, 0], marks=pytest.mark.slow)])
def test_what_changed_decides_and_not_which_image_looks_newer(changes):
    detector = fitted(changes)
    assert marks(detector, 1) == marks(detector, -1, order=-1) == {False}
    assert marks(detector, -1) == marks(detector, 1, order=-1) == {True}
    assert marks(detector, 0) == marks(detector, 0, order=-1) == {False}


@pytest.mark.parametrize("changes", [[1, -1], [1, 1, -1]])
def test_nothing_is_reversed_if_training_shows_both_directions(changes):
    detector = fitted(changes)
    assert marks(detector, 1) == marks(detector, -1) == {False}


def test_a_detector_of_few_pairs_or_of_an_earlier_release_cannot_tell():
    assert marks(fitted([1], pairs=4), -1) == {None}
    weights = fitted([1]).weights
    del weights["direction"], weights["reversed_below"]
    assert marks(ChangeDetector(weights, PLAIN), -1) == {None}
