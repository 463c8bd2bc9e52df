"""Encoded rows as the solver's problem, and its solution as a model's estimates."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design import Codes, Design, as_design, table_design
from oddsmith.families import Binary, Family, Multinomial, Ordinal
from oddsmith.model.state import Estimates
from oddsmith.shards import Shards
from oddsmith.solve import Problem, Solution
from oddsmith.sources import Block, source_of
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.responses import Response
from oddsmith.tables.terms import Encoding, Term

_CELLS_AT_ONCE, _LEAST_ROWS = 1 << 16, 256


def design_parts(encoding: Encoding, values: Sequence[Any]) -> list[Array | Codes]:
    return [
        part.values if part.codes is None else Codes(part.codes, len(positions), part.values)
        for part, positions in zip(encoding.parts(values), encoding.part_positions, strict=True)
    ]


def design_of(encoding: Encoding, values: Sequence[Any], n_rows: int) -> Design:
    parts = design_parts(encoding, values)
    if parts and encoding.matrix:
        return as_design(parts[0])
    return table_design(parts, n_rows)


def in_parts(block: Block, width: int) -> Iterator[Block]:
    """So few rows at a time that arrays with `width` numbers for each stay in the cache."""
    n, first, step = block.design.n_rows, block.place.start, _CELLS_AT_ONCE // width
    step = max(step, _LEAST_ROWS)
    for start in range(0, n, step):
        part = block if n <= step else block.rows(slice(start, start + step))
        part.place = slice(first + start, first + start + part.design.n_rows)
        yield part


class Piece(NamedTuple):
    """A shard of the training rows, with the factors' values and as the engine takes it."""

    response: Response
    values: list[Any]
    block: Block


def _piece(encoding: Encoding, response: Response) -> Piece:
    rows = response.rows
    values, offset = encoding.factor_values(rows.columns), encoding.offset(rows.columns)
    design = design_of(encoding, values, rows.n)
    return Piece(response, values, Block(design, response.classes, rows.weight, offset))


class Setup:
    """A problem whose columns come part by part. Column j is the model's `positions[j]`."""

    def __init__(self, encoding: Encoding, outcome: Outcome, responses: Shards[Response]) -> None:
        self.encoding, self.outcome = encoding, outcome
        self.positions = np.concatenate([np.empty(0, int), *encoding.part_positions])
        self.pieces = responses.map(partial(_piece, encoding)).keep()
        self.is_held = self.pieces.is_held
        self.blocks: Shards[Block] = self.pieces.map(attrgetter("block"))
        if not self.blocks.is_remote:  # so that a pass need not unpack the labels
            self.blocks = self.blocks.keep()
        source = source_of(self.blocks, sums_columns=True)
        self.problem = Problem(source, family_of(outcome), encoding.intercept)

    @property
    def block(self) -> Block:
        """All the rows, if they are in memory."""
        return self.blocks.whole("This analysis")

    def sum[Sums: tuple[Any, ...]](
        self, function: Callable[[Piece, Block], Sums], work: float = np.inf
    ) -> Sums:
        """As the problem's source sums, but with the piece in which each block has its `place`."""
        if not self.is_held:
            return self.pieces.sum(lambda piece: function(piece, piece.block))
        return self.problem.source.sum(partial(function, self.pieces.whole("")), work)

    def cell_counts(
        self, terms: Sequence[Term], weight: Callable[[Response], Floats | None]
    ) -> list[Floats]:
        """For terms that have categories: the rows' weight by combination of levels, and class."""
        encoding, k = self.encoding, len(self.outcome.levels)
        sizes = [math.prod(len(f.levels) for _, f in encoding.categoricals(t)) for t in terms]

        def visit(piece: Piece) -> tuple[Floats, ...]:
            classes, own = piece.response.classes, weight(piece.response)
            cells = (encoding.cells(term, piece.values) * np.int64(k) + classes for term in terms)
            counts = (np.bincount(x, own, n * k) for x, n in zip(cells, sizes, strict=True))
            return tuple(each.reshape(-1, k).astype(np.float64) for each in counts)

        is_narrow = 2 * len(terms) <= len(encoding.part_positions)
        return list(self.pieces.sum(visit, is_narrow)) if terms else []

    def with_empty_cells(self) -> Encoding:
        """The encoding, marking combinations of levels that no row has and so none can predict."""
        encoding = self.encoding
        crossed = [term for term in encoding.terms if len(encoding.categoricals(term)) > 1]
        marked = {
            term: msgspec.structs.replace(
                term, empty=tuple(np.flatnonzero(~counts.any(1)).tolist())
            )
            for term, counts in zip(crossed, self.cell_counts(crossed, lambda _: None), strict=True)
        }
        terms = tuple(marked.get(term, term) for term in encoding.terms)
        return msgspec.structs.replace(encoding, terms=terms)

    def scales(self) -> Floats:
        """Each column's standard deviation; for a level, that of the number it multiplies, or 1."""
        encoding = self.encoding

        def numbers(piece: Piece) -> Block:
            n = piece.response.rows.n
            ones = np.ones(n)
            columns = [ones if x.values is None else x.values for x in encoding.parts(piece.values)]
            return Block(table_design(columns, n), piece.block.outcome, piece.block.weight)

        if encoding.matrix or self.problem.design.is_dense:
            return _spreads(self.problem)
        spreads = _spreads(self.problem.on(source_of(self.pieces.map(numbers), is_lean=True)))
        return spreads.repeat(list(map(len, encoding.part_positions)))

    def in_model_order(self, by_column: Array) -> Array:
        return by_column[np.argsort(self.positions)]

    def estimates(self, solution: Solution, covariance: Floats | None) -> Estimates:
        """With a covariance, a multinomial model is recast against its reference level."""
        lead, width = self.problem.lead, self.problem.shape[1]
        order = np.concatenate([np.arange(lead), lead + np.argsort(self.positions)])
        # The engine's ordinal intercepts are the log-odds of a class *above* each cut.
        signs = np.where((order < lead) & (self.outcome.family == "ordinal"), -1.0, 1.0)
        parameters = (solution.parameters(lead)[order] * signs[:, None]).T
        if covariance is not None:
            predictors = np.arange(width)
            if width > 1:
                predictors = np.delete(predictors, self.outcome.reference)
                parameters = parameters[predictors] - parameters[self.outcome.reference]
            flat, signs = (
                (order * width + predictors[:, None]).ravel(),
                np.resize(signs, parameters.size),
            )
            matrix = covariance[np.ix_(flat, flat)] * signs * signs[:, None]
            covariance = np.nan_to_num(matrix[np.tri(len(flat), dtype=bool)], copy=False)
        return Estimates(
            intercepts=parameters[:, :lead].copy(),
            coefficients=parameters[:, lead:].copy(),
            aliased=tuple(sorted(self.positions[solution.aliased].tolist())),
            covariance=covariance,
        )


def family_of(outcome: Outcome) -> Family:
    if outcome.family == "binary":
        return Binary()
    return (Ordinal if outcome.family == "ordinal" else Multinomial)(len(outcome.levels))


def _spreads(problem: Problem) -> Floats:
    """Weighted standard deviations, with 1 for a constant column."""
    centre = problem.design.centre()

    def visit(block: Block) -> tuple[Floats]:
        return (
            block.design.column_moments(block.weighted(np.ones((1, len(block.outcome)))), centre),
        )

    mean, square = problem.source.sum(visit)[0][:, :, 0].T / problem.totals.sum()
    variance = square - mean**2
    return np.sqrt(np.where(variance > 1e-14 * square, variance, 1.0))
