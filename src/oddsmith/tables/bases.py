"""Natural splines and orthogonal polynomials, equal to R's `ns` and `poly`.

Both are kept as piecewise polynomials, so one short rule evaluates either, anywhere.
"""

import math

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.all_rows import AllRows
from oddsmith.tables.expressions import Expression
from oddsmith.tables.rows import Rows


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


def orthogonal_polynomial(rows: AllRows, expression: Expression, degree: int) -> Pieces:
    """The polynomials of degree 1 to `degree` that are orthonormal over the rows (Stieltjes)."""
    centre, values = rows.mean(expression), rows.repeated(expression)
    shifts, norms = list[float](), list[float]()

    def visit(part: Rows) -> tuple[float, float]:
        """The next polynomial's squared length and first moment, before it is scaled."""
        x, repeats = values(part)
        distance, earlier = x - centre, np.zeros_like(x)
        following = np.ones_like(x) if repeats is None else np.sqrt(repeats)
        for shift, norm in zip(shifts, norms, strict=True):
            scaled = following / norm
            following, earlier = (distance - shift) * scaled - norm * earlier, scaled
        return float(following @ following), float((distance * following) @ following)

    # Row k holds the powers of polynomial k.
    powers, following = np.zeros((degree + 1, degree + 1)), np.eye(degree + 1)[0]
    for k in range(degree + 1):
        square, moment = rows.sum(visit)
        shifts.append(moment / square)
        norms.append(math.sqrt(square))
        powers[k] = following / norms[k]
        following = np.roll(powers[k], 1) - shifts[k] * powers[k] - norms[k] * powers[k - 1]
    return Pieces(np.empty(0), np.array([centre]), powers[1:, :, None])


def raw_polynomial(degree: int) -> Pieces:
    return Pieces(np.empty(0), np.zeros(1), np.eye(degree + 1)[1:, :, None])
