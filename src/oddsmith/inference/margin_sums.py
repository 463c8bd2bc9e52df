"""Some rows' share of each marginal effect, and of its gradient in the parameters."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design
from oddsmith.inference.engine import Piece, design_of
from oddsmith.inference.responses import Response, respond
from oddsmith.model.state import ModelState
from oddsmith.sources import Block
from oddsmith.tables.derivatives import derivative, factor_derivative
from oddsmith.tables.expressions import MISSING, Columns, Labels, names_in
from oddsmith.tables.rows import take
from oddsmith.tables.terms import Basis, Categorical, Matrix, Numeric


class Effect(NamedTuple):
    """Of a number `column`; or of a design column, or one level of a factor, by its `position`."""

    term: str
    column: str | None = None
    factor: int | None = None
    position: int | None = None


class _Terms:
    """The terms that hold some factors."""

    def __init__(self, state: ModelState, factors: Collection[int]) -> None:
        whole = state.encoding
        kept = [
            t for t, term in enumerate(whole.terms) if not set(term.factors).isdisjoint(factors)
        ]
        self._encoding = msgspec.structs.replace(whole, terms=tuple(whole.terms[t] for t in kept))
        self.are_alone = [len(term.factors) for term in self._encoding.terms] == [1]
        none = np.empty(0, int)
        places = np.concatenate(
            [none, *(np.arange(whole.spans[t].start, whole.spans[t].stop) for t in kept)]
        )
        self.positions = places[np.concatenate([none, *self._encoding.part_positions])]
        self._coefficients = state.estimates.coefficients[:, self.positions].T

    def at(self, values: Sequence[Any], n: int) -> tuple[Design, Floats]:
        """Their design, and its share of the predictors."""
        design = design_of(self._encoding, values, n)
        return design, design.product(self._coefficients).T


class MarginSums:
    """A share is an array of (classes, the sum and then its gradient)."""

    def __init__(
        self, state: ModelState, positions: Array, piece: Piece, block: Block, n_lone: int
    ) -> None:
        self._state, self._positions, self._piece, self._block = state, positions, piece, block
        self._n, self._n_lone = block.design.n_rows, n_lone
        coefficients = self._state.estimates.coefficients[:, positions]
        self._predictors = block.predictors(coefficients.T).T
        self._respond = partial(respond, self._state, weight=block.weighted(np.ones(self._n)))

    def of(self, effects: Sequence[Effect]) -> Iterator[Floats]:
        """Each effect's share, in turn."""
        for factor, group in groupby(effects, attrgetter("factor")):
            if factor is not None:
                yield from self._levels(factor, list(group))
                continue
            for effect in group:
                yield self._slope(effect.term) if effect.position is None else self._lone(effect)

    def _lone(self, effect: Effect) -> Floats:
        """Such a column moves every row alike, so many of them can share the sums over rows."""
        coefficients = self._state.estimates.coefficients[:, effect.position]
        if self._n_lone > len(coefficients):
            result: Floats = self._unit_slopes @ coefficients
        else:
            result = self._share(self._respond(self._predictors, direction=coefficients[:, None]))
        if self._state.penalty is None:
            result[:, self._places(effect.position)] += self._now.on_shifts
        return result

    def _places(self, position: Any) -> slice:
        """Where a design column's coefficients stand in a share."""
        estimates = self._state.estimates
        first = 1 + estimates.intercepts.shape[1] + position
        return slice(first, None, estimates.parameters.shape[1])

    @cached_property
    def _unit_slopes(self) -> Floats:
        directions = np.eye(len(self._predictors))[:, :, None]
        responses = (self._respond(self._predictors, direction=each) for each in directions)
        return np.stack(list(map(self._share, responses)), axis=2)

    @cached_property
    def _now(self) -> Response:
        return self._respond(self._predictors)

    @cached_property
    def _columns(self) -> Columns:
        columns = self._piece.response.rows.columns
        return {name: take(values, self._block.place) for name, values in columns.items()}

    @cached_property
    def _values(self) -> list[Any]:
        place = self._block.place
        return [
            [part[place] for part in value] if isinstance(value, list) else value[place]
            for value in self._piece.values
        ]

    def _slope(self, name: str) -> Floats:
        """By the product rule: each factor of the column in turn gives way to its derivative."""
        encoding, direction, changes = self._state.encoding, np.zeros_like(self._predictors), []
        for offset in encoding.offsets:
            direction += derivative(offset.expression, name, self._columns)
        for f, factor in enumerate(encoding.factors):
            if isinstance(factor, Numeric | Basis) and name in names_in(factor.expression):
                values, terms = list(self._values), _Terms(self._state, [f])
                values[f] = factor_derivative(factor, name, self._columns, self._n)
                design, share = terms.at(values, self._n)
                direction += share
                changes.append((design, terms.positions))
        response = self._respond(self._predictors, direction=direction)
        if (gradient := self._gradient(response)) is not None:
            for design, positions in changes:
                gradient[..., positions] += self._now.on_columns(design)
        return self._packed(response, gradient)

    def _levels(self, f: int, effects: list[Effect]) -> Iterator[Floats]:
        """Every row at a level, less every row at the reference."""
        encoding, name = self._state.encoding, effects[0].column
        factor = encoding.factors[f]
        assert isinstance(factor, Categorical)
        moved = {f} | {
            g
            for g, other in enumerate(encoding.factors)
            if not isinstance(other, Matrix) and name in names_in(other.expression)
        }
        terms = _Terms(self._state, moved)
        rest = self._predictors - terms.at(self._values, self._n)[1]
        if terms.are_alone and not any(name in names_in(x.expression) for x in encoding.offsets):
            at = self._by_shifts(factor, terms.positions, rest)
        else:
            at = partial(self._at_level, f, name, moved, terms, rest)
        reference = at(factor.reference)
        return (at(effect.position) - reference for effect in effects)

    def _by_shifts(
        self, factor: Categorical, positions: Array, rest: Floats
    ) -> Callable[[Any], Floats]:
        """For a category that is in no interaction, a level only shifts the predictors."""
        shifts, places = self._state.estimates.coefficients[:, positions].T, positions.tolist()
        if len(places) < len(factor.levels):
            shifts = np.insert(shifts, factor.reference, 0.0, axis=0)
            places.insert(factor.reference, None)
        width = shifts.shape[1]

        def shifted(shift: Floats) -> Floats:
            response = self._respond(rest + shift[:, None])
            if (gradient := self._gradient(response)) is not None:
                gradient[..., positions] = 0.0
            return np.hstack([self._packed(response, gradient), response.on_shifts])

        found = _at_each(shifted, shifts)

        def at(code: int) -> Floats:
            both = found(code)
            result = both[:, :-width]
            if places[code] is not None and self._state.penalty is None:
                result[:, self._places(places[code])] = both[:, -width:]
            return result

        return at

    def _at_level(
        self, f: int, name: str | None, moved: set[int], terms: _Terms, rest: Floats, code: Any
    ) -> Floats:
        encoding, values = self._state.encoding, list(self._values)
        factor = encoding.factors[f]
        assert isinstance(factor, Categorical)
        if name is not None and (len(moved) > 1 or encoding.offsets):
            columns = {**self._columns, name: _filled(self._columns[name], factor.levels[code])}
            for g in moved:
                values[g] = encoding.factors[g].values(columns)
            if (offset := encoding.offset(columns)) is not None:
                rest = rest + (offset - self._block.offset.T)
        values[f] = np.full(self._n, code, np.int32)
        design, share = terms.at(values, self._n)
        response = self._respond(rest + share)
        if (gradient := self._gradient(response)) is not None:
            gradient[..., terms.positions] = response.on_columns(design)
        result = self._packed(response, gradient)
        for term in encoding.terms:  # the model says nothing of a combination that it never saw
            if term.empty and np.isin(encoding.cells(term, values), term.empty).any():
                result[:] = np.nan
        return result

    def _gradient(self, response: Response) -> Floats | None:
        """In the coefficients, through the rows as they are. A penalised fit has no use for it."""
        if self._state.penalty is not None:
            return None
        return response.on_columns(self._block.design)[..., self._in_model_order]

    @cached_property
    def _in_model_order(self) -> Array:
        return np.argsort(self._positions)

    def _share(self, response: Response) -> Floats:
        return self._packed(response, self._gradient(response))

    def _packed(self, response: Response, gradient: Floats | None) -> Floats:
        total = response.total[:, None]
        if gradient is None:
            return total
        whole = np.concatenate([response.on_intercepts, gradient], axis=2)
        return np.hstack([total, whole.reshape(len(total), -1)])


