"""Warnings about a solution, in the user's names for columns and classes."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from oddsmith.arrays import Array
from oddsmith.solve import Separation, Solution, Status

Finding = tuple[str, type[Warning]]

_MOST_NAMED = 8


class SeparationWarning(ConvergenceWarning):  # type: ignore[misc]
    """An unpenalised estimator met separated data: some coefficients are really infinite."""


class AliasWarning(UserWarning):
    """Some columns are linear combinations of earlier ones, and were given no coefficient."""


def column_name(model: Any, column: int) -> int | str:
    names = getattr(model, "feature_names_in_", None)
    return int(column) if names is None else str(names[column])


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line of the call stack that is outside the estimators."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_once_each(findings: Iterable[Finding]) -> None:
    for message, category in dict.fromkeys(findings):
        warn(message, category)


def findings_of(model: Any, solution: Solution, classes: Array) -> Iterator[Finding]:
    if solution.aliased.size:
        message = (
            f"Aliased, and given a coefficient of zero: {_columns(model, solution.aliased)}. "
            "Each is a linear combination of the intercept and earlier columns, and can be dropped."
        )
        yield message, AliasWarning
    if solution.status is Status.SEPARATED:
        causes = _some([_cause(model, found, classes) for found in solution.separation], "; ")
        message = (
            f"No maximum-likelihood estimate exists, because of perfect separation by {causes}. "
            "These coefficients are really infinite. Use a finite C and penalty_factor above 0, "
            "or FirthLogisticRegression."
        )
        yield message, SeparationWarning
    elif solution.status is not Status.CONVERGED:
        remedy = "Raise max_iter" if solution.status is Status.ITERATION_LIMIT else "Lower C"
        message = f"The fit failed to converge: it {solution.status.value}. {remedy}."
        yield message, ConvergenceWarning


def _some(names: list[str], separator: str = ", ") -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return separator.join(names[:_MOST_NAMED]) + more


def _columns(model: Any, columns: Iterable[int]) -> str:
    names = [repr(column_name(model, column)) for column in sorted(columns)]
    return f"column{'s' * (len(names) > 1)} {_some(names)}"


def _cause(model: Any, found: Separation, classes: Array) -> str:
    named = _some([f"class {label!r}" for label in classes[list(found.classes)].tolist()])
    return f"{_columns(model, found.columns)} ({named}; {found.rows:,} row{'s' * (found.rows > 1)})"
