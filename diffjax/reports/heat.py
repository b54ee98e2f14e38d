"""How attention is shown: one scale and one set of colours for the PNG and the page."""

import numpy as np

# Heat, then red, green, blue and opacity. The ignored is dimmed, and the attended stays readable.
_STOPS = np.array(
    [
        (0, 14, 16, 48, 150),
        (80, 110, 30, 130, 130),
        (160, 245, 90, 70, 115),
        (215, 255, 190, 50, 95),
        (255, 255, 245, 170, 55),
    ]
)
PALETTE = (
    np.stack([np.interp(np.arange(256), _STOPS[:, 0], stop) for stop in _STOPS.T[1:]], axis=1)
    .round()
    .astype(np.uint8)
)


def to_heat(weights: np.ndarray) -> np.ndarray:
    """One map as bytes: how far each weight is above the least, as a share of the greatest.

    Dividing by the range instead would blow the rounding errors of a uniform map up into peaks.
    """
    weights = np.nan_to_num(np.asarray(weights, np.float64), posinf=0, neginf=0).clip(min=0)
    return (255 * (weights - weights.min()) / (weights.max() or 1)).round().astype(np.uint8)


def caption_heat(words: np.ndarray) -> np.ndarray:
    """[words, 2, height, width] to the heat of the whole caption; both images share one scale."""
    return to_heat(np.asarray(words, np.float64).sum(axis=0))
