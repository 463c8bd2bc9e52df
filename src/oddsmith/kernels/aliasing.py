"""Which columns of a Gram matrix depend on earlier ones."""

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel

_SUSPECT = 1e-8
_ROUNDING = 2e-14


@kernel
def factor_skipping(gram: Array, weights: Array, skipped: Array) -> None:
    """Cholesky's method in place, in the given order, on a matrix with a unit or zero diagonal.

    A column is skipped if what is left of it could be the rounding error of the combination of
    earlier columns that best explains it. `weights` is room for that combination.
    """
    for j in range(len(gram)):
        row = gram[j]
        left = row[j]
        for i in range(j):
            total = row[i]
            for t in range(i):
                total -= row[t] * gram[i, t]
            row[i] = 0.0 if skipped[i] else total / gram[i, i]
            left -= row[i] * row[i]
        size = 1.0
        if _ROUNDING < left < _SUSPECT:
            for i in range(j):
                weights[i] = row[i]
            for i in range(j - 1, -1, -1):
                if not skipped[i]:
                    weight = weights[i] / gram[i, i]
                    size += weight * weight
                    for t in range(i):
                        weights[t] -= weight * gram[i, t]
        skipped[j] = left <= _ROUNDING * size
        row[j] = 1.0 if skipped[j] else left**0.5
