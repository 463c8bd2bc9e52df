"""A case's data in the forms that contenders take. None of this is timed."""

import numpy as np
from scipy import sparse

from benchmarks.cases import CACHE


def by_row(X):
    return X.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X)


def by_column(X):
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def frame(X):
    """A pandas frame with contiguous columns, as one read from a file has."""
    import pandas as pd

    return pd.DataFrame({f"x{j}": column for j, column in enumerate(X.T)})


def csv_file(case, X, y):
    """The path of a CSV file that holds ``X`` and, last, the column ``y``."""
    import polars as pl

    file = CACHE / f"{case.name}-{len(y)}.csv"
    if not file.exists():
        draft = file.with_suffix(".draft")
        pl.from_pandas(frame(X).assign(y=y)).write_csv(draft)
        draft.replace(file)
    return str(file)
