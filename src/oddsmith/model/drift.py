"""Drift: how far new rows have moved from the training data, by the population stability index."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.model.aliases import Aliases
from oddsmith.model.state import ModelState
from oddsmith.tables.expressions import Columns, Values, as_labels
from oddsmith.tables.terms import Encoding, Input, date_name

LEAST_SHARE = 1e-4  # an empty bin would make the index infinite
MOST_LEVELS = 30  # chance alone adds about (bins - 1) / rows to the index
MODERATE, LARGE = 0.1, 0.25

_SCHEMA = {
    "column": pl.String,
    "psi": pl.Float64,
    "shift": pl.String,
    "bin": pl.String,
    "training_share": pl.Float64,
    "share": pl.Float64,
}


def level_bins(encoding: Encoding, name: str) -> dict[Any, int] | None:
    """The bin of each known value of a category; None for a quantity."""
    if (factor := encoding.categories.get(name)) is not None:
        return {level: code for level, code in factor.codes.items() if level is not None}
    if name in encoding.known_labels:
        return {label: code for code, label in enumerate(encoding.known_labels[name])}
    return None


def count_levels(bins: Mapping[Any, int], values: Values, weight: Floats | None) -> Floats:
    labels, unseen = as_labels(values), max(bins.values(), default=-1) + 1
    sizes = np.bincount(labels.codes + 1, weight, len(labels.levels) + 1)
    places = [unseen + 1, *(bins.get(level, unseen) for level in labels.levels)]
    return np.bincount(places, sizes).astype(np.float64)


def count_intervals(edges: Floats, x: Floats, weight: Floats | None) -> Floats:
    """A value on an edge belongs to the bin above it."""

    def total(rows: Any) -> float:
        return float(np.count_nonzero(rows) if weight is None else weight @ rows)

    # With so few edges, a comparison for each is several times quicker than a search.
    at_least = np.array([*(total(x >= edge) for edge in (-np.inf, *edges)), 0.0])
    return np.append(np.maximum(at_least[:-1] - at_least[1:], 0.0), [0.0, total(np.isnan(x))])


def row_weight(columns: Columns, amounts: Iterable[str]) -> Floats | None:
    """How much each row counts, by those of the `amounts` columns that are there."""
    found = [columns[name] for name in amounts if name in columns]
    if not found:
        return None
    weight = np.prod(found, axis=0)
    return np.where(np.isfinite(weight) & (weight > 0), weight, 0.0)


class Drift:
    """A model's bins. Sum `counts` over batches of rows, and hand the sum to `table`.

    Rows are weighted by those of the `amounts` that they have.
    """

    def __init__(self, state: ModelState, amounts: Iterable[str]) -> None:
        self._encoding = encoding = state.encoding
        self._amounts = list(amounts)
        self._histograms = state.need_population("drift").histograms
        if encoding.matrix:
            raise OddsmithError("Drift is measured by named column, and LIBSVM text has none.")
        self._aliases = Aliases(encoding)
        self._bins = {name: level_bins(encoding, name) for name in self._histograms}

    def counts(self, columns: Columns) -> Floats:
        """The observations in every bin of every column, end to end."""
        found, columns = [np.empty(0)], self._aliases.in_columns(columns)
        weight = row_weight(columns, self._amounts)
        for name, histogram in self._histograms.items():
            if (bins := self._bins[name]) is not None:
                found.append(count_levels(bins, columns[name], weight))
            elif histogram.edges is not None:
                found.append(count_intervals(histogram.edges, columns[name], weight))
        return np.concatenate(found)

    def table(self, counts: Floats) -> pl.DataFrame:
        """A row for each column, the most shifted first, with the bin that adds most."""
        if self._histograms and not counts.any():
            raise OddsmithError("There are no rows in which to measure drift.")
        rows, start = [], 0
        for column, (name, histogram) in zip(
            self._encoding.inputs, self._histograms.items(), strict=True
        ):
            stop = start + len(histogram.counts)
            both, names = np.array([histogram.counts, counts[start:stop]]), self._bin_names(column)
            both, names = _without_rare_levels(both, names)
            shares = both / both.sum(axis=1, keepdims=True)
            before, after = np.maximum(shares, LEAST_SHARE)
            parts = (after - before) * np.log(after / before)
            psi, worst, start = float(parts.sum()), int(parts.argmax()), stop
            shift = "large" if psi >= LARGE else "moderate" if psi >= MODERATE else "small"
            rows.append((name, psi, shift, names[worst], *shares[:, worst]))
        table = pl.DataFrame(rows, _SCHEMA, orient="row")
        return table.sort("psi", descending=True, maintain_order=True)

    def _bin_names(self, column: Input) -> list[str]:
        encoding, edges = self._encoding, self._histograms[name := column.name].edges
        if (factor := encoding.categories.get(name)) is not None:
            names = [factor.level_name(level) for level in factor.levels if level is not None]
            return [*names, "(unseen)", "(missing)"]
        if edges is None:
            return [*encoding.known_labels[name], "(other)", "(missing)"]
        is_time = column.type.kind == "time"
        if is_time and column.range and not any(end % 1 for end in column.range):
            edges = np.ceil(edges)  # of whole days, the first in each bin
        cuts = [date_name(edge) if is_time else f"{edge:.12g}" for edge in edges.tolist()]
        inner = [f"{low} to {high}" for low, high in pairwise(cuts)]
        names = [f"under {cuts[0]}", *inner, f"{cuts[-1]} and over"] if cuts else ["any value"]
        return [*names, "(unseen)", "(missing)"]


def _without_rare_levels(counts: Floats, names: list[str]) -> tuple[Floats, list[str]]:
    """Join all but the commonest training levels. `counts` is training's, then the new rows'."""
    if len(names) - 2 <= MOST_LEVELS:
        return counts, names
    order = np.argsort(-counts[0, :-2], kind="stable")
    kept, rare = [*order[: MOST_LEVELS - 1], -2, -1], order[MOST_LEVELS - 1 :]
    joined = np.column_stack([counts[:, kept], counts[:, rare].sum(axis=1)])
    return joined, [*(names[k] for k in kept), "(rarer levels)"]
