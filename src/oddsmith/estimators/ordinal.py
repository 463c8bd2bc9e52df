"""Proportional odds."""

from typing import Any

import narwhals as nw
import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators.arguments import make_penalty
from oddsmith.estimators.base import LinearModel, Training
from oddsmith.families import Family, Ordinal
from oddsmith.solve import Options, Problem, Solution, solve


class OrdinalLogisticRegression(LinearModel):
    """The proportional-odds model: ``P(y <= order_[k]) = sigmoid(thresholds_[k] - X @ w)``.

    A positive coefficient favours higher classes, as in R's ``polr``.

    Parameters
    ----------
    order : sequence, optional
        The classes, from low to high. Needed unless they are numbers or an ordered categorical.
    C : float, default=numpy.inf
        As in `LogisticRegression`, but unpenalised by default.
    l1_ratio, penalty_factor, bounds, class_weight, tol, max_iter, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted, as scikit-learn's metrics expect. The columns of `predict_proba` follow them.
    order_ : ndarray of shape (n_classes,)
        The same classes, from low to high.
    coef_ : ndarray of shape (1, n_features)
    thresholds_ : ndarray of shape (n_classes - 1,)
        Ascending: one between each class of `order_` and the next.
    intercept_ : ndarray of shape (n_classes - 1,)
        The thresholds negated: the log-odds of exceeding each class where X is zero.
    n_iter_ : ndarray of shape (1,)
    """

    fit_intercept = True

    def __init__(
        self,
        order: Any = None,
        *,
        C: float = np.inf,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        bounds: Any = None,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        verbose: int = 0,
    ) -> None:
        self.order = order
        self.C = C
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _solve(self, problem: Problem, options: Options) -> Solution:
        l1_ratio = self.l1_ratio or 0.0
        penalty = make_penalty(self.C, l1_ratio, self.penalty_factor, self.bounds, problem)
        return solve(problem, penalty, options)

    def _adopt(self, training: Training, solution: Solution) -> None:
        super()._adopt(training, solution)
        self.thresholds_ = -self.intercept_

    def _family(self) -> Family:
        return Ordinal(len(self.classes_))

    def _read_labels(self, y: Any, n_rows: int) -> tuple[Array, Array]:
        classes, codes = super()._read_labels(y, n_rows)
        order = _declared_order(y) if self.order is None else list(self.order)
        self._ranks = _ranks(classes.tolist(), order)
        self.order_ = classes[np.argsort(self._ranks)]
        return self.order_, self._ranks.take(codes)

    def _labels(self, places: Array) -> Array:
        return self.order_.take(places)

    def _as_classes(self, by_place: Floats) -> Floats:
        # scikit-learn's metrics take the columns to be in sorted order, whatever `classes_` says.
        return by_place.take(self._ranks, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags


def _ranks(labels: list[Any], order: list[Any] | None) -> Array:
    """Each label's place, from low to high."""
    if order is None:
        if isinstance(labels[0], str | bytes):
            raise OddsmithError(
                f"The classes {labels} have no order of their own, and the alphabet's is "
                "rarely right. List them from low to high in order=[...]."
            )
        order = labels
    places = {label: place for place, label in enumerate(order)}
    if len(places) < len(order):
        raise OddsmithError(
            f"order names a class twice: {order}. List each once, from low to high."
        )
    if unknown := [label for label in labels if label not in places]:
        raise OddsmithError(
            f"y has the class {unknown[0]!r}, which order={order} lacks. Add it in its place."
        )
    return np.argsort(np.argsort([places[label] for label in labels])).astype(np.int16)


def _declared_order(y: Any) -> list[Any] | None:
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return list(series.dtype.categories) if isinstance(series.dtype, nw.Enum) else None
    return list(y.categories) if getattr(y, "ordered", False) else None
