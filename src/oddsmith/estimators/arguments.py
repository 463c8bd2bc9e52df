"""Checks of constructor arguments, and the penalty that they describe."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators.findings import warn
from oddsmith.solve import Penalty, Problem

_BOOLEAN = (bool, np.bool_)
_INTEGER = (int, np.integer)
_REAL = (float, int, np.floating, np.integer)
_NEWTON_SOLVERS = ("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky")
_SOLVERS = ("auto", "lbfgs", "liblinear", *_NEWTON_SOLVERS, "sag", "saga")
_ALPHAS = {"alpha", "alphas"}
_RATIOS = {"l1": 1.0, "l2": 0.0}

Rule = tuple[Callable[[Any], Any], str]


def _is_share(value: Any) -> Any:
    return isinstance(value, _REAL) and 0 <= value <= 1


def _is_positive(value: Any) -> Any:
    return isinstance(value, _REAL) and value > 0


def _is_strength(value: Any) -> Any:
    return isinstance(value, _REAL) and 0 <= value < np.inf


def _each(test: Callable[[Any], Any], values: Any) -> bool:
    return np.ndim(values) == 1 and len(values) > 0 and all(map(test, values))


def _among(value: Any, *names: str) -> bool:
    return isinstance(value, str) and value in names


def is_unset(value: Any) -> bool:
    """scikit-learn's `get_params` gives these words for some arguments that were left out."""
    return value is None or _among(value, "warn", "deprecated")


_FLAG: Rule = (lambda value: isinstance(value, _BOOLEAN), "True or False")
_RULES: dict[str, Rule] = {
    "alpha": (_is_strength, "a finite number, 0 or more"),
    "alphas": (
        lambda value: value > 0 if isinstance(value, _INTEGER) else _each(_is_strength, value),
        "a count above 0, or a list of finite numbers, 0 or more",
    ),
    "C": (_is_positive, "a number above 0, or numpy.inf for no penalty"),
    "Cs": (
        lambda value: value > 0 if isinstance(value, _INTEGER) else _each(_is_positive, value),
        "a count above 0, or a list of numbers above 0",
    ),
    "l1_ratio": (lambda value: value is None or _is_share(value), "a number from 0 to 1"),
    "l1_ratios": (
        lambda value: is_unset(value) or _each(_is_share, value),
        "a list of numbers from 0 to 1",
    ),
    "penalty": (
        lambda value: value is None or _among(value, "deprecated", "l1", "l2", "elasticnet"),
        "'l1', 'l2', 'elasticnet' or None",
    ),
    "tol": (lambda value: isinstance(value, _REAL) and value >= 0, "a number, 0 or more"),
    "max_iter": (
        lambda value: isinstance(value, _INTEGER) and value >= 0,
        "a whole number, 0 or more",
    ),
    "class_weight": (
        lambda value: value is None or isinstance(value, dict) or _among(value, "balanced"),
        "None, 'balanced', or a dict from class to weight",
    ),
    "solver": (
        lambda value: _among(value, *_SOLVERS),
        f"one of {', '.join(_SOLVERS)}, and may be left out",
    ),
    "scoring": (
        lambda value: is_unset(value) or callable(value) or _among(value, *get_scorer_names()),
        "None, a function, or one of sklearn.metrics.get_scorer_names()",
    ),
    "order": (
        lambda value: value is None or np.ndim(value) == 1,
        "a list of the classes, from low to high",
    ),
    "fit_intercept": _FLAG,
    "warm_start": _FLAG,
    "refit": _FLAG,
    "one_standard_error": _FLAG,
    "use_legacy_attributes": (
        lambda value: _FLAG[0](value) or _among(value, "warn", "deprecated"),
        _FLAG[1],
    ),
}


