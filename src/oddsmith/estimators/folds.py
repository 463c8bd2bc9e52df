"""Folds and scores for LogisticRegressionCV."""

import inspect
import warnings
from copy import copy
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing

from oddsmith.arrays import Array
from oddsmith.errors import OddsmithError
from oddsmith.solve.paths import Fold

_DEFAULT_FOLDS = 5


def make_folds(
    cv: Any, X: Any, labels: Array, outcome: Array, arguments: dict[str, Any]
) -> list[Fold]:
    """A count gives scikit-learn's stratified folds, or fewer if no class could fill so many."""
    try:
        if cv is None or isinstance(cv, int | np.integer):
            count = _DEFAULT_FOLDS if cv is None else cv
            count = min(count, max(2, np.bincount(outcome).max()))
            cv = (
                StratifiedKFold(count)
                if arguments.get("groups") is None
                else StratifiedGroupKFold(count)
            )
            labels = outcome
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            folds = list(check_cv(cv).split(X, labels, **arguments))
    except ValueError as error:
        raise OddsmithError(f"cv cannot split these rows: {error}") from None
    rows = np.arange(len(outcome))  # a splitter may give masks, or count from the end
    return [(rows[train], rows[test]) for train, test in folds]


def score_fold(
    scorer: Any, model: Any, X: Any, labels: Array, rows: Array, arguments: dict[str, Any]
) -> float:
    """Arguments with a value for each row are cut down to the test rows."""
    chosen = {
        name: _safe_indexing(value, rows) if np.shape(value)[:1] == labels.shape else value
        for name, value in arguments.items()
    }
    # A metric cannot tell the classes from test rows that lack some.
    metric = getattr(scorer, "_score_func", None)
    lacking = len(set(labels[rows].tolist())) < len(model.classes_)
    if metric and lacking and "labels" in inspect.signature(metric).parameters:
        scorer = copy(scorer)
        scorer._kwargs = {"labels": model.classes_, **scorer._kwargs}
    return float(scorer(model, X, labels[rows], **chosen))
