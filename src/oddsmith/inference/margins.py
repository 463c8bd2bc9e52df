"""Average marginal effects on the probability, by raw column, with delta-method errors."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design
from oddsmith.inference.engine import Piece, design_of
from oddsmith.inference.responses import Response, respond
from oddsmith.inference.sample import Sample
from oddsmith.inference.wald import wald_columns
from oddsmith.model.state import ModelState
from oddsmith.progress import NO_BAR, patient_bar
from oddsmith.solve.solver import working_on
from oddsmith.sources import Block
from oddsmith.tables.derivatives import derivative, factor_derivative
from oddsmith.tables.expressions import MISSING, Columns, Labels, Name, names_in
from oddsmith.tables.rows import take
from oddsmith.tables.terms import Basis, Categorical, Encoding, Matrix, Numeric


class _Effect(NamedTuple):
    """Of a number `column`; or of a design column, or one level of a factor, by its `position`."""

    term: str
    column: str | None = None
    factor: int | None = None
    position: int | None = None


def marginal_effects(
    sample: Sample, columns: Sequence[str] | None = None, level: float = 0.95
) -> pl.DataFrame:
    state = sample.state
    effects = list(_effects(state.encoding, columns))
    n_classes = 1 if state.outcome.family == "binary" else len(state.outcome.levels)
    sums: Floats = np.zeros((0, n_classes, 1 + state.estimates.parameters.size))
    setup, problem, done = sample.setup, sample.setup.problem, 0

    def visit(piece: Piece, block: Block) -> tuple[Floats]:
        nonlocal done
        rows, found = _Rows(state, setup.positions, piece, block), []
        for effect in effects:
            with np.errstate(all="ignore"):
                found.append(rows.effect(effect))
            done += block.design.n_rows
            show(done / problem.design.n_rows / len(effects))
        return (np.array(found),)

    if effects:
        bar = patient_bar("Averaging effects") if setup.is_held else NO_BAR
        with working_on(problem), bar as show:
            sums = setup.sum(visit)[0] / problem.totals.sum()
    sums = sums.transpose(1, 0, 2).reshape(-1, sums.shape[2])
    sums[~np.isfinite(sums).all(axis=1)] = 0.0
    estimate, gradient, error = sums[:, 0], sums[:, 1:], np.full(len(sums), np.nan)
    if state.penalty is None:
        variance = (gradient @ state.estimates.covariance_matrix * gradient).sum(axis=1)
        # Nothing is estimated for a column that is aliased, or that has no derivative.
        estimate, error = (
            np.where(variance > 0, x, np.nan) for x in (estimate, abs(variance) ** 0.5)
        )
    table = [pl.Series("term", [effect.term for effect in effects] * n_classes, dtype=pl.String)]
    if n_classes > 1:
        classes = np.repeat(np.arange(n_classes), len(effects))
        table.insert(0, pl.Series("outcome", state.outcome.levels).gather(classes))
    return pl.DataFrame([*table, *wald_columns(estimate, error, level)])


def _effects(encoding: Encoding, wanted: Sequence[str] | None) -> Iterator[_Effect]:
    """A column that is a category anywhere moves between its levels; any other has a slope."""
    if encoding.factors and isinstance(matrix := encoding.factors[0], Matrix):
        names = matrix.names
        yield from (
            _Effect(n, position=j) for j, n in enumerate(names) if not wanted or n in wanted
        )
        return
    users: dict[str, list[int]] = {column.name: [] for column in encoding.inputs}
    for f, factor in enumerate(encoding.factors):
        assert not isinstance(factor, Matrix)
        for name in names_in(factor.expression):
            users[name].append(f)
    offsets = {name for offset in encoding.offsets for name in names_in(offset.expression)}
    alone, seen = _lone_columns(encoding), set()
    for name in wanted or users:
        factors = {f: encoding.factors[f] for f in users[name]}
        steps = {f: factor for f, factor in factors.items() if isinstance(factor, Categorical)}
        if own := {f: factor for f, factor in steps.items() if factor.expression == Name(name)}:
            steps = own
        elif len(factors) == 1 and users[name][0] in alone and name not in offsets:
            yield _Effect(name, position=alone[users[name][0]])
        elif len(factors) > len(steps):
            yield _Effect(name, column=name)
        for f in [f for f in steps if f not in seen]:
            seen.add(f)
            for code, term in enumerate(steps[f].names):
                if code != steps[f].reference:
                    yield _Effect(term, name if own else None, f, code)


def _lone_columns(encoding: Encoding) -> dict[int, int]:
    """The factors that are a raw column, and a term, and in no other term: their positions."""
    shared = {f for term in encoding.terms if len(term.factors) > 1 for f in term.factors}
    return {
        f: span.start
        for term, span in zip(encoding.terms, encoding.spans, strict=True)
        if (f := term.factors[0]) not in shared
        and isinstance(factor := encoding.factors[f], Numeric)
        and isinstance(factor.expression, Name)
    }


class _Terms:
    """The terms that hold some factors."""

    def __init__(self, state: ModelState, factors: Collection[int]) -> None:
        whole = state.encoding
        kept = [
            t for t, term in enumerate(whole.terms) if not set(term.factors).isdisjoint(factors)
        ]
        self._encoding = msgspec.structs.replace(whole, terms=tuple(whole.terms[t] for t in kept))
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


class _Rows:
    """One block's share of each effect: (classes, the sum and then its gradient)."""

    def __init__(self, state: ModelState, positions: Array, piece: Piece, block: Block) -> None:
        self._state, self._positions, self._piece, self._block = state, positions, piece, block
        self._n = block.design.n_rows
        coefficients = self._state.estimates.coefficients[:, positions]
        self._predictors = block.predictors(coefficients.T).T
        self._respond = partial(respond, self._state, weight=block.weighted(np.ones(self._n)))
        self._switch: tuple[int | None, Any, Floats] = None, None, np.empty(0)

    def effect(self, effect: _Effect) -> Floats:
        if effect.factor is not None:
            return self._level(effect)
        if effect.position is None:
            return self._slope(effect.term)
        # A lone column moves every row alike, so all such columns share the sums over rows.
        coefficients = self._state.estimates.coefficients[:, effect.position]
        result: Floats = np.tensordot(coefficients, self._unit_slopes, 1)
        lead = self._state.estimates.intercepts.shape[1]
        own = slice(1 + lead + effect.position, None, self._state.estimates.parameters.shape[1])
        if self._state.penalty is None:
            result[:, own] += self._unit_slopes[:, :, 0].T
        return result

    @cached_property
    def _unit_slopes(self) -> Floats:
        directions = np.eye(len(self._predictors))[:, :, None]
        responses = (self._respond(self._predictors, direction=each) for each in directions)
        return np.array([self._packed(each, self._gradient(each)) for each in responses])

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
                gradient[..., positions] += _transposed(design, self._now)
        return self._packed(response, gradient)

    def _level(self, effect: _Effect) -> Floats:
        """Every row at the level, less every row at the reference."""
        assert effect.factor is not None
        factor = self._state.encoding.factors[effect.factor]
        assert isinstance(factor, Categorical)
        if self._switch[0] != effect.factor:
            moved = [effect.factor] + [
                f
                for f, other in enumerate(self._state.encoding.factors)
                if not isinstance(other, Matrix) and effect.column in names_in(other.expression)
            ]
            terms = _Terms(self._state, moved)
            rest = self._predictors - terms.at(self._values, self._n)[1]
            at = partial(self._at_level, effect, factor, set(moved), terms, rest)
            self._switch = effect.factor, at, at(factor.reference)
        return np.asarray(self._switch[1](effect.position) - self._switch[2])

    def _at_level(
        self,
        effect: _Effect,
        factor: Categorical,
        moved: set[int],
        terms: _Terms,
        rest: Floats,
        code: int,
    ) -> Floats:
        encoding, values, name = self._state.encoding, list(self._values), effect.column
        if name is not None and (len(moved) > 1 or encoding.offsets):
            columns = {**self._columns, name: _filled(self._columns[name], factor.levels[code])}
            for f in moved:
                values[f] = encoding.factors[f].values(columns)
            if (offset := encoding.offset(columns)) is not None:
                rest = rest + (offset - self._block.offset.T)
        assert effect.factor is not None
        values[effect.factor] = np.full(self._n, code, np.int32)
        design, share = terms.at(values, self._n)
        response = self._respond(rest + share)
        if (gradient := self._gradient(response)) is not None:
            gradient[..., terms.positions] = _transposed(design, response)
        result = self._packed(response, gradient)
        for term in encoding.terms:  # the model says nothing of a combination that it never saw
            if term.empty and np.isin(encoding.cells(term, values), term.empty).any():
                result[:] = np.nan
        return result

    def _gradient(self, response: Response) -> Floats | None:
        """In the coefficients, through the rows as they are. A penalised fit has no use for it."""
        if self._state.penalty is not None:
            return None
        gradient = _transposed(self._block.design, response)
        return gradient[..., self._in_model_order]

    @cached_property
    def _in_model_order(self) -> Array:
        return np.argsort(self._positions)

    def _packed(self, response: Response, gradient: Floats | None) -> Floats:
        total = response.total[:, None]
        if gradient is None:
            return total
        whole = np.concatenate([response.on_intercepts, gradient], axis=2)
        return np.hstack([total, whole.reshape(len(total), -1)])


def _transposed(design: Design, response: Response) -> Floats:
    """(classes, predictors, the design's columns)."""
    slopes = response.on_predictors
    product = design.transposed_product(slopes.reshape(-1, design.n_rows))
    return np.asarray(product.T.reshape(*slopes.shape[:2], design.n_columns))


def _filled(column: Any, level: Any) -> Any:
    """A column like this one, with one level in every row."""
    if isinstance(column, Labels):
        code = MISSING if level is None else column.levels.index(level)
        return column._replace(codes=np.full_like(column.codes, code))
    return np.full_like(column, np.nan if level is None else level)
