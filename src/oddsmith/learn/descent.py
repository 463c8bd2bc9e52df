"""Full-batch gradient descent on the mean cross-entropy.

Two changes of notation make every sample the same case:

- The bias is one more weight, on a feature that is always 1: ``theta = (w, b)``.
- A sample with label 0 is negated. As ``1 - sigmoid(z) = sigmoid(-z)``, the probability of
  the true label is then ``p = sigmoid(theta . sample)`` whichever the label is.

The loss of a sample is then ``-log(p)``, and its gradient ``(a - y) x`` is ``(p - 1) sample``.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.learn.formulas import total_loss, unchecked_sigmoid
from oddsmith.learn.inputs import Array

# Numbers handled at a time: few enough to stay in the processor's cache, and for BLAS not to
# split each product between threads, which stalls on a busy machine.
BLOCK_SIZE = 100_000
MIN_SAMPLES_PER_BLOCK = 1_000
# At the minimum the loss wobbles in its last digits. That is not a rise.
ROUNDING = 1e-12


class LearningRateWarning(UserWarning):
    """A step of gradient descent raised the loss, so the learning rate is too large."""


class Descent(NamedTuple):
    theta: Array
    gradient: Array  # the one that the last step followed; with no steps, the one at the start
    losses: list[float]  # before each step


def signed_blocks(X: Array, y: Array) -> Iterator[Array]:
    """Yield the rows of X as columns ``(x, 1)``, negated where y is 0, a block at a time."""
    width = X.shape[1] + 1
    per_block = max(BLOCK_SIZE // width, MIN_SAMPLES_PER_BLOCK)
    for start in range(0, len(y), per_block):
        rows = slice(start, start + per_block)
        sign = 2 * y[rows] - 1
        samples = np.empty((width, len(sign)))
        np.multiply(X[rows].T, sign, out=samples[:-1])
        samples[-1] = sign
        yield samples


def loss_and_gradient(theta: Array, blocks: Iterable[Array]) -> tuple[float, Array]:
    """Return the loss and its gradient, each summed over all samples."""
    loss, gradients = 0.0, []
    for samples in blocks:
        margin = theta.dot(samples)  # log odds of the true label
        p = unchecked_sigmoid(margin)
        loss += total_loss(p, margin)
        gradients.append(samples.dot(p - 1.0))
    if not math.isfinite(loss):
        raise OddsmithError(
            "w . x + b is too large for a floating-point number. "
            "Standardise the features, and use smaller weights or a smaller learning rate."
        )
    return loss, sum(gradients[1:], gradients[0])


def descend(
    theta: Array,
    X: Array,
    y: Array,
    learning_rate: float,
    n_steps: int,
    on_step: Callable[[int, float], None] | None = None,
) -> Descent:
    """Take `n_steps` steps downhill from `theta`, and warn of the first that goes uphill."""
    n = len(y)
    blocks = list(signed_blocks(X, y))
    losses: list[float] = []
    warned = False
    with np.errstate(all="ignore"):
        loss, gradient = loss_and_gradient(theta, blocks)
        followed = gradient
        for step in range(n_steps):
            losses.append(loss / n)
            if on_step:
                on_step(step, loss / n)

            theta = theta - learning_rate / n * gradient

            before, followed = loss, gradient
            loss, gradient = loss_and_gradient(theta, blocks)
            if not warned and loss - before > ROUNDING * (n + before):
                warned = True
                warnings.warn(
                    f"The loss rose from {before / n:.6g} to {loss / n:.6g} at step {step + 1}: "
                    f"the learning rate {learning_rate:g} is too large. Lower it "
                    f"({safe_learning_rate(blocks, n):.1g} is safe for these data), "
                    "or standardise the features.",
                    LearningRateWarning,
                    stacklevel=3,
                )
    return Descent(theta, followed / n, losses)


def safe_learning_rate(blocks: list[Array], n: int) -> float:
    """Return a rate at which no step can raise the loss.

    The sigmoid's slope is at most 1/4, so the loss curves by at most ``mean(|sample|²) / 4``.
    Any rate below 2 / curvature goes downhill; this is half of that.
    """
    return 4 * n / sum(float(np.vdot(samples, samples)) for samples in blocks)
