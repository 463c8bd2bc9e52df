"""Proportional odds."""

from typing import Any, Self

import narwhals as nw
import numpy as np

from oddsmith.arrays import Array
from oddsmith.errors import OddsmithError
from oddsmith.estimators.arguments import make_penalty
from oddsmith.estimators.base import LinearModel
from oddsmith.families import Family, Ordinal
from oddsmith.solve import solve


class OrdinalLogisticRegression(LinearModel):
    """The proportional-odds model: ``P(y <= classes_[k]) = sigmoid(thresholds_[k] - X @ w)``.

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
        Those that occur, from low to high. The columns of `predict_proba` follow them.
    coef_ : ndarray of shape (1, n_features)
    thresholds_ : ndarray of shape (n_classes - 1,)
        Ascending.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. The arguments are those of `LogisticRegression.fit`."""
        training = self._read(X, y, sample_weight, offset)
        penalty = make_penalty(
            self.C, self.l1_ratio or 0.0, self.penalty_factor, self.bounds, self.n_features_in_, 1
        )
        with self._solving(training) as options:
            solution = solve(training.problem, penalty, options)
        # Thresholds can lie closer together than float32 can tell.
        self._adopt(training._replace(float32=False), solution)
        self.thresholds_ = -self.intercept_
        return self

    def _family(self) -> Family:
        return Ordinal(len(self.classes_))

    def _read_labels(self, y: Any, n_rows: int) -> tuple[Array, Array]:
        classes, codes = super()._read_labels(y, n_rows)
        labels = classes.tolist()
        order = _declared_order(y) if self.order is None else list(self.order)
        if order is None:
            if len(labels) > 2 and isinstance(labels[0], str | bytes):
                raise OddsmithError(
                    f"The classes {labels} have no order of their own, and the alphabet's is "
                    "rarely right. List them from low to high in order=[...]."
                )
            return classes, codes
        if len(set(order)) < len(order):
            raise OddsmithError(
                f"order names a class twice: {order}. List each once, from low to high."
            )
        if unknown := [label for label in labels if label not in order]:
            raise OddsmithError(
                f"y has the class {unknown[0]!r}, which order={order} lacks. Add it in its place."
            )
        ranking = np.argsort([order.index(label) for label in labels])
        return classes[ranking], np.argsort(ranking)[codes.astype(np.intp)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags


def _declared_order(y: Any) -> list[Any] | None:
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return series.cat.get_categories().to_list() if nw.is_ordered_categorical(series) else None
    return list(y.categories) if getattr(y, "ordered", False) else None
