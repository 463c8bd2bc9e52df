"""From probability to odds to log odds and back, and the loss."""

import math

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.errors import OddsmithError
from oddsmith.learn.inputs import Array, as_labels, as_numbers, as_probabilities, as_vector


def odds(p: ArrayLike) -> Array:
    """Return ``p / (1 - p)``: how many times likelier success is than failure.

    Parameters
    ----------
    p : number or array-like
        Probabilities. The odds of 1 are infinite.
    """
    p = as_probabilities(p, "p")
    with np.errstate(divide="ignore"):
        return p / (1 - p)


def logit(p: ArrayLike) -> Array:
    """Return the log odds, ``log(p / (1 - p))``. This is the inverse of `sigmoid`.

    Parameters
    ----------
    p : number or array-like
        Probabilities. 0 gives minus infinity and 1 gives infinity.
    """
    with np.errstate(divide="ignore"):
        return np.log(odds(p))


def sigmoid(z: ArrayLike) -> Array:
    """Return ``1 / (1 + exp(-z))``, the probability whose log odds are `z`.

    Parameters
    ----------
    z : number or array-like
        Log odds, of any size.
    """
    z = as_numbers(z, "z", allow_infinite=True)
    with np.errstate(over="ignore", under="ignore"):
        return unchecked_sigmoid(z)


def unchecked_sigmoid(z: Array) -> Array:
    # Below -709 the exponential is infinite, and 1 / infinity is the right answer, 0.
    return 1.0 / (1.0 + np.exp(-z))


def total_loss(p: Array, margin: Array) -> float:
    """Return ``-sum(log(p))``, where ``p = sigmoid(margin)`` is each true label's probability.

    This is ``-sum(y log(a) + (1 - y) log(1 - a))``, but it never forms ``1 - a``, which
    rounds to 0 once z passes 37.
    """
    log_p = np.log(p)
    loss = -float(log_p.sum())
    if loss == math.inf:
        # Where p is too small for a float, log(p) equals the margin to the last digit.
        loss = -float(np.where(p > 0, log_p, margin).sum())
    return abs(loss)  # a perfect fit has a loss of 0, not -0


def cross_entropy(y: ArrayLike, a: ArrayLike, *, from_logits: bool = False) -> float:
    """Return the mean of ``-(y log(a) + (1 - y) log(1 - a))``.

    Parameters
    ----------
    y : array-like
        Labels, 0 or 1.
    a : array-like
        For each label, the predicted probability that it is 1. A prediction that is
        certain and wrong makes the loss infinite.
    from_logits : bool, default False
        Read `a` as log odds. These stay exact where a probability would round to 0 or 1.
    """
    labels = as_labels(y, "y")
    z = as_numbers(a, "a", allow_infinite=True) if from_logits else logit(as_probabilities(a, "a"))
    z = as_vector(z, "a", "prediction for each label (of predict_proba, take [:, 1])")
    if len(z) != len(labels):
        raise OddsmithError(
            f"y has {len(labels)} labels but a has {len(z)} predictions. Give one for each label."
        )
    margin = (2 * labels - 1) * z
    with np.errstate(all="ignore"):
        return total_loss(unchecked_sigmoid(margin), margin) / len(labels)
