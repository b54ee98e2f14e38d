"""Platt's scaling: a slope and an offset that turn logits into honest probabilities."""

import numpy as np


def fit_calibration(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[slope, offset]. A handful of held-out pairs moves them little from [1, 0]."""
    from scipy import optimize  # which is slow to import

    def loss(line: np.ndarray) -> float:
        scaled = line[0] * logits + line[1]
        errors = np.logaddexp(0, scaled) - truth * scaled
        return errors.sum() + 2 * (line[0] - 1) ** 2 + line[1] ** 2 / 2

    bounds = [(0.05, None), (None, None)]  # the order of the pairs must not turn round
    return optimize.minimize(loss, [1.0, 0.0], bounds=bounds).x.astype(np.float32)


def probabilities(logits: np.ndarray, line: np.ndarray) -> np.ndarray:
    return (1 + np.tanh((line[0] * logits.astype(np.float64) + line[1]) / 2)) / 2
