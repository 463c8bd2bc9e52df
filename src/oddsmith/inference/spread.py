"""The covariance of a score over the independent units of the data, wherever their rows lie."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, scrambled
from oddsmith.inference.engine import Piece
from oddsmith.inference.influence import Units, unit_sums
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.scores import Loadings
from oddsmith.sources import Block
from oddsmith.tables.training import Training

_MOST_NUMBERS = 1 << 22  # in the clusters' sums; beyond that, each cluster's rows are gathered


class Score(NamedTuple):
    """`loadings` gives a block's scores, of `size` entries, and any roots of their information.

    `finish` takes some units' sums of those to the vectors whose outer products are added.
    """

    size: int
    has_roots: bool
    loadings: Callable[[Block], tuple[Loadings, Loadings | None]]
    finish: Callable[[Floats, Floats | None], Floats]


def row_units(piece: Piece, block: Block, frequencies: str | None) -> Units:
    """The table's rows, each as often as its frequency weight says. Trials need a whole piece."""
    codes, weight = piece.response.table_rows, block.weighted(np.ones(len(block.outcome)))
    copies = np.ones(len(weight) if codes is None else codes.max(initial=-1) + 1)
    if frequencies is not None:
        repeats = piece.response.rows.columns[frequencies][block.place]
        copies[slice(None) if codes is None else codes] = repeats
        weight = weight / repeats
    return Units(codes, weight, copies)


def spread(likelihood: Likelihood, training: Training, score: Score) -> Floats:
    """The sum of each unit's outer product."""
    pieces, centre = likelihood.setup.pieces, likelihood.problem.centre
    frequencies = training.roles.weights

    def of_units(block: Block, units: Units) -> tuple[Floats]:
        sums = unit_sums(block, centre, units, *score.loadings(block))
        return (_outer(score, ((units.copies[own], x, roots) for own, x, roots in sums)),)

    def of_rows(piece: Piece, block: Block) -> tuple[Floats]:
        return of_units(block, row_units(piece, block, frequencies))

    def of_clusters(block: Block, keys: Array) -> tuple[Floats]:
        return of_units(block, _clusters(block, keys)[1])

    def keyed(piece: Piece) -> tuple[Block, Array]:
        return likelihood.block_of(piece), np.asarray(piece.response.cluster_keys)

    if not training.n_clusters and training.outcome.trials is None:
        problem = likelihood.problem
        return likelihood.sum(of_rows, problem.design.gram_cost() / problem.shape[0] ** 2)[0]
    if not training.n_clusters:
        return pieces.sum(lambda piece: of_rows(piece, likelihood.block_of(piece)))[0]
    if len(pieces) == 1:
        return pieces.sum(lambda piece: of_clusters(*keyed(piece)))[0]
    if training.n_clusters * score.size ** (1 + score.has_roots) <= _MOST_NUMBERS:
        (sums,) = pieces.sum(lambda piece: (_ClusterSums.of(*keyed(piece), centre, score),))
        return _outer(score, [(np.ones(len(sums.keys)), *sums.scores_and_roots(score.size))])
    count = len(pieces)
    gathered = pieces.regroup(lambda piece: _by_key(*keyed(piece), count), count)
    return gathered.sum(lambda parts: of_clusters(*_joined(parts)))[0]


def _outer(score: Score, batches: Iterable[tuple[Floats, Floats, Floats | None]]) -> Floats:
    total = np.zeros((score.size, score.size))
    for copies, sums, roots in batches:
        vectors = score.finish(sums, roots) * np.sqrt(copies[:, None])
        total += vectors.T @ vectors
    return total


def _clusters(block: Block, keys: Array) -> tuple[Array, Units]:
    distinct, codes = np.unique(keys, return_inverse=True)
    return distinct, Units(codes, block.weighted(np.ones(len(keys))), np.ones(len(distinct)))


def _by_key(block: Block, keys: Array, count: int) -> list[tuple[Block, Array]]:
    homes = (scrambled(keys) % count).astype(np.intp)
    groups = np.split(homes.argsort(), np.bincount(homes, minlength=count).cumsum()[:-1])
    return [(Block.joined([block.rows(rows)]), keys[rows]) for rows in groups]


def _joined(parts: list[tuple[Block, Array]]) -> tuple[Block, Array]:
    blocks, keys = zip(*parts, strict=True)
    return Block.joined(blocks), np.concatenate(keys)


@dataclass
class _ClusterSums:
    """A row for each of the ascending `keys`: the score, then any information, flattened."""

    keys: Array
    sums: Floats

    @classmethod
    def of(cls, block: Block, keys: Array, centre: Floats, score: Score) -> "_ClusterSums":
        (distinct, units), size = _clusters(block, keys), score.size
        sums = np.empty((len(distinct), size + size**2 * score.has_roots))
        for members, own, roots in unit_sums(block, centre, units, *score.loadings(block)):
            sums[members, :size] = own
            if roots is not None:
                sums[members, size:] = (roots.mT @ roots).reshape(len(members), -1)
        return cls(distinct, sums)

    def __iadd__(self, other: Self) -> Self:
        keys = np.union1d(self.keys, other.keys)
        if len(keys) > len(self.keys):
            sums = np.zeros((len(keys), self.sums.shape[1]))
            sums[keys.searchsorted(self.keys)] = self.sums
            self.keys, self.sums = keys, sums
        self.sums[keys.searchsorted(other.keys)] += other.sums
        return self

    def scores_and_roots(self, size: int) -> tuple[Floats, Floats | None]:
        if self.sums.shape[1] == size:
            return self.sums, None
        information = self.sums[:, size:].reshape(-1, size, size)
        # At unit diagonal, so that columns in small units keep their digits.
        scale = np.sqrt(np.einsum("gii->gi", information)).clip(1e-150)[:, None]
        effects, axes = np.linalg.eigh(information / scale / scale.mT)
        return self.sums[:, :size], np.sqrt(effects.clip(0))[:, :, None] * axes.mT * scale
