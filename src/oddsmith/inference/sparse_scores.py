"""Rows' scores as a sparse matrix, for designs that are mostly levels of categories."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.engine import Piece
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.scores import Finish, Score
from oddsmith.sources import Block

_COLUMNS_AN_ENTRY = 10
_SPARSE_COST = 150  # of a product, against one in a dense matrix
_ROWS_AT_ONCE = 512


def is_mostly_levels(likelihood: Likelihood) -> bool:
    encoding = likelihood.setup.encoding
    most = _COLUMNS_AN_ENTRY * len(encoding.part_positions)
    return not encoding.matrix and len(likelihood.columns) > most


class SparseScores(NamedTuple):
    """Weighted, with a row for each row. They are cut and joined as a `Block` is."""

    matrix: Any

    @classmethod
    def of(cls, likelihood: Likelihood, score: Score, piece: Piece, block: Block) -> SparseScores:
        """`block` has all the piece's rows."""
        from scipy.sparse import csr_array, hstack

        terms = score.terms(likelihood.predictors(block), block.outcome)[0]
        intercepts, products = (block.weighted(part[:, 0].T).T for part in terms)
        columns, values = _entries(likelihood, piece)
        (n, width), size = products.shape, score.size - intercepts.shape[1]
        places = (columns[:, :, None] * width + np.arange(width, dtype=np.int32)).ravel()
        entries = (values[:, :, None] * products[:, None]).ravel()
        starts = np.arange(n + 1) * (columns.shape[1] * width)
        slopes = csr_array((entries, places, starts), shape=(n, size))
        return cls(hstack([csr_array(intercepts), slopes], format="csr"))

    def rows(self, chosen: Array) -> SparseScores:
        return SparseScores(self.matrix[chosen])

    @classmethod
    def joined(cls, parts: Sequence[SparseScores]) -> SparseScores:
        from scipy.sparse import vstack

        return cls(vstack([part.matrix for part in parts], format="csr"))

    def sums(self, codes: Array | None, factors: Floats) -> Any:
        """A row for each unit, times its factor. Without `codes`, each row is a unit."""
        from scipy.sparse import csr_array

        rows = np.arange(self.matrix.shape[0])
        codes = rows if codes is None else codes
        return csr_array((factors[codes], (codes, rows)), (len(factors), len(rows))) @ self.matrix

    def outer(self, codes: Array | None, copies: Floats, finish: Finish | None) -> Floats:
        """The sum of each unit's outer product, so many times."""
        sums = self.sums(codes, np.sqrt(copies))
        n_units, size = sums.shape
        n_products = np.square(np.diff(sums.indptr), dtype=float).sum()
        if finish is None and _SPARSE_COST * n_products < n_units * size**2:
            return np.asarray((sums.T @ sums).toarray())
        total = np.zeros((size, size))
        for start in range(0, n_units, _ROWS_AT_ONCE):
            dense = sums[start : start + _ROWS_AT_ONCE].toarray()
            dense = finish(dense, None) if finish else dense
            total += dense.T @ dense
        return total


def _entries(likelihood: Likelihood, piece: Piece) -> tuple[Array, Floats]:
    """For each row and each part of the design: the likelihood's column, and its centred value."""
    setup, n = likelihood.setup, piece.block.design.n_rows
    numbering = np.full(len(setup.positions), -1, np.int32)
    numbering[likelihood.columns] = np.arange(len(likelihood.columns))
    widths = list(map(len, setup.encoding.part_positions))
    columns, values = np.empty((len(widths), n), np.int32), np.empty((len(widths), n))
    owns = np.split(numbering, np.cumsum(widths)[:-1])
    for j, (part, own) in enumerate(zip(setup.encoding.parts(piece.values), owns, strict=True)):
        columns[j] = own if part.codes is None else np.append(own, -1)[part.codes]
        values[j] = 1.0 if part.values is None else part.values
        if part.codes is None:
            values[j] -= likelihood.problem.centre[own]
    values[columns < 0] = 0.0  # a reference level, or an aliased column
    return np.maximum(columns, 0).T, values.T
