"""What the estimators share: reading the data, reporting on a solution, and predicting."""

from copy import copy
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted, validate_data

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design
from oddsmith.design.compacting import compacted
from oddsmith.errors import OddsmithError
from oddsmith.estimators.arguments import check_arguments
from oddsmith.estimators.exporting import ExportedEstimator
from oddsmith.estimators.findings import column_name, findings_of, warn_once_each
from oddsmith.estimators.inputs import (
    design_of,
    read_matrix,
    read_offset,
    read_weight,
    refuse_weightless,
)
from oddsmith.estimators.labels import class_shares, read_labels
from oddsmith.estimators.lazily import answer_lazily
from oddsmith.estimators.predicting import Predictor
from oddsmith.families import Binary, Family, Multinomial
from oddsmith.kernels.predicting import LIKELIEST, LOGARITHMS, PREDICTORS, PROBABILITIES
from oddsmith.progress import Show, progress_bar, share_of_digits
from oddsmith.shards import Held, Shards, is_dask
from oddsmith.solve import NotFiniteError, Options, Problem, Solution
from oddsmith.sources import Block, Source, source_of

if TYPE_CHECKING:
    from oddsmith.fitting.results import Fit

_Read = tuple[Shards[Block], Array, Any]  # the rows, the classes and X's type

_DEFAULT_TOL = 1e-4


class Training(NamedTuple):
    problem: Problem
    rows: Shards[Block]  # without the class weights
    shares: Floats | None  # the class weights
    classes: Array  # as the outcome numbers them
    float32: bool


def weighted_source(rows: Shards[Block], shares: Floats | None) -> Source:
    if shares is None:
        return source_of(rows)
    return source_of(rows.map(lambda b: b.with_weight(b.weighted(shares[b.outcome]))).keep())


class Attempt:
    """Surrounds a fit. If that fails or is interrupted, the model stays as it was."""

    def __init__(self, model: "LinearModel") -> None:
        self._model, self._before = model, vars(model).copy()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if error is None:
            return
        if isinstance(error, NotFiniteError):
            row, column, value = error.args
            error.args = row, column_name(self._model, column), value
        self._model.__dict__ = self._before


