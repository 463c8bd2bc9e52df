"""Histograms of quantities, whose edges give no row away. Each row of an array is a quantity."""

from itertools import pairwise

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.model.state import Histogram

MOST_BINS = 10
ROWS_A_BIN = 20  # with fewer, the edges would trace single rows


@np.errstate(all="ignore")
def binned(x: Floats, weight: Floats | None, spans: Floats) -> list[Histogram]:
    """Cut in the gaps between values that are nearest to the deciles, so that ties stay together.

    The ends of the training ranges, `spans`, stand in for any rare values that the sample missed.
    """
    each, size = np.arange(len(x))[:, None], x.shape[1]
    n = size - np.count_nonzero(np.isnan(x), axis=1, keepdims=True)
    # Gap i lies between values i and i + 1 of these, and has the weight `below[i]` before it.
    values = np.hstack([spans[:, :1], ordered := np.sort(x), spans[:, 1:]])
    values[each, n + 1] = spans[:, 1:]
    if weight is None:
        below = np.broadcast_to(np.arange(size + 1.0), (len(x), size + 1))
    else:
        below = np.hstack([np.zeros((len(x), 1)), weight[np.argsort(x)].cumsum(axis=1)])

    n_bins, steps = np.minimum(np.maximum(n // ROWS_A_BIN, 2), MOST_BINS), np.arange(1, MOST_BINS)
    wanted = steps * (below[each, n] / n_bins)
    ranks = np.ceil(wanted).astype(np.intp) if weight is None else _searched(below, wanted)
    deciles = values[each, np.minimum(np.maximum(ranks, 1), n)]
    ties = _searched(ordered, np.hstack([deciles, np.nextafter(deciles, np.inf)]))
    first, last = ties[:, : len(steps)], ties[:, len(steps) :]
    is_later = below[each, last] - wanted < wanted - below[each, first]
    gaps = np.where(is_later, [last, first], [first, last])  # the nearer, and the other
    widths = values[each, gaps + 1] - values[each, gaps]
    usable = (widths > 0) & (widths < np.inf) & (steps < n_bins) & (n > 0)
    none = size + 1
    gaps = np.sort(np.where(usable[0], gaps[0], np.where(usable[1], gaps[1], none)))
    is_cut = gaps != none
    is_cut[:, 1:] &= gaps[:, 1:] != gaps[:, :-1]
    owners, cuts = is_cut.nonzero()[0], gaps[is_cut]
    edges = _between(values[owners, cuts], values[owners, cuts + 1])

    # After the cuts come the last bin of values, that of unseen ones and that of missing ones.
    ends = np.hstack([0 * n, np.maximum.accumulate(gaps * is_cut, axis=1), n, n, 0 * n + size])
    is_bin = np.hstack([is_cut, np.ones((len(x), 3), bool)])
    counts = np.diff(below[each, ends])[is_bin]
    n_cuts = is_cut.sum(axis=1)
    return list(map(Histogram, _split(counts, n_cuts + 3), _split(edges, n_cuts), strict=True))


def _split(joined: Floats, sizes: Array) -> list[Floats]:
    return [joined[start:stop] for start, stop in pairwise([0, *sizes.cumsum().tolist()])]


def _searched(ordered: Floats, wanted: Floats) -> Array:
    return np.array(list(map(np.ndarray.searchsorted, ordered, wanted, strict=True)))


def _between(low: Floats, high: Floats) -> Floats:
    """Round numbers near the middle, from which neither neighbour can be worked out."""
    middle, digits = low / 2 + high / 2, -np.floor(np.log10(high - low) - 0.3)
    power = 10 ** abs(digits)
    scaled = np.where(digits < 0, middle / power, middle * power)
    whole = np.rint(scaled)
    edges = np.where(digits < 0, whole * power, whole / power)
    # Scaling is inexact, which shows at a tie or with very many digits.
    for i in np.flatnonzero(~(abs(scaled - whole) < 0.49) | (power > 1e22) | (abs(whole) > 1e13)):
        edges[i] = round(middle.item(i), int(digits[i]))
    return np.where((low < edges) & (edges <= high), edges, high)
