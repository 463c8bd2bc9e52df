"""The covariance of a score over the independent units of the data, wherever their rows lie."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, distinct, scrambled
from oddsmith.inference.engine import Piece
from oddsmith.inference.influence import roots_of, unit_sums
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.scores import Finish, Score
from oddsmith.inference.sparse_scores import SparseScores, is_mostly_levels
from oddsmith.sources import Block
from oddsmith.tables.training import Training

_MOST_NUMBERS = 1 << 22  # in the clusters' sums; beyond that, each cluster's rows are gathered

Rows = Block | SparseScores


class Units(NamedTuple):
    """`codes` gives each row's unit, or is None if each row is one.

    A unit stands for `copies` independent ones.
    """

    codes: Array | None
    copies: Floats


def row_units(piece: Piece, block: Block, frequencies: str | None) -> tuple[Block, Units]:
    """The table's rows, each as often as its frequency weight says. Trials need a whole piece.

    The block's weights become those within a unit.
    """
    codes = piece.response.table_rows
    copies = np.ones(len(block.outcome) if codes is None else codes.max(initial=-1) + 1)
    if frequencies is not None:
        repeats = piece.response.rows.columns[frequencies][block.place]
        copies[slice(None) if codes is None else codes] = repeats
        block = block.with_weight(block.weighted(np.ones(len(repeats))) / repeats)
    return block, Units(codes, copies)


def spread(
    likelihood: Likelihood, training: Training, score: Score, finish: Finish | None = None
) -> Floats:
    """The sum of each unit's outer product.

    The vectors are the units' scores, or what `finish` makes of those and of any roots.
    """
    pieces, frequencies = likelihood.setup.pieces, training.roles.weights
    is_sparse = not score.n_roots and is_mostly_levels(likelihood)

    def rows_of(piece: Piece, block: Block) -> Rows:
        return SparseScores.of(likelihood, score, piece, block) if is_sparse else block

    def of_units(rows: Rows, units: Units) -> tuple[Floats]:
        if isinstance(rows, SparseScores):
            return (rows.outer(*units, finish),)
        sums = unit_sums(likelihood, score, rows, units.codes)
        return (_outer(score, finish, ((units.copies[own], *rest) for own, *rest in sums)),)

    def of_rows(piece: Piece, block: Block) -> tuple[Floats]:
        block, units = row_units(piece, block, frequencies)
        return of_units(rows_of(piece, block), units)

    def of_clusters(rows: Rows, keys: Array) -> tuple[Floats]:
        distinct, codes = np.unique(keys, return_inverse=True)
        return of_units(rows, Units(codes, np.ones(len(distinct))))

    def keyed(piece: Piece) -> tuple[Rows, Array]:
        return rows_of(piece, likelihood.block_of(piece)), np.asarray(piece.response.cluster_keys)

    if not (training.n_clusters or training.outcome.trials or is_sparse):
        return likelihood.sum(of_rows, likelihood.gram_work)[0]
    if not training.n_clusters:
        return pieces.sum(lambda piece: of_rows(piece, likelihood.block_of(piece)))[0]
    if len(pieces) == 1:
        return pieces.sum(lambda piece: of_clusters(*keyed(piece)))[0]
    if training.n_clusters * score.size ** (2 if score.n_roots else 1) <= _MOST_NUMBERS:
        (sums,) = pieces.sum(lambda piece: (_ClusterSums.of(likelihood, score, *keyed(piece)),))
        batch = np.ones(len(sums.keys)), *sums.scores_and_roots(score.size)
        return _outer(score, finish, [batch])
    count = len(pieces)
    gathered = pieces.regroup(lambda piece: _by_key(*keyed(piece), count), count)
    return gathered.sum(lambda parts: of_clusters(*_joined(parts)))[0]


def _outer(score: Score, finish: Finish | None, batches: Iterable[tuple[Any, ...]]) -> Floats:
    """A batch has some units' copies, scores and roots."""
    total = np.zeros((score.size, score.size))
    for copies, sums, roots in batches:
        vectors = (finish(sums, roots) if finish else sums) * np.sqrt(copies[:, None])
        total += vectors.T @ vectors
    return total


def _by_key(rows: Any, keys: Array, count: int) -> list[tuple[Rows, Array]]:
    homes = (scrambled(keys) % count).astype(np.intp)
    groups = np.split(homes.argsort(), np.bincount(homes, minlength=count).cumsum()[:-1])
    return [(rows.joined([rows.rows(own)]), keys[own]) for own in groups]


def _joined(parts: list[tuple[Rows, Array]]) -> tuple[Rows, Array]:
    rows, keys = zip(*parts, strict=True)
    return rows[0].joined(rows), np.concatenate(keys)


@dataclass
class _ClusterSums:
    """A row for each of the ascending `keys`: the score, then any information, flattened."""

    keys: Array
    sums: Floats

    @classmethod
    def of(cls, likelihood: Likelihood, score: Score, rows: Rows, keys: Array) -> _ClusterSums:
        (distinct, codes), size = np.unique(keys, return_inverse=True), score.size
        if isinstance(rows, SparseScores):
            return cls(distinct, rows.sums(codes, np.ones(len(distinct))).toarray())
        sums = np.empty((len(distinct), size + size**2 * bool(score.n_roots)))
        for members, own, roots in unit_sums(likelihood, score, rows, codes):
            sums[members, :size] = own
            if roots is not None:
                sums[members, size:] = (roots.mT @ roots).reshape(len(members), -1)
        return cls(distinct, sums)

    def __iadd__(self, other: Self) -> Self:
        keys = distinct(np.concatenate([self.keys, other.keys]))
        if len(keys) > len(self.keys):
            sums = np.zeros((len(keys), self.sums.shape[1]))
            sums[keys.searchsorted(self.keys)] = self.sums
            self.keys, self.sums = keys, sums
        self.sums[keys.searchsorted(other.keys)] += other.sums
        return self

    def scores_and_roots(self, size: int) -> tuple[Floats, Floats | None]:
        if self.sums.shape[1] == size:
            return self.sums, None
        return self.sums[:, :size], roots_of(self.sums[:, size:].reshape(-1, size, size))
