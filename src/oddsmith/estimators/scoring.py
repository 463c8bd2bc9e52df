"""scikit-learn's scorers, on the fits of a cross-validation."""

import inspect
from copy import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import get_scorer
from sklearn.utils import _safe_indexing

from oddsmith.arrays import Array, Floats
from oddsmith.estimators.base import UnorderedModel
from oddsmith.estimators.folds import Split
from oddsmith.estimators.logistic import LogisticRegression
from oddsmith.solve import Penalty
from oddsmith.solve.paths import HeldOut

_FITTED = {"classes_", "n_features_in_", "feature_names_in_", "coef_", "intercept_"}


class ScoredModel(LogisticRegression):
    """A fitted model to hand to a scorer, which has no way to pass an offset."""

    _offset: Any = None

    @classmethod
    def like(cls, fitted: UnorderedModel, offset: Any) -> Self:
        model = cls()
        for name in _FITTED & vars(fitted).keys():
            setattr(model, name, getattr(fitted, name))
        model._offset = offset
        return model

    def _answer(self, kind: int, X: Any, offset: Any) -> Any:
        return super()._answer(kind, X, self._offset)


class FoldScorer:
    """Scores fits on their folds' test rows, which are cut out once for each fold."""

    def __init__(
        self,
        search: Any,
        X: Any,
        labels: Array,
        offset: Floats,
        folds: list[Split],
        arguments: dict[str, Any],
    ) -> None:
        self._search, self._scorer = search, _told_of(get_scorer(search.scoring), search.classes_)
        self._X = X.tocsr() if sparse.issparse(X) else X if hasattr(X, "shape") else np.asarray(X)
        self._labels, self._offset, self._folds, self._arguments = labels, offset, folds, arguments
        self._fold: int | None = None

    def __call__(self, held: HeldOut, penalty: Penalty) -> float:
        if held.fold != self._fold:
            self._fold, self._test = held.fold, self._cut(self._folds[held.fold][1])
        X, labels, offset, arguments = self._test
        model = ScoredModel.like(self._search, offset)
        model.C, model.l1_ratio = penalty.C, penalty.l1_ratio
        model.coef_, model.intercept_ = held.solution.coefficients.T, held.solution.intercepts[0]
        return float(self._scorer(model, X, labels, **arguments))

    def _cut(self, rows: Array) -> tuple[Any, Array, Floats | None, dict[str, Any]]:
        arguments = {
            name: _safe_indexing(value, rows)
            if np.shape(value)[:1] == self._labels.shape
            else value
            for name, value in self._arguments.items()
        }
        offset = self._offset[rows] if self._offset.size else None
        return _safe_indexing(self._X, rows), self._labels[rows], offset, arguments


def _told_of(scorer: Any, classes: Array) -> Any:
    """A metric cannot tell the classes from test rows that lack some, nor which is the event."""
    if not hasattr(scorer, "_score_func"):
        return scorer
    facts = {"labels": classes} | ({"pos_label": classes[1]} if len(classes) == 2 else {})
    accepted = inspect.signature(scorer._score_func).parameters
    told = copy(scorer)
    told._kwargs = {name: fact for name, fact in facts.items() if name in accepted} | scorer._kwargs
    return told
