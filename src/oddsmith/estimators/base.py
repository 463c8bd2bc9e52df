"""What the estimators share: reading the data, reporting on a solution, and predicting."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators.arguments import check_arguments
from oddsmith.estimators.findings import column_name, warn_about
from oddsmith.estimators.inputs import read_design, read_offset, read_weight
from oddsmith.estimators.labels import read_labels, with_class_weight
from oddsmith.families import Binary, Family, Multinomial
from oddsmith.progress import progress_bar, share_of_digits
from oddsmith.solve import NotFiniteError, Options, Problem, Solution
from oddsmith.sources import Block, MemorySource
from oddsmith.sources.memory import threaded_product

_DEFAULT_TOL = 1e-4


class Training(NamedTuple):
    problem: Problem
    rows: Block  # without the class weights
    float32: bool


class LinearModel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    classes_: Array
    coef_: Any
    intercept_: Array
    fit_intercept: bool
    class_weight: Any
    tol: float
    max_iter: int
    verbose: int
    _needs_offset = False

    def _family(self) -> Family:
        return Binary() if len(self.classes_) == 2 else Multinomial(len(self.classes_))

    def _read_labels(self, y: Any, n_rows: int) -> tuple[Array, Array]:
        return read_labels(y, n_rows)

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Training:
        check_arguments(type(self).__name__, vars(self))
        design = read_design(self, X, fitting=True)
        self.classes_, codes = self._read_labels(y, design.n_rows)
        family, weight = self._family(), read_weight(sample_weight, design.n_rows)
        weighted = rows = Block(
            design, codes, weight, read_offset(offset, design.n_rows, family.width)
        )
        if self.class_weight is not None:
            weight = with_class_weight(self.class_weight, self.classes_, rows.outcome, weight)
            weighted = Block(design, rows.outcome, weight, rows.offset)
        self._needs_offset = offset is not None
        # Small integers are held as float32 too, but their fit is promised in float64.
        given = getattr(X, "dtype", None)
        float32 = design.dtype == np.float32 and (given is None or given.kind == "f")
        return Training(Problem(MemorySource(weighted), family, self.fit_intercept), rows, float32)

    @contextmanager
    def _solving(self, training: Training, quiet: bool = False) -> Iterator[Options]:
        """The solver's options, with a progress bar and with columns named in errors."""
        tolerance = self.tol**2 if self.tol < _DEFAULT_TOL else 1.0
        try:
            if quiet or not self.verbose:
                yield Options(tolerance, self.max_iter, training.float32)
                return
            with progress_bar("Fitting") as show:
                yield Options(
                    tolerance,
                    self.max_iter,
                    training.float32,
                    lambda gap: show(share_of_digits(gap)),
                )
        except NotFiniteError as error:
            row, column, value = error.args
            raise NotFiniteError(row, column_name(self, column), value) from None

    def _adopt(self, training: Training, solution: Solution) -> Self:
        warn_about(self, solution)
        self.coef_ = np.ascontiguousarray(solution.coefficients.T)
        self.intercept_ = solution.intercepts.ravel()
        self.n_iter_ = np.array([solution.iterations], np.int32)
        # As in scikit-learn, unless large terms cancel and rounding would show in the predictions.
        if (
            training.float32
            and abs(self.intercept_).max() < 100
            and self._terms_are_small(training)
        ):
            self.coef_, self.intercept_ = (
                self.coef_.astype(np.float32),
                self.intercept_.astype(np.float32),
            )
        return self

    def _terms_are_small(self, training: Training) -> bool:
        design = training.problem.design
        return not design.n_dense or bool((abs(self.coef_) @ abs(design.centre())).max() < 1000)

    def _products(self, X: Any, offset: Any) -> Floats:
        """The linear predictors, less the intercepts."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        if offset is None and self._needs_offset:
            raise OddsmithError(
                "This model was fitted with an offset, so it needs one to predict. "
                "Pass offset= for these rows, or offset=0 to leave it out."
            )
        design = read_design(self, X, fitting=False)
        coefficients = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        products = threaded_product(design, np.atleast_2d(coefficients).T)
        if not np.isfinite(products).all() and (found := design.first_not_finite()):
            raise NotFiniteError(found[0], column_name(self, found[1]), found[2])
        shift = read_offset(offset, *products.shape)
        return products if shift is None else products + shift

    def _intercepts(self) -> Floats:
        return np.asarray(self.intercept_, np.float64).reshape(self._family().n_intercepts, -1)

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Each row's probability of each of `classes_`."""
        products = self._products(X, offset)
        return self._family().probabilities(products, self._intercepts())

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """Logarithms of the probabilities, finite even where those round to zero."""
        products = self._products(X, offset)
        return self._family().log_probabilities(products, self._intercepts())

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Each row's likeliest class."""
        likeliest = self.predict_proba(X, offset).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows whose class is predicted rightly."""
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse array."""
        check_is_fitted(self, "coef_")
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as a NumPy array."""
        check_is_fitted(self, "coef_")
        self.coef_ = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class UnorderedModel(LinearModel):
    """Binary or multinomial."""

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log-odds of the second class or, with more than two, a score for each class."""
        scores = self._products(X, offset)
        scores += self.intercept_
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Each row's likeliest class."""
        scores = self.decision_function(X, offset)
        return self.classes_.take(
            (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        )
