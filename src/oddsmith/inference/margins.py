"""Average marginal effects on the probability, by raw column, with delta-method errors."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.inference.engine import Piece, in_parts
from oddsmith.inference.margin_sums import Effect, MarginSums
from oddsmith.inference.sample import Sample
from oddsmith.inference.wald import as_columns, outcome_column, wald_numbers
from oddsmith.progress import NO_BAR, patient_bar
from oddsmith.solve.solver import working_on
from oddsmith.sources import Block
from oddsmith.tables.expressions import Name, names_in
from oddsmith.tables.terms import Categorical, Encoding, Matrix, Numeric


def marginal_effects(
    sample: Sample, columns: Sequence[str] | None = None, level: float = 0.95
) -> pl.DataFrame:
    state = sample.state
    effects = list(_effects(state.encoding, columns))
    n_classes = 1 if state.outcome.family == "binary" else len(state.outcome.levels)
    sums = _averages(sample, effects, n_classes) if effects else np.zeros((0, n_classes, 1))
    sums = sums.transpose(1, 0, 2).reshape(-1, sums.shape[2])
    sums[~np.isfinite(sums).all(axis=1)] = 0.0
    estimate, gradient, error = sums[:, 0], sums[:, 1:], np.full(len(sums), np.nan)
    if state.penalty is None and effects:
        variance = (gradient @ state.estimates.covariance_matrix * gradient).sum(axis=1)
        # Nothing is estimated for a column that is aliased, or that has no derivative.
        estimate, error = (
            np.where(variance > 0, x, np.nan) for x in (estimate, abs(variance) ** 0.5)
        )
    table = [pl.Series("term", [effect.term for effect in effects] * n_classes, dtype=pl.String)]
    if n_classes > 1:
        table.insert(0, outcome_column(state, range(n_classes), len(effects)))
    return pl.DataFrame([*table, *as_columns(wald_numbers(estimate, error, level))])


def _averages(sample: Sample, effects: list[Effect], n_classes: int) -> Floats:
    """(effects, classes, the average and then any gradient)."""
    state, setup, problem, done = sample.state, sample.setup, sample.setup.problem, 0
    n_lone = sum(effect.factor is None and effect.position is not None for effect in effects)
    width = 1 + state.estimates.parameters.size * (state.penalty is None)

    def visit(piece: Piece, block: Block) -> tuple[Floats]:
        nonlocal done
        total = np.zeros((len(effects), n_classes, width))
        for part in in_parts(block, n_classes):
            with np.errstate(all="ignore"):
                shares = MarginSums(state, setup.positions, piece, part, n_lone).of(effects)
                for own, share in zip(total, shares, strict=True):
                    own += share
                    done += part.design.n_rows
                    show(done / problem.design.n_rows / len(effects))
        return (total,)

    bar = patient_bar("Averaging effects") if setup.is_held else NO_BAR
    with working_on(problem), bar as show:
        # Each block costs Python's time for every effect, and brings back all their gradients.
        work = problem.pass_cost / (width + 100)
        return np.asarray(setup.sum(visit, work)[0] / problem.totals.sum())


def _effects(encoding: Encoding, wanted: Sequence[str] | None) -> Iterator[Effect]:
    """A column that is a category anywhere moves between its levels; any other has a slope."""
    if matrix := encoding.matrix:
        names = matrix.names
        yield from (Effect(n, position=j) for j, n in enumerate(names) if not wanted or n in wanted)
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
            yield Effect(name, position=alone[users[name][0]])
        elif len(factors) > len(steps):
            yield Effect(name, column=name)
        for f in [f for f in steps if f not in seen]:
            seen.add(f)
            for code, term in enumerate(steps[f].names):
                if code != steps[f].reference:
                    yield Effect(term, name if own else None, f, code)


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
