"""Designs as dense matrices, to compare with what they should be."""

import numpy as np
import polars as pl

from oddsmith.tables.files import open_table
from oddsmith.tables.roles import Roles
from oddsmith.tables.rows import values_of
from oddsmith.tables.training import prepare


def learn(formula, data, **roles):
    return prepare(formula, open_table(pl.DataFrame(data)), Roles(**roles))


def dense(encoding, data):
    frame = pl.DataFrame(data)
    columns = {series.name: values_of(series) for series in frame}
    matrix = np.zeros((frame.height, encoding.n_columns))
    parts = encoding.parts(encoding.factor_values(columns))
    for part, positions in zip(parts, encoding.part_positions, strict=True):
        block = 1.0 if part.codes is None else part.codes[:, None] == np.arange(len(positions))
        matrix[:, positions] = block * (1.0 if part.values is None else part.values[:, None])
    return matrix
