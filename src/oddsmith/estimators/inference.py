"""From a fitted estimator and its training data to a `Fit`."""

from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from oddsmith.errors import OddsmithError, SeparationError
from oddsmith.estimators.inputs import design_of, read_matrix, read_offset, read_weight
from oddsmith.estimators.labels import read_labels, with_class_weight
from oddsmith.families import Ordinal
from oddsmith.fitting.arrays import fit_arrays
from oddsmith.fitting.results import Fit

if TYPE_CHECKING:
    from oddsmith.estimators.base import LinearModel

MOST_CELLS = 250_000_000  # 2 GB, since a sparse X is made dense

_SAME_FIT = 1e-4  # of the log-likelihood; far above what float32 or the tolerance leaves


def infer(
    model: "LinearModel", X: Any, y: Any, sample_weight: Any, offset: Any, **errors: Any
) -> Fit:
    """`errors` are `cluster`, with a value for each row, and `covariance`."""
    fitted = model.predict_log_proba(X, offset)
    _check_unpenalised(model)
    design = design_of(read_matrix(model, X, fitting=False))
    classes = getattr(model, "order_", model.classes_)
    n, family = design.n_rows, model._family()
    if n * design.n_columns > MOST_CELLS:
        raise OddsmithError(
            f"X has {n * design.n_columns:,} cells, and inference takes {MOST_CELLS:,}. Pass a "
            "table to oddsmith.fit, which keeps each category as one column."
        )
    found, codes = read_labels(y, n)
    if set(found.tolist()) - set(classes.tolist()):
        raise _other_data_error()
    in_classes, codes = (
        np.array([known.tolist().index(label) for label in found.tolist()]).take(codes)
        for known in (model.classes_, classes)
    )

    weight, shift = read_weight(sample_weight, n), read_offset(offset, n, family.width)
    roles = {"offset": None if shift is None else shift[:, 0], "weights": weight}
    if model.class_weight is not None:
        if weight is not None:
            raise OddsmithError(
                "class_weight distorts the sample, and sample_weight counts its rows: errors "
                "cannot allow for both. Fit without class_weight, and move the threshold instead."
            )
        weight = roles["sampling_weights"] = with_class_weight(
            model.class_weight, classes, codes, None
        )
    roles["cluster"] = _cluster_codes(errors["cluster"], n)
    features = getattr(model, "feature_names_in_", [f"x{j}" for j in range(design.n_columns)])
    label = getattr(y, "name", None)
    try:
        result = fit_arrays(
            list(features),
            design.to_array(),
            (label if isinstance(label, str) and label else "y", classes, codes),
            roles,
            model.fit_intercept,
            like=X if nw.dependencies.is_into_dataframe(X) else None,
            method=model._method,
            order=classes.tolist() if isinstance(family, Ordinal) else None,
            covariance=errors["covariance"],
        )
    except SeparationError as error:
        cause = str(error).partition(" Use method=")[0]
        raise SeparationError(
            f"{cause} Use FirthLogisticRegression, or drop what separates."
        ) from None

    own = np.average(fitted[np.arange(n), in_classes], weights=weight)
    best = result.log_likelihood / sum(result.state.statistics.class_counts)
    if abs(own - best) > _SAME_FIT * abs(best):
        raise _other_data_error()
    return result


def _check_unpenalised(model: "LinearModel") -> None:
    given = vars(model)
    is_free = given.get("C", np.inf) == np.inf or given.get("penalty", "") is None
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
