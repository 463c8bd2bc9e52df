"""Folds for LogisticRegressionCV."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from oddsmith.arrays import Array
from oddsmith.errors import OddsmithError
from oddsmith.solve.paths import Fold

_DEFAULT_FOLDS = 5


def make_folds(
    cv: Any, X: Any, labels: Array, outcome: Array, arguments: dict[str, Any]
) -> list[Fold]:
    """The rows to train on and to test on, for each fold."""
    rows = np.arange(len(outcome))  # a splitter may give masks, or count from the end
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            if cv is None or isinstance(cv, int | np.integer):
                splits = _stratified(cv, outcome, arguments.get("groups"))
            else:
                splits = check_cv(cv).split(X, labels, **arguments)
            folds = [(rows[train], rows[test]) for train, test in splits]
    except (IndexError, ValueError) as error:
        raise OddsmithError(f"cv cannot split these rows: {error}") from None
    if not folds:
        raise OddsmithError("cv gave no folds. A generator serves one fit only: pass a list.")
    return folds


def _stratified(count: Any, outcome: Array, groups: Any) -> Any:
    """scikit-learn's stratified folds, but no more than the largest class or the groups fill."""
    most = np.bincount(outcome).max()
    if groups is not None:
        most = min(most, len(np.unique(groups)))
    count = min(_DEFAULT_FOLDS if count is None else count, max(2, most))
    splitter = StratifiedKFold(count) if groups is None else StratifiedGroupKFold(count)
    return splitter.split(outcome, outcome, groups)
