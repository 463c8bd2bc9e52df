"""From labels to class numbers, and class weights."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError
from oddsmith.estimators.inputs import unmasked

MOST_CLASSES = 1000


def read_labels(y: Any, n_rows: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    classes, codes = distinct_labels(y, n_rows)
    _check_classes(classes)
    return classes, codes


def distinct_labels(y: Any, n_rows: int) -> tuple[Array, Array]:
    """As `read_labels`, for some of the rows, which may have any number of classes."""
    if y is None:
        raise OddsmithError("This estimator requires y to be passed, but the target y is None.")
    if n_rows > MOST_CLASSES and hasattr(y, "factorize") and y.dtype.kind == "O":
        rows, found = y.factorize()  # pandas need not make an object of each row's label
        if len(rows) == n_rows and rows.min() >= 0:
            classes, codes = distinct_labels(np.asarray(found), len(found))
            return classes, codes.take(rows)
    labels = np.asarray(unmasked(y))
    if labels.dtype.kind == "U" and isinstance(y, list | tuple) and not _all_text(y):
        labels = np.array(y, object)  # NumPy would turn a NaN into the class "nan"
    if labels.ndim != 1:
        try:
            labels = column_or_1d(labels if labels.ndim else y, warn=True)
        except (TypeError, ValueError) as error:
            raise OddsmithError(f"{error} Give one label for each row.") from None
    if len(labels) != n_rows:
        raise OddsmithError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows and "
            f"y has {len(labels)}. Give one label for each row."
        )
    try:
        classes, codes = _two_classes(labels) or _any_classes(labels)
    except TypeError:
        _refuse_missing(labels)
        kinds = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise OddsmithError(
            f"y mixes labels of the types {kinds}. Give labels of one type."
        ) from None
    if classes.dtype.kind not in "biuUS" and any(map(_is_missing, classes.tolist())):
        _refuse_missing(labels)
    return classes, codes


def _all_text(labels: Sequence[Any]) -> bool:
    return all(issubclass(kind, str | list | tuple) for kind in set(map(type, labels)))


def _two_classes(labels: Array) -> tuple[Array, Array] | None:
    """Two comparisons in place of a sort."""
    is_first = labels == labels[0]
    other = int(is_first.argmin())
    is_other = labels == labels[other]
    if not other or np.count_nonzero(is_first) + np.count_nonzero(is_other) < len(labels):
        return None
    ascending = labels[0] < labels[other]
    return labels[[0, other] if ascending else [other, 0]], is_other if ascending else is_first


def _any_classes(labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < MOST_CLASSES:
        present = np.bincount(labels.astype(np.intp, copy=False)) > 0
        places = (present.cumsum() - 1).astype(np.int16)
        return np.flatnonzero(present).astype(labels.dtype), places[labels]
    if labels.dtype == object:
        classes = np.array(sorted(set(labels)), object)
        place_of = {label: place for place, label in enumerate(classes)}
        return classes, np.fromiter(map(place_of.__getitem__, labels), np.int64, len(labels))
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def _check_classes(classes: Array) -> None:
    values = classes.tolist()
    if len(classes) < 2:
        raise OddsmithError(
            "A fit needs samples of at least 2 classes, but y contains only one class: "
            f"{values[0]!r}."
        )
    if len(classes) > 2 and (measured := next(filter(_is_fractional, values), None)):
        raise OddsmithError(
            f"Unknown label type: continuous. y has {len(classes):,} different values, such as "
            f"{measured}. Logistic regression predicts classes: group the values, or use a "
            "regressor."
        )
    if len(classes) > MOST_CLASSES:
        raise OddsmithError(
            f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Merge some, or "
            "check that y is the outcome and not an identifier."
        )


def _is_fractional(label: Any) -> bool:
    return isinstance(label, float | np.floating) and not label.is_integer()


def _is_missing(label: Any) -> bool:
    # pandas' NA answers a comparison with neither True nor False.
    return label is None or str(label == label) != "True" or label in (np.inf, -np.inf)


def _refuse_missing(labels: Array) -> None:
    for row, label in enumerate(labels.tolist()):
        if _is_missing(label):
            infinite = isinstance(label, float) and np.isinf(label)
            what = "infinity" if infinite else "NaN, a missing label,"
            raise OddsmithError(
                f"Input y contains {what} at row {row} (counting from 0). Drop such rows."
            )


def class_shares(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    """What each class's weights are multiplied by, given their `totals`."""
    if class_weight != "balanced":
        return _listed_weights(class_weight, classes.tolist())
    mean = totals.sum() / np.count_nonzero(totals)
    return np.asarray(np.divide(mean, totals, out=np.zeros(len(classes)), where=totals > 0))


def _listed_weights(class_weight: dict[Any, Any], classes: list[Any]) -> Floats:
    # A fold may lack a class, so a spare key is a mistake only if some class has no key.
    unlisted = [label for label in classes if label not in class_weight]
    if unlisted and (spare := [key for key in class_weight if key not in classes]):
        raise OddsmithError(
            f"The classes, {unlisted}, are not in class_weight, while its keys {spare} are not "
            "classes of y. Use the labels of y as keys."
        )
    shares = [class_weight.get(label, 1.0) for label in classes]
    if not all(isinstance(share, Real) and 0 <= float(share) < np.inf for share in shares):
        raise OddsmithError(
            f"class_weight must give finite weights, 0 or more. Got {class_weight}."
        )
    return np.array(shares, np.float64)
