"""Natural splines and orthogonal polynomials, equal to R's `ns` and `poly`.

Both are kept as piecewise polynomials, so one short rule evaluates either, anywhere.
"""

import math

import msgspec
import numpy as np

from oddsmith.arrays import Floats


class Pieces(msgspec.Struct, frozen=True, eq=False):
    """Column j at x is the sum over k of `coefficients[j, k, i] * (x - origins[i])**k`.

    The piece i is the number of knots that are no greater than x.
    """

    knots: np.ndarray
    origins: np.ndarray
    coefficients: np.ndarray

    def at(self, x: Floats) -> list[Floats]:
        piece = np.searchsorted(self.knots, x, side="right") if len(self.knots) else 0
        distance = x - self.origins[piece]
        columns = []
        with np.errstate(all="ignore"):
            for powers in self.coefficients:
                value = powers[-1][piece]
                for coefficient in powers[-2::-1]:
                    value = value * distance + coefficient[piece]
                columns.append(value)
        return columns


def natural_spline(knots: Floats) -> Pieces:
    """Cubic splines on increasing `knots`, linear beyond the ends, without the constant."""
    from scipy.interpolate import BSpline

    span = knots[-1] - knots[0]
    unit = (knots - knots[0]) / span
    padded = np.pad(unit, 3, mode="edge")
    splines = BSpline(padded, np.eye(len(padded) - 4)[:, 1:], 3)
    # The combinations with no curvature at either end.
    natural = np.linalg.qr(splines(unit[[0, -1]], nu=2).T, mode="complete").Q[:, 2:]
    starts = np.concatenate([unit[:1], unit])
    taylor = np.stack(
        [(splines(starts, nu=k) @ natural).T / (math.factorial(k) * span**k) for k in range(4)],
        axis=1,
    )
    taylor[:, 2:, [0, -1]] = 0.0
    return Pieces(knots, np.concatenate([knots[:1], knots]), taylor)


def orthogonal_polynomial(x: Floats, weight: Floats | None, degree: int) -> Pieces:
    """The polynomials of degree 1 to `degree` that are orthonormal over the rows (Stieltjes)."""
    centre = float(np.average(x, weights=weight))
    distance = x - centre
    # Row k holds the powers of polynomial k, and `values` its weighted values at x.
    powers = np.zeros((degree + 1, degree + 1))
    values = np.ones_like(x) if weight is None else np.sqrt(weight)
    powers[0, 0] = 1 / np.linalg.norm(values)
    values, earlier, norm = values * powers[0, 0], np.zeros_like(x), 0.0
    for k in range(degree):
        shift = (distance * values) @ values
        following = (distance - shift) * values - norm * earlier
        powers[k + 1] = np.roll(powers[k], 1) - shift * powers[k] - norm * powers[k - 1]
        norm = float(np.linalg.norm(following))
        powers[k + 1] /= norm
        values, earlier = following / norm, values
    return Pieces(np.empty(0), np.array([centre]), powers[1:, :, None])


def raw_polynomial(degree: int) -> Pieces:
    return Pieces(np.empty(0), np.zeros(1), np.eye(degree + 1)[1:, :, None])
