"""The query's last steps: from linear predictors to probabilities and a prediction."""

import math
from collections.abc import Sequence

from oddsmith.export.dialects import Dialect, add, case, chain
from oddsmith.export.plan import Plan
from oddsmith.export.steps import Steps

# Log-odds beyond which a probability is 0 or 1. Rounding beside a huge score can double it, and
# exp() must still not underflow.
_FAR = 350


def outputs(steps: Steps, plan: Plan, scores: list[str]) -> list[tuple[str, str]]:
    """The name and the expression of each result."""
    dialect = steps.dialect
    levels = [_literal(dialect, level) for level in plan.levels]
    if plan.is_binary:
        (p,) = steps.finish("probability", "probabilities", plan.names, [_sigmoid(scores[0])])
        threshold = dialect.exact(plan.threshold)
        branches = [(f"{p} >= {threshold}", levels[1]), (f"{p} < {threshold}", levels[0])]
        return [("probability", p), ("prediction", case(branches))]
    if plan.cuts is None:
        shares = _softmax(steps, plan, scores)
    else:
        shares = [_between(dialect, scores[0], low, high) for low, high in plan.cuts.tolist()]
    shares = steps.finish("probability", "probabilities", plan.names, shares)
    likeliest = case(zip(shares, levels, strict=True), subject=_greatest(dialect, shares))
    names = [_column_name(dialect, name, k) for k, name in enumerate(plan.names, 1)]
    return [*zip(names, shares, strict=True), ("prediction", likeliest)]


def _sigmoid(z: str) -> str:
    minus = f"-({z})" if " " in z else f"-{z}"
    return case([(f"{z} < -{_FAR}", "0"), (f"{z} > {_FAR}", "1")], f"1 / (1 + EXP({minus}))")


def _between(dialect: Dialect, score: str, low: float, high: float) -> str:
    """A product, because the difference of two cumulative probabilities loses the tails."""
    factors = []
    if low > -math.inf:
        factors.append(_sigmoid(f"{score} {'+' if low < 0 else '-'} {dialect.number(abs(low))}"))
    if high < math.inf:
        factors.append(_sigmoid(f"{dialect.number(high)} - {score}"))
    if len(factors) == 2:
        factors.append(dialect.number(-math.expm1(low - high)))
    return " * ".join(factors)


def _softmax(steps: Steps, plan: Plan, scores: list[str]) -> list[str]:
    (top,) = steps.finish("top", "top_scores", [], [_greatest(steps.dialect, scores)])
    odds = [case([(f"{x} < {top} - {_FAR}", "0")], f"EXP({x} - {top})") for x in scores]
    odds = steps.finish("odds", "relative_odds", plan.names, odds)
    (total,) = steps.finish("total", "total_odds", [], [add(odds)])
    return [f"{x} / {total}" for x in odds]


def _greatest(dialect: Dialect, operands: Sequence[str]) -> str:
    call = dialect.greatest + "({})"
    return call.format(chain(operands, ", ", call))


def _literal(dialect: Dialect, level: str | bool | int | float) -> str:
    if isinstance(level, bool | int):
        return str(level).upper()
    return dialect.match(level)


def _column_name(dialect: Dialect, level: str, position: int) -> str:
    """PostgreSQL would cut long names short, and could make two the same."""
    name = f"probability[{level}]"
    if len(name.encode()) <= (most := dialect.max_name_bytes or math.inf):
        return name
    ending = f"~{position}]"
    return name.encode()[: int(most) - len(ending)].decode(errors="ignore") + ending
