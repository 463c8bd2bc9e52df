"""A parameter's row of estimates and odds ratios, rounded for reading."""

import math
from collections.abc import Mapping
from typing import Any


def figures(row: Mapping[str, Any]) -> list[str]:
    """The estimate, standard error, odds ratio, its interval and the p-value."""
    if row["estimate"] is None:
        return ["aliased", "", "", "", ""]
    if row["std_error"] is None:
        return [_number(row["estimate"]), "", "", "", ""]
    ratios = ["", ""]
    if (ratio := row["odds_ratio"]) is not None:
        ratios = ratio_figures(ratio, row["odds_low"], row["odds_high"])
    p_value = p_value_figure(row["p_value"])
    return [_number(row["estimate"]), _number(row["std_error"]), *ratios, p_value]


def ratio_figures(ratio: float, low: float | None, high: float | None) -> list[str]:
    """An odds ratio, and its interval if it has one."""
    if low is None or high is None:
        return [_ratio(ratio, abs(ratio - 1)), ""]
    detail = max(high - low, abs(ratio - 1) / 2)
    if _ratio(low, detail) == _ratio(high, detail):
        detail = high - low
    return [_ratio(ratio, detail), f"{_ratio(low, detail)} to {_ratio(high, detail)}"]


def round_step(extent: float) -> float:
    """A power of ten that is about a tenth of a column's range."""
    return 10.0 ** (round(math.log10(extent)) - 1) if 0 < extent < math.inf else 1.0


def p_value_figure(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def penalised_figures(row: Mapping[str, Any]) -> list[str]:
    """The estimate and the odds ratio."""
    if row["estimate"] is None:
        return ["aliased", ""]
    if (ratio := row["odds_ratio"]) is None or row["is_reference"]:
        return [_number(row["estimate"]), "" if ratio is None else "reference"]
    return [_number(row["estimate"]), _ratio(ratio, abs(ratio - 1))]


def _number(x: float) -> str:
    if x == 0:
        return "0"
    return f"{x:.4f}" if 0.001 <= abs(x) < 1000 else _scientific(x, 2)


def _scientific(x: float, decimals: int) -> str:
    return f"{x:.{decimals}e}".replace("e+", "e").replace("e0", "e").replace("e-0", "e-")


def _ratio(x: float, detail: float) -> str:
    """Two decimals, or up to four where it takes more to show differences of `detail`."""
    if not 0.001 <= x < 10_000:
        return _scientific(x, 1) if 0 < x < math.inf else f"{x:g}"
    if x >= 10:
        return f"{x:.{int(x < 100)}f}"
    decimals = 2 + (x < 0.1 or 0 < detail < 0.04) + (x < 0.01 or 0 < detail < 0.004)
    return f"{x:.{decimals}f}"
