"""SQL for the operations that can leave the range of a double, giving what IEEE arithmetic gives.

PostgreSQL raises on every overflow and every underflow, which would let one row abort a query.
Operands here are names or literals, since they are repeated, and they are never NaN.
"""

import math
from collections.abc import Sequence

from oddsmith.export.dialects import Dialect, add, case, chain
from oddsmith.export.sizes import LEAST, MOST

TINY = 1e-290  # a term this small adds nothing, and can still be divided
_LOW, _HIGH = "-745", "709.78"  # the logarithms of LEAST and MOST, rounded inwards
_ALMOST = 1 - 1e-6  # so that a limit can be printed to seven digits


def function(dialect: Dialect, name: str, a: str) -> str:
    above, below = dialect.number(math.inf), dialect.number(-math.inf)
    match name:
        case "exp":
            return case([(f"{a} < {_LOW}", "0"), (f"{a} > {_HIGH}", above)], f"EXP({a})")
        case "sqrt":
            return case([(f"{a} >= 0", f"SQRT({a})")])
        case "log":
            return case([(f"{a} > 0", f"LN({a})"), (f"{a} = 0", below)])
    # Near 0, 1 + x would lose the digits of x.
    small = (f"ABS({a}) < 1e-5", f"2 * {a} / (2 + {a})")
    return case([small, (f"{a} > -1", f"LN(1 + {a})"), (f"{a} = -1", below)])


def total(dialect: Dialect, operands: Sequence[str]) -> str:
    largest = chain([f"ABS({x})" for x in operands], ", ", "GREATEST({})")
    wide = add([f"{x}::numeric" for x in operands])
    branches = [
        (f"GREATEST({largest}) < {0.9 * MOST / len(operands):.2g}", add(operands)),
        (f"ABS({wide}) < {MOST * _ALMOST:.7g}", f"({wide})::float8"),
    ]
    return case(branches, f"SIGN({wide}) * {dialect.infinity}")


def scaled(dialect: Dialect, a: str, op: str, constant: float) -> str:
    """A product with a constant, or a quotient by one, can leave the range at one end only."""
    plain = f"{a} {op} {dialect.number(constant)}"
    factor = abs(constant) if op == "*" else 1 / abs(constant)
    if factor < 1:
        return case([(f"ABS({a}) < {2 * LEAST / factor:.2g}", f"0 * {plain}")], plain)
    beyond = f"{a} * {dialect.number(math.copysign(math.inf, constant))}"
    return case([(f"ABS({a}) > {MOST / factor * _ALMOST:.7g}", beyond)], plain)


def product(dialect: Dialect, a: str, op: str, b: str, may_overflow: bool) -> str:
    plain, branches = f"{a} {op} {b}", []
    if op == "/":  # only ATAN2 tells -0 from 0
        signed = f"{a} * {dialect.infinity} * ATAN2({b}, -1)" if dialect.infinity else "NULL"
        branches.append((f"{b} = 0", signed))
    if not may_overflow:
        return case(branches, plain)
    size = f"LN(ABS({a})) {'+' if op == '*' else '-'} LN(ABS({b}))"
    branches += [
        (f"{a} = 0 OR {b} = 0" if op == "*" else f"{a} = 0", plain),
        (f"{size} BETWEEN {_LOW} AND {_HIGH}", plain),
        (f"{size} < 0", f"0 * {plain}"),
    ]
    return case(branches, f"{a} * {dialect.infinity} {op} {b}")


def whole_power(dialect: Dialect, a: str, k: int) -> str:
    beyond = f"{a} * {dialect.infinity}" if k % 2 else f"{dialect.infinity}"
    branches = [
        (f"ABS({a}) < {(2 * LEAST) ** (1 / k):.7g}", f"0 * {a}" if k % 2 else "0"),
        (f"ABS({a}) > {MOST ** (1 / k) * _ALMOST:.7g}", beyond),
    ]
    return case(branches, f"POWER({a}, {k})")


def power(dialect: Dialect, a: str, b: str) -> str:
    infinity = dialect.number(math.inf)
    branches = [(f"{b} = 0 OR {a} = 1", dialect.number(1.0))]  # even if the other is missing
    if dialect.is_strict:
        root = case([(f"{a} = -{infinity}", f"POWER(-{a}, {b})")] if dialect.infinity else [])
        branches += [(f"{a} < 0 AND {b} <> FLOOR({b})", root), (f"{a} = 0 AND {b} < 0", infinity)]
    if dialect.traps_overflow:
        size = f"LN(ABS({a})) * SIGN({b}) * LEAST(GREATEST(ABS({b}), 1e-100), 1e100)"
        branches += [
            (f"{a} = 0", f"POWER({a}, {b})"),
            (f"{size} < {_LOW}", "0"),
            (f"{size} > {_HIGH}", f"POWER(SIGN({a}), {b}) * {infinity}"),
        ]
    return case(branches, f"POWER({a}, {b})")


def summand(a: str, least: float, most: float) -> str:
    """A value that is safe to multiply by coefficients of these sizes.

    A tiny one adds nothing. One whose product would be infinite leaves the row unscored.
    """
    tiny = (f"ABS({a}) < {TINY / min(least, 1):.0e}", "0")
    limit = f"{MOST / most * _ALMOST:.7g}" if most > 1 else repr(MOST)
    return case([tiny, (f"ABS({a}) <= {limit}", a)])
