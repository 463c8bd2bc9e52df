"""From labels to class numbers, and class weights."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import column_or_1d

from oddsmith.arrays import Array, Floats
from oddsmith.errors import OddsmithError

MOST_CLASSES = 1000


def read_labels(y: Any, n_rows: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    if y is None:
        raise OddsmithError("This estimator requires y to be passed, but the target y is None.")
    labels = np.asarray(y)
    if labels.ndim != 1:
        try:
            labels = column_or_1d(y, warn=True)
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
    _check_classes(classes, labels)
    return classes, codes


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
        return np.flatnonzero(present).astype(labels.dtype), (present.cumsum() - 1).astype(
            np.int16
        )[labels]
    if labels.dtype == object:
        classes = np.array(sorted(set(labels)), object)
        places = {label: place for place, label in enumerate(classes)}
        return classes, np.fromiter(map(places.__getitem__, labels), np.int64, len(labels))
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def _check_classes(classes: Array, labels: Array) -> None:
    kind = classes.dtype.kind
    if (kind == "f" and not np.isfinite(classes).all()) or (
        kind == "O" and any(map(_is_missing, classes))
    ):
        _refuse_missing(labels)
    if len(classes) < 2:
        raise OddsmithError(
            f"A fit needs samples of at least 2 classes, but y contains only one class: "
            f"{classes.tolist()[0]!r}."
        )
    if kind == "c" or (len(classes) > 2 and kind == "f" and (classes % 1).any()):
        raise OddsmithError(
            f"Unknown label type: continuous. y has {len(classes):,} different values, such as "
            f"{classes[np.argmax(classes != classes.round())]}. Logistic regression predicts classes: "
            "group the values, or use a regressor."
        )
    if len(classes) > MOST_CLASSES:
        raise OddsmithError(
            f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Merge some, or "
            "check that y is the outcome and not an identifier."
        )


def _is_missing(label: Any) -> bool:
    # pandas' NA answers a comparison with neither True nor False.
    return label is None or str(label == label) != "True" or label in (np.inf, -np.inf)


def _refuse_missing(labels: Array) -> None:
    for row, label in enumerate(labels.tolist()):
        if _is_missing(label):
            what = (
                "infinity"
                if isinstance(label, float) and np.isinf(label)
                else "NaN, a missing label,"
            )
            raise OddsmithError(
                f"Input y contains {what} at row {row} (counting from 0). Drop such rows."
            )


def with_class_weight(
    class_weight: Any, classes: Array, codes: Array, weight: Floats | None
) -> Floats | None:
    """Each row's own weight times its class's."""
    if class_weight is None:
        return weight
    if class_weight == "balanced":
        totals = np.bincount(codes, weight, len(classes))
        shares = np.divide(
            totals.sum() / np.count_nonzero(totals), totals, out=0.0 * totals, where=totals > 0
        )
    else:
        try:
            ordered = np.sort(classes)
            shares = compute_class_weight(class_weight, classes=ordered, y=ordered)
        except ValueError as error:
            raise OddsmithError(
                f"class_weight does not match the classes {classes.tolist()}: {error}"
            ) from None
        shares = shares[np.searchsorted(ordered, classes)]
        if not (np.isfinite(shares) & (shares >= 0)).all():
            raise OddsmithError(
                f"class_weight must give finite weights, 0 or more. Got {class_weight}."
            )
    by_row: Floats = shares[codes.astype(np.intp)]
    return by_row if weight is None else by_row * weight
