"""Linear predictors to probabilities, in NumPy alone, so that a saved model loads no kernels.

Classes run along the first axis. Both tails keep their digits.
"""

import numpy as np

from oddsmith.arrays import Floats


def sigmoid(z: Floats) -> Floats:
    # NumPy's exp is vectorised, and several times as quick as SciPy's expit.
    odds_against = np.negative(z)
    with np.errstate(over="ignore"):
        np.exp(odds_against, out=odds_against)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


def softmax(z: Floats) -> Floats:
    odds: Floats = z - z.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds


def log_sigmoid(z: Floats) -> Floats:
    return np.asarray(np.minimum(z, 0) - np.log1p(np.exp(-abs(z))))


def log_softmax(z: Floats) -> Floats:
    below = z - z.max(axis=0)
    return np.asarray(below - np.log(np.exp(below).sum(axis=0)))


def between_cuts(z: Floats, cuts: Floats) -> Floats:
    """An ordinal model's classes, where P(class <= k) is sigmoid(cuts[k] - z)."""
    # A product, because the difference of two cumulative probabilities loses the tails.
    margins = cuts[:, None] - z
    classes = np.ones((len(cuts) + 1, len(z)))
    classes[:-1] = sigmoid(margins)
    classes[1:] *= sigmoid(-margins)
    classes[1:-1] *= -np.expm1(cuts[:-1] - cuts[1:])[:, None]
    return classes