class LinearModel(ExportedEstimator, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator says which family it fits, and how to solve it."""

    classes_: Array
    coef_: Any
    intercept_: Array
    fit_intercept: bool
    class_weight: Any
    tol: float
    max_iter: int
    verbose: int
    _needs_offset = False
    _method = "ml"  # as `oddsmith.fit` names it

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            A Dask array or frame is fitted where it lies.
        y : array-like of shape (n_samples,)
            Labels of any one type.
        sample_weight : array-like of shape (n_samples,), optional
            A row with weight 2 counts as two rows.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor; (n_samples, n_classes) for a multinomial model.
            Prediction then needs an offset too.
        """
        with Attempt(self):
            training = self._read(X, y, sample_weight, offset)
            with progress_bar("Fitting", self.verbose) as show:
                solution = self._solve(training.problem, self._options(training, show))
            self._adopt(training, solution)
        return self

    def inference(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        cluster: Any = None,
        covariance: str | None = None,
    ) -> "Fit":
        """Errors, tests, odds ratios and the report, as `oddsmith.fit` gives them. Needs C=inf.

        Parameters
        ----------
        X, y, sample_weight, offset
            What the estimator was fitted on, since it keeps no rows.
        cluster : array-like of shape (n_samples,), optional
            Equal values mark related rows, which the errors then allow for.
        covariance : {"model", "HC0", "HC1", "HC2", "HC3"}, optional
        """
        from oddsmith.estimators.inference import infer  # loads Polars

        return infer(self, X, y, sample_weight, offset, cluster=cluster, covariance=covariance)

    def _solve(self, problem: Problem, options: Options) -> Solution:
        raise NotImplementedError

    def _family(self) -> Family:
        return Binary() if len(self.classes_) == 2 else Multinomial(len(self.classes_))

    def _read_labels(self, y: Any, n_rows: int) -> tuple[Array, Array]:
        """Set `classes_`. Gives the classes in the family's order, and each row's place there."""
        self.classes_, codes = read_labels(y, n_rows)
        return self.classes_, codes

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Training:
        check_arguments(type(self).__name__, vars(self))
        read = self._read_partitions if is_dask(X) else self._read_arrays
        rows, classes, dtype = read(X, y, sample_weight, offset)
        shares = None
        if self.class_weight is not None:
            k = len(classes)
            (totals,) = rows.sum(lambda block: (block.class_totals(k),), is_narrow=True)
            shares = class_shares(self.class_weight, classes, totals)
        self._needs_offset = offset is not None
        problem = Problem(weighted_source(rows, shares), self._family(), self.fit_intercept)
        # The design holds small integers as float32 too, but their fit is promised in float64.
        return Training(problem, rows, shares, classes, dtype == np.float32)

    def _read_arrays(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> _Read:
        matrix = read_matrix(self, X, fitting=True)
        design = compacted(design_of(matrix))
        classes, codes = self._read_labels(y, design.n_rows)
        weight = read_weight(sample_weight, design.n_rows)
        shift = read_offset(offset, design.n_rows, self._family().width)
        return Held([Block(design, codes, weight, shift)]), classes, matrix.dtype

    def _read_partitions(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> _Read:
        from oddsmith.estimators import partitions

        if y is None:
            read_labels(y, 0)
        parts = partitions.gather(X, y, sample_weight, offset)
        is_frame = hasattr(X, "columns")
        described = X._meta if is_frame else np.empty((0, X.shape[1]))
        validate_data(self, described, reset=True, skip_check_array=True)
        labels, totals, order = partitions.survey_labels(parts)
        refuse_weightless(totals)
        declared = labels if order is None else order.construct_array_type()(labels, dtype=order)
        classes, places = self._read_labels(declared, len(labels))
        blocks = partitions.blocks_of(parts, labels, places, self._family().width)
        return blocks, classes, None if is_frame else X.dtype

    def _options(self, training: Training, show: Show | None = None) -> Options:
        tolerance = self.tol**2 if self.tol < _DEFAULT_TOL else 1.0
        report = (lambda gap: show(share_of_digits(gap))) if show and self.verbose else None
        return Options(tolerance, self.max_iter, training.float32, report=report)

    def _adopt(self, training: Training, solution: Solution) -> None:
        warn_once_each(findings_of(self, solution, training.classes))
        # Sparse rows are scored fastest if each column's coefficients lie together.
        self.coef_ = solution.coefficients.T.copy("C" if training.problem.design.is_dense else "F")
        self.intercept_ = solution.intercepts.ravel()
        self.n_iter_ = np.array([solution.iterations], np.int32)

    def _coefficients(self) -> Array:
        """(predictors, columns), whatever `sparsify` or the user has made of `coef_`."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        dense = self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_
        return np.array(dense, copy=None, ndmin=2)

    def _answer(self, kind: int, X: Any, offset: Any) -> Any:
        """What every method of prediction does. `kind` is one of the kernel's answers."""
        coefficients = self._coefficients()
        if offset is None and self._needs_offset:
            raise OddsmithError(
                "This model was fitted with an offset, so it needs one to predict. "
                "Pass offset= for these rows, or offset=0 to leave it out."
            )
        if is_dask(X):
            return answer_lazily(
                self, partial(copy(self)._answer_for, kind, coefficients), X, offset
            )
        return self._answer_for(kind, coefficients, read_matrix(self, X, fitting=False), offset)

    def _answer_for(self, kind: int, coefficients: Array, matrix: Any, offset: Any) -> Array:
        n, p = (matrix.n_rows, matrix.n_columns) if isinstance(matrix, Design) else matrix.shape
        if p != coefficients.shape[1]:
            raise OddsmithError(
                f"X has {p} features, but coef_ has {coefficients.shape[1]}. Give the columns "
                "that the coefficients belong to."
            )
        family = self._family()
        intercepts = np.asarray(self.intercept_, np.float64).reshape(family.n_intercepts, -1)
        shift = read_offset(offset, n, len(coefficients))
        try:
            found = Predictor(family, coefficients, intercepts).answer(kind, matrix, shift)
        except NotFiniteError as error:
            row, column, value = error.args
            raise NotFiniteError(row, column_name(self, column), value) from None
        if kind == PREDICTORS:
            return found[:, 0] if found.shape[1] == 1 else found
        return self._labels(found) if kind == LIKELIEST else self._as_classes(found)

    def _labels(self, places: Array) -> Array:
        """The classes at these places in the family's order."""
        return self.classes_.take(places)

    def _as_classes(self, by_place: Floats) -> Floats:
        """Columns in the family's order, put in that of `classes_`."""
        return by_place

    def predict_proba(self, X: Any, offset: Any = None) -> Any:
        """Each row's probability of each of `classes_`. For Dask's data, a lazy Dask array."""
        return self._answer(PROBABILITIES, X, offset)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Any:
        """Logarithms of the probabilities, finite even where those round to zero."""
        return self._answer(LOGARITHMS, X, offset)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """Each row's likeliest class."""
        return self._answer(LIKELIEST, X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows whose class is predicted rightly."""
        if is_dask(X):
            from oddsmith.estimators.partitions import accuracy

            return accuracy(self.predict, X, y, sample_weight, offset)
        predicted = self.predict(X, offset)
        kinds = {predicted.dtype.kind, y.dtype.kind if type(y) is np.ndarray else "O"}
        if sample_weight is None and kinds <= set("iub") and y.shape == predicted.shape:
            return float(np.count_nonzero(predicted == y) / len(y))  # checks would double the time
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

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

    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """The log-odds of the second class or, with more than two, a score for each class."""
        return self._answer(PREDICTORS, X, offset)
