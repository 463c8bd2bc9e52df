"""A `Fit` from an estimator's arrays, by way of a table and a formula made for them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.fitting.api import fit
from oddsmith.fitting.results import Fit
from oddsmith.tables.files import open_table
from oddsmith.tables.files.names import column_names
from oddsmith.tables.files.notes import Notes


def table_of(
    names: Sequence[str], matrix: Floats, classes: Array, codes: Array, others: Iterable[Any]
) -> pl.DataFrame:
    """The features, the outcome and other columns. `codes` are positions among the `classes`."""
    if classes.dtype.kind in "biuf":
        labels = pl.Series(classes[codes])
    else:
        spelled = list(map(str, classes))
        labels = pl.Series(spelled, dtype=pl.Enum(spelled)).gather(codes)
    columns, step = np.empty(matrix.shape[::-1]), 256
    for start in range(0, len(matrix), step):  # in strips, or each element would miss the cache
        columns[:, start : start + step] = matrix[start : start + step].T
    return pl.DataFrame(dict(zip(names, [*columns, labels, *others], strict=True)))


def fit_arrays(
    features: Sequence[str],
    label: str,
    n_classes: int,
    given: Sequence[str],
    make_table: Callable[[Sequence[str]], Any],
    intercept: bool,
    like: Any,
    **options: Any,
) -> Fit:
    """`make_table` takes the names of the features, the outcome and the `given` columns.

    Those are "offset", and arguments of `fit` that name columns. Tables come back in the library
    of the frame `like`, if there is one.
    """
    names = column_names([*features, label, *given], Notes())
    table = make_table(names)
    *terms, label = map(_quoted, names[: len(features) + 1])
    named: dict[str, Any] = dict(zip(given, names[len(features) + 1 :], strict=True))
    terms += [f"offset({named.pop('offset')})"] if "offset" in named else []
    label = label if n_classes == 2 else f"C({label})"
    formula = f"{label} ~ {' + '.join(terms)}{'' if intercept else ' - 1'}"
    result = fit(formula, table, missing="error", exact_levels=True, **named, **options)
    if like is not None:
        result._like = open_table(like)
    return result


def _quoted(name: str) -> str:
    is_plain = name.isidentifier() and name.lower() not in ("and", "or", "not", "true", "false")
    return name if is_plain else "`" + name.replace("`", "``") + "`"
