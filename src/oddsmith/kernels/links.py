"""Row-by-row arithmetic of each family: linear predictors in, weighted residuals out.

A link returns the rows' loss, adds the intercepts' gradient to `sums`, and leaves in `memo`, if
that has room, what the family needs for its second derivatives.
"""

from typing import NamedTuple

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import compiled_methods, helper, inlined
from oddsmith.kernels.elementary import exp_negative, log1p

# A row that is predicted hopelessly wrongly has a slope but no curvature. This much keeps Newton's
# step finite there, and is far too little to show in a standard error.
_LEAST_CURVATURE = 1e-11


class Batch(NamedTuple):
    """`size` rows from `first` on, in arrays that may be wider. A link may overwrite `z`."""

    first: int
    size: int
    z: Array  # (predictors, rows)
    weight: Array
    residuals: Array  # like z
    spare: Array  # four rows of working space


@inlined
def _softplus(z: float) -> tuple[float, float, float]:
    """log(1 + exp(z)) and its first two derivatives, each accurate in both tails."""
    small = exp_negative(-abs(z))
    large = 1.0 / (1.0 + small)
    rising = z > 0
    value = log1p(small) + (z if rising else 0.0)
    slope = (1.0 if rising else small) * large
    return value, slope, max(small * large * large, _LEAST_CURVATURE * slope)


@helper
def _add_row_sums(residuals: Array, count: int, sums: Array) -> None:
    for k in range(len(residuals)):
        total = 0.0
        for i in range(count):
            total += residuals[k, i]
        sums[0, k] += total


@helper
def _remember(memo: Array, first: int, values: Array, count: int) -> None:
    if memo.size:
        for k in range(len(memo)):
            row = memo[k, first : first + count]
            for i in range(count):
                row[i] = values[k, i]


@compiled_methods
class BinaryLoss(NamedTuple):
    outcome: Array
    memo: Array  # weighted curvature

    def apply(self, batch: Batch, sums: Array) -> float:
        first, count, z, weight, residuals, _ = batch
        outcome, loss = self.outcome[first:], 0.0
        for i in range(count):
            sign = -1.0 if outcome[i] else 1.0
            value, slope, curvature = _softplus(sign * z[0, i])
            loss += weight[i] * value
            residuals[0, i] = weight[i] * sign * slope
            z[0, i] = weight[i] * curvature
        _add_row_sums(residuals, count, sums)
        _remember(self.memo, first, z, count)
        return loss


@compiled_methods
class MultinomialLoss(NamedTuple):
    outcome: Array
    memo: Array  # probabilities

    def apply(self, batch: Batch, sums: Array) -> float:
        first, count, z, weight, residuals, spare = batch
        classes = len(z)
        outcome = self.outcome[first:]
        top, own, others = spare[0], spare[1], spare[2]
        for i in range(count):
            top[i] = own[i] = z[outcome[i], i]
            others[i] = 0.0
        for k in range(classes):
            for i in range(count):
                top[i] = z[k, i] if z[k, i] > top[i] else top[i]
        # The other classes are summed apart from the row's own, so that 1 - p is never formed.
        for k in range(classes):
            for i in range(count):
                z[k, i] = exp_negative(z[k, i] - top[i])
                others[i] += 0.0 if outcome[i] == k else z[k, i]
        loss = 0.0
        for i in range(count):
            deficit = top[i] - own[i]
            excess = others[i] + (exp_negative(-deficit) - 1.0 if deficit > 0 else 0.0)
            loss += weight[i] * (deficit + log1p(excess))
            top[i] = 1.0 / (1.0 + excess)
        for k in range(classes):
            for i in range(count):
                z[k, i] *= top[i]
                residuals[k, i] = weight[i] * (-others[i] * top[i] if outcome[i] == k else z[k, i])
        _add_row_sums(residuals, count, sums)
        if self.memo.size:
            for i in range(count):
                z[outcome[i], i] = max(z[outcome[i], i], _LEAST_CURVATURE)
        _remember(self.memo, first, z, count)
        return loss


@compiled_methods
class OrdinalLoss(NamedTuple):
    """A row is a binary event at the cut below its level, and a non-event at the cut above."""

    outcome: Array
    memo: Array  # weighted curvature at the cut below, and at the cut above
    cuts: Array  # each intercept less the first, between infinities for the end levels

    def apply(self, batch: Batch, sums: Array) -> float:
        first, count, z, weight, residuals, spare = batch
        outcome, loss = self.outcome[first:], 0.0
        curvatures, slopes = spare[:2], spare[2:]
        for side in range(2):
            sign = 2.0 * side - 1.0
            for i in range(count):
                slopes[side, i] = sign * (z[0, i] + self.cuts[outcome[i] + side])
            for i in range(count):
                value, slope, curvature = _softplus(slopes[side, i])
                loss += weight[i] * value
                slopes[side, i] = weight[i] * sign * slope
                curvatures[side, i] = weight[i] * curvature
        last = len(sums) - 1
        for i in range(count):
            residuals[0, i] = slopes[0, i] + slopes[1, i]
        for i in range(count):
            sums[max(outcome[i] - 1, 0), 0] += slopes[0, i]
            sums[min(outcome[i], last), 0] += slopes[1, i]
        _remember(self.memo, first, curvatures, count)
        return loss


EMIT, GIVEN, SQUARES, LEVERAGE = range(4)


@compiled_methods
class Product(NamedTuple):
    """The links without a loss. They are one type, since each type takes seconds to compile.

    EMIT keeps the predictors in `values`, which is (rows, predictors). GIVEN takes the residuals
    from `values`, which is their shape. With a number for each row in `values[0]`, SQUARES makes
    them that times the predictors, and LEVERAGE that times the slope of a binary row's curvature.
    """

    kind: int
    values: Array

    def apply(self, batch: Batch, sums: Array) -> float:
        first, count, z, weight, residuals, _ = batch
        for k in range(len(z)):
            if self.kind == EMIT:
                for i in range(count):
                    self.values[first + i, k] = z[k, i]
                continue
            given = self.values[k if self.kind == GIVEN else 0, first:]
            if self.kind == LEVERAGE:
                for i in range(count):
                    small = exp_negative(-abs(z[k, i]))
                    fall = small * (1.0 - small) / (1.0 + small) ** 3
                    z[k, i] = weight[i] * (-fall if z[k, i] > 0 else fall)
            for i in range(count):
                residuals[k, i] = given[i] * (1.0 if self.kind == GIVEN else z[k, i])
        if self.kind != EMIT:
            _add_row_sums(residuals, count, sums)
        return 0.0


type Link = BinaryLoss | MultinomialLoss | OrdinalLoss | Product