def check_arguments(owner: str, arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if name in ("C", "Cs") and _among(value, "deprecated") and _ALPHAS & arguments.keys():
            continue
        if name in _RULES and not _RULES[name][0](value):
            raise OddsmithError(
                f"The {name!r} parameter of {owner} must be {_RULES[name][1]}. "
                f"Got {value!r} instead."
            )


def is_alpha_given(suffix: str, alpha: Any, C: Any, default: float) -> bool:
    """Whether the strength is stated as alpha, or alphas. It may be stated only once."""
    has_alpha, has_C = (
        not is_unset(value) and bool(np.ndim(value) or value != default) for value in (alpha, C)
    )
    if has_alpha and has_C:
        raise OddsmithError(
            f"You must set either 'alpha{suffix}' or 'C{suffix}', but not both: alpha is 1 / C."
        )
    return has_alpha or is_unset(C)


def inverse(strengths: Any) -> Any:
    """C from alpha, or alpha from C."""
    with np.errstate(divide="ignore"):
        return np.divide(1.0, strengths, dtype=np.float64)


def effective_C(alpha: float, C: float) -> float:
    return float(inverse(alpha) if is_alpha_given("", alpha, C, 1) else C)


def effective_l1_ratio(penalty: str | None, l1_ratio: float | None) -> float:
    """`penalty` overrules `l1_ratio` where it is given."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise OddsmithError("l1_ratio must be specified when penalty is elasticnet.")
    ratio = _RATIOS.get(penalty or "l2", l1_ratio or 0.0)
    if l1_ratio and l1_ratio != ratio:
        warn(
            f"Inconsistent values: penalty={penalty} with l1_ratio={l1_ratio}. The l1_ratio "
            f"parameter is only used when penalty is 'elasticnet'. Got (penalty={penalty}). "
            "Leave penalty out.",
        )
    return ratio


def make_penalty(C: float, l1_ratio: float, factor: Any, bounds: Any, problem: Problem) -> Penalty:
    n_columns = problem.design.n_columns
    if factor is not None:
        factor = _by_column("penalty_factor", factor, n_columns, np.nan)
        if (wrong := ~((factor >= 0) & (factor < np.inf))).any():
            column = int(wrong.argmax())
            raise OddsmithError(
                f"penalty_factor is {factor[column]} for column {column}. "
                "Give a finite number, 0 or more; 0 leaves the column unpenalised."
            )
    if bounds is None:
        return Penalty(float(C), float(l1_ratio), factor)
    if problem.family.width > 1:
        raise OddsmithError(
            "bounds apply to two classes or to ordered ones: with more, only differences between "
            "the classes' coefficients have a meaning. Leave bounds out."
        )
    return Penalty(float(C), float(l1_ratio), factor, None, *_bounds(bounds, n_columns))


def _bounds(bounds: Any, n_columns: int) -> tuple[Floats, Floats]:
    sides = list(bounds) if np.iterable(bounds) else []
    # A tuple of two is always (lower, upper); this settles the case of two columns.
    is_pair = len(sides) == 2 and (
        isinstance(bounds, tuple) or n_columns != 2 or not all(map(np.iterable, sides))
    )
    if not is_pair:
        if len(sides) != n_columns or any(np.shape(side) != (2,) for side in sides):
            raise OddsmithError(
                "bounds must be a tuple (lower, upper), each a number or one for each column, or a "
                f"list of {n_columns} such pairs, one for each column. None means no bound."
            )
        sides = list(zip(*sides, strict=True))
    lower = _by_column("The lower bound", sides[0], n_columns, -np.inf)
    upper = _by_column("The upper bound", sides[1], n_columns, np.inf)
    if (wrong := ~((lower <= upper) & (lower < np.inf) & (upper > -np.inf))).any():
        column = int(wrong.argmax())
        raise OddsmithError(
            f"bounds for column {column} are ({lower[column]}, {upper[column]}), which no number "
            "satisfies. Give (lower, upper), with None or infinity for no bound."
        )
    return lower, upper


def _by_column(name: str, values: Any, n_columns: int, absent: float) -> Floats:
    try:
        given = np.asarray(values)
        filled = np.where(np.equal(given, np.array(None)), absent, given).astype(np.float64)
        return np.array(np.broadcast_to(filled, n_columns))
    except TypeError, ValueError:
        raise OddsmithError(
            f"{name} must be a number, or one for each of the {n_columns} columns. "
            f"Got {reprlib.repr(values)}."
        ) from None
