"""The derivative of a factor with respect to one raw column."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.expressions import TESTS, Apply, Columns, Expression, evaluate, names_in
from oddsmith.tables.terms import Basis, Numeric

# For each operation, its derivative in each argument, given the arguments' values.
_PARTIALS: dict[str, tuple[Callable[..., Any], ...]] = {
    "abs": (np.sign,),
    "exp": (np.exp,),
    "log": (lambda x: 1 / x,),
    "log1p": (lambda x: 1 / (1 + x),),
    "sqrt": (lambda x: 0.5 / np.sqrt(x),),
    "neg": (lambda x: -1.0,),
    "*": (lambda a, b: b, lambda a, b: a),
    "/": (lambda a, b: np.divide(1, b), lambda a, b: -a / b**2),
    "**": (lambda a, b: b * np.power(a, b - 1), lambda a, b: np.power(a, b) * np.log(a)),
}


def derivative(node: Expression, name: str, columns: Columns) -> Any:
    """By row, or one number if it is constant. A comparison's jump does not count.

    Where the column is imputed, this is the derivative at the imputed value.
    """
    if name not in names_in(node):
        return 0.0
    if not isinstance(node, Apply):
        return 1.0
    if node.op in TESTS or node.op == "missing":
        return 0.0
    inner = [derivative(arg, name, columns) for arg in node.args]
    if node.op in ("+", "fill"):
        return sum(inner)
    values = [evaluate(arg, columns) for arg in node.args]
    with np.errstate(all="ignore"):
        return sum(
            partial(*values) * slope
            for partial, slope in zip(_PARTIALS[node.op], inner, strict=True)
            if np.any(slope)
        )


def factor_derivative(factor: Numeric | Basis, name: str, columns: Columns, n: int) -> list[Floats]:
    """Shaped as the factor's values."""
    inner = np.broadcast_to(derivative(factor.expression, name, columns), n).astype(np.float64)
    if isinstance(factor, Numeric):
        return [inner]
    powers = factor.pieces.coefficients
    lowered = powers[:, 1:] * np.arange(1, powers.shape[1])[:, None]
    pieces = msgspec.structs.replace(factor.pieces, coefficients=lowered)
    return [inner * slope for slope in pieces.at(evaluate(factor.expression, columns))]
