"""Warnings about a solution, in the user's names for columns and classes."""

import warnings
from collections.abc import Sequence
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from oddsmith.solve import Separation, Solution, Status

_MOST_NAMED = 8


class SeparationWarning(ConvergenceWarning):  # type: ignore[misc]
    """An unpenalised estimator met separated data: some coefficients are really infinite."""


class AliasWarning(UserWarning):
    """Some columns are linear combinations of earlier ones, and were given no coefficient."""


def column_name(model: Any, column: int) -> int | str:
    names = getattr(model, "feature_names_in_", None)
    return int(column) if names is None else str(names[column])


def warn_about(model: Any, solution: Solution) -> None:
    if solution.aliased.size:
        message = (
            f"Aliased, and given a coefficient of zero: {_columns(model, solution.aliased.tolist())}. "
            "Each is a linear combination of the intercept and earlier columns, and can be dropped."
        )
        warnings.warn(message, AliasWarning, stacklevel=4)
    if solution.status is Status.SEPARATED:
        causes = _some([_cause(model, found) for found in solution.separation], "; ")
        message = (
            f"No maximum-likelihood estimate exists, because of perfect separation by {causes}. "
            "These coefficients are really infinite. Use a finite C, or FirthLogisticRegression."
        )
        warnings.warn(message, SeparationWarning, stacklevel=4)
    elif solution.status is not Status.CONVERGED:
        remedy = "Raise max_iter" if solution.status is Status.ITERATION_LIMIT else "Lower C"
        message = f"The fit failed to converge: it {solution.status.value}. {remedy}."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


def _some(names: list[str], separator: str = ", ") -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return separator.join(names[:_MOST_NAMED]) + more


def _columns(model: Any, columns: Sequence[int]) -> str:
    names = [repr(column_name(model, column)) for column in columns]
    return f"column{'s' * (len(columns) > 1)} {_some(names)}"


def _cause(model: Any, found: Separation) -> str:
    classes = _some([f"class {label!r}" for label in model.classes_[list(found.classes)].tolist()])
    return (
        f"{_columns(model, found.columns)} ({classes}; {found.rows:,} row{'s' * (found.rows > 1)})"
    )
