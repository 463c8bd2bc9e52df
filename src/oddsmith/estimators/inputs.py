"""From what users pass as X, weights and offsets to checked arrays."""

from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design, as_design, table_design
from oddsmith.errors import OddsmithError

# Below this, one copy of a frame is quicker than a look at each column.
_LONG_FRAME = 20_000


def read_matrix(estimator: Any, X: Any, fitting: bool) -> Any:
    """An array, a CSR matrix or a design. NaN and infinity are left for the first pass to find.

    Also sets or checks the estimator's `n_features_in_` and `feature_names_in_`.
    """
    if plain := _plain(X):
        (values, names), state = plain, vars(estimator)
        if fitting:
            state.pop("feature_names_in_", None)
            state["n_features_in_"] = X.shape[1]
            if names:
                state["feature_names_in_"] = np.array(names, object)
        known = state["feature_names_in_"].tolist() if "feature_names_in_" in state else None
        if X.shape[1] == state.get("n_features_in_") and names == known:
            return values
    if nw.dependencies.is_polars_lazyframe(X):
        raise OddsmithError("X is a lazy frame, which has no rows yet. Pass X.collect().")
    X = unmasked(X)
    columns = _numeric_columns(X)
    try:
        if columns:
            validate_data(estimator, X, reset=fitting, skip_check_array=True)
            return table_design(columns, len(X))
        checked = validate_data(
            estimator, X, reset=fitting, accept_sparse="csr", ensure_all_finite=False
        )
        return checked.astype(np.float64) if checked.dtype == object else checked
    except (TypeError, ValueError) as error:
        cause = not_numeric(X)
        if cause or isinstance(error, ValueError):
            raise OddsmithError(f"{cause}{error}") from None
        raise


def _plain(X: Any) -> tuple[Any, list[str] | None] | None:
    """The values and any column names, of input that plainly needs none of scikit-learn's checks.

    Those take several times as long as a prediction, and on a wide frame as long as a fit.
    """
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2 or not all(shape):
        return None
    if type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr"):
        return (X, None) if X.dtype.kind in "fiub" else None
    if shape[0] >= _LONG_FRAME:
        return None
    if nw.dependencies.is_pandas_dataframe(X):
        dtypes, names = set(X.dtypes.tolist()), X.columns.tolist()
        is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)
        if is_plain and set(map(type, names)) == {str} and len(set(names)) == len(names):
            return X.to_numpy(np.result_type(*dtypes)), names
    elif nw.dependencies.is_polars_dataframe(X):
        is_plain = all(dtype.is_float() or dtype.is_integer() for dtype in set(X.dtypes))
        return (X.to_numpy(), X.columns) if is_plain else None
    return None


def design_of(matrix: Any) -> Design:
    return matrix if isinstance(matrix, Design) else as_design(matrix)


def unmasked(values: Any) -> Any:
    """With NaN for what a masked array hides, since NumPy would hand over the hidden values."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    return np.where(values.mask, np.nan, values.data.astype(object))


def _frame(X: Any) -> Any:
    return nw.from_native(X, eager_only=True) if nw.dependencies.is_into_dataframe(X) else None


def _numeric_columns(X: Any) -> list[Array]:
    """The columns of a long frame of float64 and integers, which need not be copied together."""
    frame = _frame(X) if len(getattr(X, "shape", ())) == 2 and X.shape[0] >= _LONG_FRAME else None
    if frame is None or nw.Float64 not in frame.schema.dtypes():
        return []
    if not all(dtype.is_numeric() for dtype in frame.schema.dtypes()):
        return []
    columns = [column.to_numpy() for column in frame.iter_columns()]
    usable = all(column.dtype.kind in "fiu" and column.flags.c_contiguous for column in columns)
    return columns if usable else []


def not_numeric(X: Any) -> str:
    frame = _frame(X)
    for name, dtype in frame.schema.items() if frame is not None else ():
        if dtype in (nw.String, nw.Categorical, nw.Enum) or dtype.is_temporal():
            what = "dates or times" if dtype.is_temporal() else "text"
            return f"Column {name!r} holds {what}. Encode it as numbers, or use oddsmith.fit. "
    return ""


def read_weight(sample_weight: Any, n_rows: int, is_part: bool = False) -> Floats | None:
    if sample_weight is None:
        return None
    weight = _by_row("sample_weight", sample_weight, (n_rows,))
    if weight.min(initial=0) < 0:
        row = int(np.argmax(weight < 0))
        raise OddsmithError(
            f"Negative values in sample_weight: {weight[row]} at row {row} (counting from 0). "
            "A weight says how often a row counts, so give 0 or more."
        )
    if not is_part:
        refuse_weightless(weight)
    return weight


def refuse_weightless(weight: Floats) -> None:
    if not weight.any():
        raise OddsmithError(
            "Every sample_weight is zero. Give at least one row of each class a weight."
        )


def read_offset(offset: Any, n_rows: int, width: int) -> Floats | None:
    """(rows, predictors). A multinomial model takes an offset for each class."""
    if offset is None:
        return None
    flat = width == 1 and np.ndim(offset) < 2
    return _by_row("offset", offset, (n_rows,) if flat else (n_rows, width)).reshape(n_rows, width)


def _by_row(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    try:
        values = np.asarray(unmasked(given), np.float64)
    except (TypeError, ValueError) as error:
        raise OddsmithError(f"{name} must hold numbers only: {error}") from None
    values = np.full(shape, values) if values.ndim == 0 else values
    if values.shape != shape:
        each = "each row of X" if len(shape) == 1 else "each row of X and each class"
        raise OddsmithError(
            f"{name}.shape == {values.shape}, expected {shape}: one value for {each}."
        )
    if not np.isfinite(values).all():
        place = tuple(np.argwhere(~np.isfinite(values))[0])
        what = "NaN" if np.isnan(values[place]) else "infinity"
        raise OddsmithError(
            f"Input {name} contains {what} at row {place[0]} (counting from 0). "
            "Give a finite number there, or drop the row."
        )
    return values
