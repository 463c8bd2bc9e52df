"""A row of `ratio_table`, rounded for reading."""

import math
from collections.abc import Mapping
from typing import Any


def figures(row: Mapping[str, Any]) -> list[str]:
    """The estimate, standard error, odds ratio, its interval and the p-value."""
    if row["estimate"] is None:
        return ["aliased", "", "", "", ""]
    if row["p_value"] is None:
        return [_number(row["estimate"]), "", "", "", ""]
    ratios = ["", ""]
    if (ratio := row["odds_ratio"]) is not None:
        detail = max(row["odds_high"] - row["odds_low"], abs(ratio - 1) / 2)
        low, high = (_ratio(row[end], detail) for end in ("odds_low", "odds_high"))
        ratios = [_ratio(ratio, detail), f"{low} to {high}"]
    p_value = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
    return [_number(row["estimate"]), _number(row["std_error"]), *ratios, p_value]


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
