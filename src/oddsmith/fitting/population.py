"""The training data in outline, for reasons and drift. No row can be read back from it.

Means and the counts of levels are sums over blocks. Quantities are binned from a sample.
"""

from functools import reduce
from itertools import islice
from operator import add, itemgetter
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.fitting.binning import binned
from oddsmith.inference.engine import Piece, Setup
from oddsmith.model.drift import count_levels, level_bins, row_weight
from oddsmith.model.state import Histogram, Population
from oddsmith.tables.all_rows import positions_by_shard
from oddsmith.tables.rows import Rows, in_batches
from oddsmith.tables.training import Training

_FEWEST_ROWS, _MOST_ROWS, _CELLS = 2_500, 20_000, 200_000  # the sample's size


def summarise(training: Training, setup: Setup, found: dict[str, Histogram]) -> Population:
    offsets, problem = training.encoding.offsets, setup.problem

    def visit(piece: Piece) -> tuple[Floats]:
        columns = piece.response.rows.columns
        return (np.array([piece.block.weighted(x.values(columns)[0]).sum() for x in offsets]),)

    total = problem.totals.sum()
    offset_means = setup.pieces.sum(visit, is_narrow=True)[0] / total if offsets else np.empty(0)
    return Population(
        setup.in_model_order(problem.source.column_sums() / total), offset_means, found
    )


def histograms(training: Training) -> dict[str, Histogram]:
    encoding, amounts = training.encoding, [*training.roles.amounts.values()]
    bins = {column.name: level_bins(encoding, column.name) for column in encoding.inputs}
    counted = {name: known for name, known in bins.items() if known is not None}
    measured = [name for name in bins if name not in counted]

    def visit(rows: Rows, index: int, chosen: Array) -> tuple[Any, ...]:
        weight = row_weight(rows.columns, amounts)
        drawn = np.empty((len(measured), len(chosen)))
        for batch in in_batches(len(measured), rows.n):
            drawn[batch] = rows.stacked(measured[batch]).take(chosen, axis=1)
        counts = (
            count_levels(known, rows.columns[name], weight) + 0.0 for name, known in counted.items()
        )
        return [(index, None if weight is None else weight[chosen], drawn)], *counts

    sizes = [size for part in training.table for size in part.sizes]
    places = enumerate(positions_by_shard(_positions(sum(sizes), len(measured)), sizes))
    sums = []
    for part in training.table:
        indices, chosen = zip(*islice(places, len(part.sizes)), strict=True)
        sums.append(
            part.shards.map(visit, indices, chosen).sum(tuple, len(counted) < len(measured))
        )
    samples, *counts = (reduce(add, terms) for terms in zip(*sums, strict=True))
    _, weights, drawn = zip(*sorted(samples, key=itemgetter(0)), strict=True)
    weight = None if weights[0] is None else np.concatenate(weights)
    spans = {each.name: each.range or (0.0, 1.0) for each in encoding.inputs}
    found = dict(zip(counted, map(Histogram, counts), strict=True))
    for batch in in_batches(len(measured), sum(part.shape[1] for part in drawn)):
        x, names = np.hstack([part[batch] for part in drawn]), measured[batch]
        ends = np.array([spans[name] for name in names])
        found.update(zip(names, binned(x, weight, ends), strict=True))
    return {name: found[name] for name in bins}


def _positions(n_rows: int, n_quantities: int) -> np.ndarray:
    """Every row, or one at random from each of so many equal runs of rows."""
    size = min(max(_CELLS // max(n_quantities, 1), _FEWEST_ROWS), _MOST_ROWS)
    if n_rows <= size:
        return np.arange(n_rows)
    starts = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(starts[:-1], starts[1:])
