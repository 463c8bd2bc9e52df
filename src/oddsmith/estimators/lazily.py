"""An estimator's predictions for a Dask array or frame, as a lazy Dask array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.errors import OddsmithError
from oddsmith.estimators.inputs import read_matrix, unmasked
from oddsmith.shards import is_dask

Answer = Callable[[Any, Any], Array]


def answer_lazily(estimator: Any, answer: Answer, X: Any, offset: Any) -> Any:
    """`answer` takes a block's checked matrix and offset. Wrong columns are refused at once."""
    import dask.array as da

    rows, example = _blocks(estimator, X)
    shift: Any = offset if np.isscalar(offset) or offset is None else _offset_blocks(offset, rows)
    like = answer(example, None if is_dask(shift) else shift)[:0]
    return da.blockwise(
        _answer_block, "ik"[: like.ndim],
        answer, None, like, None, rows, "ij", shift, "il"[: shift.ndim] if is_dask(shift) else None,
        new_axes={"k": like.shape[1]} if like.ndim > 1 else {},
        concatenate=True, align_arrays=False, meta=like,
    )  # fmt: skip


def _blocks(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The rows as a Dask array of whole rows, and one made-up row that has passed the checks."""
    if hasattr(X, "columns"):
        read_matrix(estimator, X._meta_nonempty, fitting=False)
        X = X.astype(np.float64).to_dask_array()
    elif X.ndim != 2:
        raise OddsmithError(f"X has the shape {X.shape}, but it needs rows and columns.")
    else:
        read_matrix(estimator, np.zeros((1, X.shape[1]), X.dtype), fitting=False)
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X, np.zeros((1, X.shape[1]))


def _offset_blocks(offset: Any, rows: Any) -> Any:
    import dask.array as da

    shift = offset.to_dask_array() if hasattr(offset, "to_dask_array") else da.asarray(offset)
    if shift.ndim and shift.shape[0] == rows.shape[0]:  # never so if they are unknown, and NaN
        return shift.rechunk((rows.chunks[0], *shift.shape[1:]))
    is_uncounted = shift.ndim and np.isnan([shift.shape[0], rows.shape[0]]).all()
    if is_uncounted and shift.numblocks[0] == rows.numblocks[0]:
        return shift
    raise OddsmithError(
        "The offset must have a value for each row of X. For a Dask frame, pass a Dask series "
        "with the same partitions."
    )


def _answer_block(answer: Answer, like: Array, block: Any, offset: Any) -> Array:
    if not block.shape[0]:
        return like
    block = block.tocsr() if hasattr(block, "tocsr") else unmasked(block)
    try:
        return answer(block.astype(np.float64) if block.dtype == object else block, offset)
    except OddsmithError as error:
        error.add_note("Rows are counted within one block of the Dask collection.")
        raise
