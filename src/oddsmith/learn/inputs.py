"""Turn what a student passes in into float arrays, or say what is wrong with it."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddsmith.errors import OddsmithError

Array = NDArray[np.float64]


class Layout(NamedTuple):
    """How one of the two styles arranges X."""

    sample_axis: int
    shape: str


SAMPLES_IN_ROWS = Layout(0, "(samples, features)")
SAMPLES_IN_COLUMNS = Layout(1, "(features, samples)")


def column_names(table: Any) -> list[str] | None:
    """Return the column names of a pandas, Polars or Arrow table, if they are distinct text."""
    names = getattr(table, "column_names", getattr(table, "columns", None))
    if names is None or not all(isinstance(name, str) for name in names):
        return None
    return list(names) if len(set(names)) == len(names) else None


def as_numbers(
    values: Any, name: str, *, allow_infinite: bool = False, columns: list[str] | None = None
) -> Array:
    """Return `values` as a float array. It may be the caller's own, so never write to it."""
    raw = _as_array(values, name)
    try:
        numbers = raw.astype(np.float64, copy=False)
    except TypeError, ValueError:
        numbers = np.array([_number_or_nan(value) for value in raw.flat]).reshape(raw.shape)
    usable = ~np.isnan(numbers) if allow_infinite else np.isfinite(numbers)
    if not usable.all():
        where = _describe_first(~usable, raw, name, columns or column_names(values))
        kind = "number" if allow_infinite else "finite number"
        raise OddsmithError(f"{where}, which is not a {kind}. Replace it, or leave it out.")
    return numbers


def as_probabilities(values: Any, name: str) -> Array:
    p = as_numbers(values, name)
    outside = (p < 0) | (p > 1)
    if outside.any():
        where = _describe_first(outside, p, name)
        raise OddsmithError(f"{where}, but a probability lies between 0 and 1 (75% is 0.75).")
    return p


def as_vector(values: NDArray[Any], name: str, holds: str) -> NDArray[Any]:
    """Flatten a row or a column, which NumPy would otherwise broadcast against each other."""
    if values.size == 0 or values.size != max(values.shape, default=1):
        raise OddsmithError(f"{name} has shape {values.shape}. It should hold one {holds}.")
    return values.reshape(-1)


def as_labels(values: Any, name: str, *, both_classes: bool = False) -> Array:
    raw = as_vector(_as_array(values, name), name, "label, 0 or 1, for each sample")
    if raw.dtype.kind in "OSU":
        for value in raw:
            if isinstance(value, str) and math.isnan(_number_or_nan(value)):
                raise _labels_error(name, str(value))
    y = as_numbers(raw, name)
    other = (y != 0) & (y != 1)
    if other.any():
        raise _labels_error(name, raw.item(other.argmax()))
    if both_classes and y.min() == y.max():
        raise OddsmithError(
            f"Every label in {name} is {y[0]:g}. Training needs samples of both classes, 0 and 1."
        )
    return y


def as_samples(
    values: Any,
    name: str,
    layout: Layout,
    *,
    n_samples: int | None = None,
    n_features: int | None = None,
    columns: list[str] | None = None,
) -> Array:
    """Return X with one sample a row, checked against the numbers of labels and weights."""
    X = as_numbers(values, name, columns=columns)
    problem = f"{name} has shape {X.shape}"
    if X.size == 0:
        raise OddsmithError(f"{problem}: it is empty.")
    if X.ndim > 2:
        raise OddsmithError(f"{problem}. Flatten each sample, so that it is {layout.shape}.")
    if X.ndim < 2:
        one_feature = n_features == 1 or (n_features is None and n_samples != 1)
        X = X.reshape(-1, 1) if one_feature else X.reshape(1, -1)
    elif layout.sample_axis == 1:
        X = X.T

    def fits(shape: tuple[int, ...]) -> bool:
        return n_samples in (None, shape[0]) and n_features in (None, shape[1])

    if fits(X.shape):
        return X
    counts = {"label": n_samples, "weight": n_features}
    given = " and ".join(f"{n} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n)
    way_out = (
        f"It looks transposed: pass {name}.T."
        if fits(X.T.shape)
        else "Each sample needs one label, and each feature one weight."
    )
    raise OddsmithError(f"{problem}, but should be {layout.shape} to go with {given}. {way_out}")


def as_count(value: Any, name: str, minimum: int = 0) -> int:
    if not (isinstance(value, Real) and float(value) >= minimum and float(value).is_integer()):
        raise OddsmithError(f"{name} must be a whole number, {minimum} or more, not {value!r}.")
    return int(float(value))


def as_positive(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise OddsmithError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def _as_array(values: Any, name: str) -> NDArray[Any]:
    if hasattr(values, "toarray"):
        raise OddsmithError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    try:
        array = np.asarray(values)
    except ValueError:
        raise OddsmithError(f"The rows of {name} differ in length. Make them equal.") from None
    if array.dtype.kind not in "biufOSU":
        raise OddsmithError(f"{name} holds {array.dtype} values. Convert them to real numbers.")
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    return array


def _number_or_nan(value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        return math.nan


def _describe_first(
    marked: NDArray[np.bool_], values: NDArray[Any], name: str, columns: list[str] | None = None
) -> str:
    index = [int(i) for i in np.unravel_index(marked.argmax(), values.shape)]
    column = f" (column {columns[index[-1]]!r})" if columns and len(index) == 2 else ""
    return f"{name}{index or ''}{column} is {values.item(*index)!r:.60}"


def _labels_error(name: str, label: Any) -> OddsmithError:
    return OddsmithError(
        f"Labels must be 0 or 1, but {name} holds {label!r}. Choose the class that counts as 1, "
        f"as in np.asarray({name}) == {label!r}."
    )
