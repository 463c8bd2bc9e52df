"""From a fitted estimator and its training data to a `Fit`."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError, SeparationError
from oddsmith.estimators.arguments import effective_C
from oddsmith.estimators.partitions import frame_of, partitions
from oddsmith.families import Ordinal
from oddsmith.fitting.arrays import fit_arrays, table_of
from oddsmith.fitting.results import Fit
from oddsmith.shards import is_dask
from oddsmith.sources import Block

if TYPE_CHECKING:
    from oddsmith.estimators.base import LinearModel

MOST_CELLS = 250_000_000  # 2 GB, since a sparse X is made dense

_SAME_FIT = 1e-4  # of the log-likelihood; far above what float32 or the tolerance leaves


def infer(
    model: "LinearModel", X: Any, y: Any, sample_weight: Any, offset: Any, **errors: Any
) -> Fit:
    """`errors` are `cluster`, with a value for each row, and `covariance`."""
    check_is_fitted(model, "coef_")
    _check_unpenalised(model)
    if model.class_weight is not None and sample_weight is not None:
        raise OddsmithError(
            "class_weight distorts the sample, and sample_weight counts its rows: errors "
            "cannot allow for both. Fit without class_weight, and move the threshold instead."
        )
    if not is_dask(X):
        model.predict(X, offset)  # checks the columns
    again = copy(model)
    training, cluster = again._read(X, y, sample_weight, offset), errors["cluster"]
    problem, classes = training.problem, training.classes
    if (
        again.classes_.tolist() != model.classes_.tolist()
        or again.n_features_in_ != model.n_features_in_
    ):
        raise _other_data_error()
    weights = "weights" if training.shares is None else "sampling_weights"
    is_weighted = sample_weight is not None or training.shares is not None
    given = ["offset"] * (offset is not None) + [weights] * is_weighted
    given += ["cluster"] * (cluster is not None)
    tabulate = partial(_table, classes, training.shares)

    def make_table(names: Sequence[str]) -> Any:
        if not is_dask(X):
            rows = training.rows.whole("Inference")
            return tabulate(names, rows, _cluster_codes(cluster, len(rows.outcome)))
        parts = partitions(X, y, sample_weight, offset, cluster)
        places = np.array([classes.tolist().index(label) for label in model.classes_.tolist()])
        labelling = model.classes_, places, problem.shape[1]
        return frame_of(parts, lambda part: tabulate(names, part.block(*labelling), part.cluster))

    label = None if is_dask(y) and not hasattr(y, "index") else getattr(y, "name", None)
    try:
        result = fit_arrays(
            _features(model),
            label if isinstance(label, str) and label else "y",
            len(classes),
            given,
            make_table,
            model.fit_intercept,
            like=X if nw.dependencies.is_into_dataframe(X) and not is_dask(X) else None,
            method=model._method,
            order=classes.tolist() if isinstance(problem.family, Ordinal) else None,
            covariance=errors["covariance"],
        )
    except SeparationError as error:
        cause = str(error).partition(" Use method=")[0]
        raise SeparationError(
            f"{cause} Use FirthLogisticRegression, or drop what separates."
        ) from None

    intercepts = np.reshape(model.intercept_, (-1, problem.shape[1]))[: problem.lead]
    own = (
        -problem.evaluate(np.vstack([intercepts, model._coefficients().T])).loss
        / problem.totals.sum()
    )
    best = result.log_likelihood / sum(result.state.statistics.class_counts)
    if abs(own - best) > _SAME_FIT * abs(best):
        raise _other_data_error()
    return result


def _features(model: "LinearModel") -> list[str]:
    return list(getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)]))


def _table(
    classes: Array, shares: Floats | None, names: Sequence[str], rows: Block, cluster: Any
) -> pl.DataFrame:
    if (cells := rows.design.n_rows * rows.design.n_columns) > MOST_CELLS:
        raise OddsmithError(
            f"X has {cells:,} cells, and inference takes {MOST_CELLS:,}. Pass a "
            "table to oddsmith.fit, which keeps each category as one column."
        )
    weight = rows.weight if shares is None else shares[rows.outcome]
    others = [rows.offset.ravel()[:: max(rows.offset.shape[1], 1)], weight]
    others += [] if cluster is None else [np.asarray(cluster)]
    n_others = len(names) - rows.design.n_columns - 1
    others = [x for x in others if len(x)] or [np.empty(0)] * n_others
    return table_of(names, rows.design.to_array(), classes, rows.outcome, others)


def _check_unpenalised(model: "LinearModel") -> None:
    given = vars(model)
    C = effective_C(given.get("alpha", 1.0), given.get("C", np.inf))
    is_free = np.inf == C or given.get("penalty", "") is None
    if not is_free or "Cs" in given:
        raise OddsmithError(
            "This estimator is penalised, which biases its coefficients: p-values and intervals "
            "need C=inf. Fit it with C=numpy.inf, or use FirthLogisticRegression if the classes "
            "are separated."
        )
    if given.get("bounds") is not None:
        raise OddsmithError("Tests and intervals do not hold under bounds. Fit without them.")


def _cluster_codes(cluster: Any, n_rows: int) -> Any:
    if cluster is None:
        return None
    if np.shape(cluster) != (n_rows,):
        raise OddsmithError(f"`cluster` needs one value for each of the {n_rows:,} rows of X.")
    labels = np.asarray(cluster, object)
    # pandas' NA answers a comparison with neither True nor False.
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels.tolist()))}
    if any(label is None or str(label == label) != "True" for label in codes):
        raise OddsmithError("`cluster` has a missing value. Drop such rows, and fit again.")
    return np.fromiter(map(codes.__getitem__, labels.tolist()), np.int64, n_rows)


def _other_data_error() -> OddsmithError:
    return OddsmithError(
        "The estimator is not the fit to these rows. Pass the X, y, sample_weight and offset that "
        "it was fitted on; if it warned that it did not converge, raise max_iter."
    )