def _at_each(function: Callable[[Floats], Floats], shifts: Floats) -> Callable[[int], Floats]:
    """`function` of a numbered row of `shifts`. Many shifts of one predictor share a few calls.

    A sum of sigmoids has no pole within pi of the real line. That fixes how many Chebyshev points
    interpolate it to the last digit (Trefethen 2013, theorem 8.2).
    """
    middle, reach = (shifts.max() + shifts.min()) / 2, max(np.ptp(shifts) / 2, 1e-3)
    count = 4 + math.ceil(40 / math.asinh(math.pi / reach))
    if shifts.shape[1] > 1 or len(shifts) <= count:
        return lambda row: function(shifts[row])
    nodes = chebpts1(count)
    values = np.stack([function(x) for x in middle + reach * nodes[:, None]], axis=2)
    bases = (chebvander(x, count - 1).T for x in (nodes, (shifts[:, 0] - middle) / reach))
    weights = np.linalg.solve(*bases).T
    return lambda row: np.asarray(values @ weights[row])


def _filled(column: Any, level: Any) -> Any:
    """A column like this one, with one level in every row."""
    if isinstance(column, Labels):
        code = MISSING if level is None else column.levels.index(level)
        return column._replace(codes=np.full_like(column.codes, code))
    return np.full_like(column, np.nan if level is None else level)
