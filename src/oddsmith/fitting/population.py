"""The training data in outline, for reasons and drift. No row can be read back from it.

Means and the counts of levels are sums over blocks. Quantities are binned from a sample.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.inference.engine import Setup
from oddsmith.model.drift import count_levels, level_bins, row_weight
from oddsmith.model.state import Histogram, Population
from oddsmith.sources import Block
from oddsmith.tables.rows import Rows
from oddsmith.tables.terms import Encoding
from oddsmith.tables.training import Training

MOST_BINS = 10
ROWS_A_BIN = 20  # with fewer, the edges would trace single rows
_FEWEST_ROWS, _MOST_ROWS, _CELLS = 2_500, 20_000, 200_000  # the sample's size


def summarise(training: Training, setup: Setup) -> Population:
    encoding, rows, problem = training.encoding, training.response.rows, setup.problem
    means = problem.source.sum(_column_sums)[0] / problem.totals.sum()
    offsets = [np.average(x.values(rows.columns)[0], weights=rows.weight) for x in encoding.offsets]
    n_rows, amounts = sum(block.n for block in training.table), [*training.roles.amounts.values()]
    found = histograms(encoding, training.table, n_rows, amounts)
    return Population(setup.in_model_order(means), np.array(offsets), found)


def _column_sums(block: Block) -> tuple[Floats]:
    weight = block.weighted(np.ones(block.design.n_rows))
    return (block.design.transposed_product(weight[None])[:, 0],)


def histograms(
    encoding: Encoding, blocks: Iterable[Rows], n_rows: int, amounts: Sequence[str]
) -> dict[str, Histogram]:
    """One pass over `blocks`, which hold `n_rows`. The `amounts` columns say what a row counts."""
    bins = {column.name: level_bins(encoding, column.name) for column in encoding.inputs}
    counts: dict[str, Floats] = {}
    drawn: dict[str, list[Floats]] = {name: [] for name in bins if bins[name] is None}
    weights, positions, start = [], _positions(n_rows, len(drawn)), 0
    for block in blocks:
        weight = row_weight(block.columns, amounts)
        for name, known in bins.items():
            if known is not None:
                more = count_levels(known, block.columns[name], weight)
                counts[name] = counts.get(name, 0.0) + more
        first, last = positions.searchsorted([start, start + block.n])
        chosen, start = positions[first:last] - start, start + block.n
        for name, parts in drawn.items():
            parts.append(block.columns[name].take(chosen))
        if weight is not None:
            weights.append(weight[chosen])
    weight = np.concatenate(weights) if weights else None
    return {
        each.name: Histogram(counts[each.name])
        if each.name in counts
        else _binned(np.concatenate(drawn.pop(each.name)), weight, each.range or (0.0, 1.0))
        for each in encoding.inputs
    }


def _positions(n_rows: int, n_quantities: int) -> np.ndarray:
    """Every row, or one at random from each of so many equal runs of rows."""
    size = min(max(_CELLS // max(n_quantities, 1), _FEWEST_ROWS), _MOST_ROWS)
    if n_rows <= size:
        return np.arange(n_rows)
    starts = np.arange(size + 1) * n_rows // size
    return np.random.default_rng(0).integers(starts[:-1], starts[1:])


def _binned(x: Floats, weight: Floats | None, span: tuple[float, float]) -> Histogram:
    """Cut in the gaps between values that are nearest to the deciles, so that ties stay together.

    The ends of the training range, `span`, stand in for any rare values that the sample missed.
    """
    if weight is None:
        ordered, below = np.sort(x), np.arange(len(x) + 1.0)
    else:
        order = np.argsort(x)
        ordered, below = x[order], np.append(0.0, weight[order].cumsum())
    n = int(ordered.searchsorted(np.nan))
    n_bins, edges = min(MOST_BINS, max(n // ROWS_A_BIN, 2)), set()
    wanted = np.arange(1, n_bins if n else 1) * (below[n] / n_bins)
    deciles = ordered[below[1:n].searchsorted(wanted)]
    runs = (ordered.searchsorted(deciles).tolist(), ordered.searchsorted(deciles, "right").tolist())
    for target, first, last in zip(wanted.tolist(), *runs, strict=True):
        value = ordered.item(first)
        gaps = [
            (ordered.item(first - 1) if first else span[0], value),
            (value, ordered.item(last) if last < n else span[1]),
        ]
        if below.item(last) - target < target - below.item(first):
            gaps.reverse()
        if usable := [(low, high) for low, high in gaps if 0 < high - low < math.inf]:
            edges.add(_between(*usable[0]))
    cuts = np.array(sorted(edges))
    totals = below[[0, *ordered.searchsorted(cuts).tolist(), n, n, len(x)]]
    return Histogram(totals[1:] - totals[:-1], cuts)


def _between(low: float, high: float) -> float:
    """A round number near the middle, from which neither neighbour can be worked out."""
    middle = round(low / 2 + high / 2, -math.floor(math.log10(high - low) - 0.3))
    return middle if low < middle <= high else high
