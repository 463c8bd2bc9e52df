"""The odds ratio between two settings of the raw columns, through every term that they touch."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.inference.wald import as_columns, outcome_column, rivals, wald_numbers
from oddsmith.model.intervals import dense_design
from oddsmith.model.state import ModelState, Profile
from oddsmith.tables.binding import find_level
from oddsmith.tables.expressions import MISSING, Labels, level_name, names_in
from oddsmith.tables.files import TableReader, open_table
from oddsmith.tables.rows import values_of
from oddsmith.tables.terms import Categorical, Encoding, Matrix, Term
from oddsmith.tables.wording import quoted, suggestion

Setting = dict[str, Any]
Profiler = Callable[[Floats, Floats], Profile]  # given combinations of parameters, and shifts

MOST_CONTRASTS = 10_000


def contrast_table(
    state: ModelState,
    settings: tuple[Mapping[str, Any], Mapping[str, Any], Mapping[str, Any]],
    level: float,
    profiler: Profiler | None = None,
) -> pl.DataFrame:
    """`settings` are the one of interest, the one to compare it with, and what both share."""
    encoding = state.encoding
    first, second, shared = (_resolved(encoding, setting) for setting in settings)
    second = _completed(encoding, first, second, shared)
    touched = [t for t, term in enumerate(encoding.terms) if first.keys() & _reads(encoding, term)]
    shared |= _modifiers(encoding, touched, {*first, *shared})
    cases = _grid(first, second, shared)

    both = _encode(state, touched, [case[side] | case[2] for side in (0, 1) for case in cases])
    (design, base), (offset, base_offset) = (np.split(each, 2) for each in both)
    estimate, combinations = _by_class(state, design - base)
    shifts = np.resize(offset - base_offset, len(estimate))
    estimate, error, profile = estimate + shifts, np.full(len(estimate), np.nan), None
    if state.penalty is None:
        variance = combinations @ state.estimates.covariance_matrix * combinations
        error = np.sqrt(np.maximum(variance.sum(axis=1), 0.0))
        estimate[(error == 0) & combinations.any(axis=1)] = np.nan  # only aliased columns differ
        error[np.isnan(estimate)] = np.nan
        profile = profiler(combinations, shifts) if profiler else None

    n_classes = len(estimate) // max(len(cases), 1)
    found = wald_numbers(estimate, error, level, profile)
    with np.errstate(over="ignore"):
        ratios = {"odds_ratio": np.exp(estimate)} | {
            k: np.exp(found[k]) for k in ("conf_low", "conf_high")
        }
    columns = [
        pl.Series("contrast", [_versus(*case[:2]) for case in cases] * n_classes, pl.String),
        pl.Series("at", [_said(case[2]) or None for case in cases] * n_classes, pl.String),
        *as_columns(ratios | {k: found[k] for k in ("p_value", "estimate", "std_error")}),
    ]
    if state.outcome.family == "multinomial":
        columns.insert(0, outcome_column(state, rivals(state), len(cases)))
    return pl.DataFrame(columns)


def _resolved(encoding: Encoding, setting: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The columns as the model spells them, each with a list of values."""
    if not isinstance(setting, Mapping):
        raise OddsmithError('Settings are dicts, as in contrast({"age": 60}, {"age": 40}).')
    resolved = {}
    for given, value in setting.items():
        is_many = isinstance(value, Iterable) and not isinstance(value, str)
        name = find_input(encoding, given)
        resolved[name] = list(value) if is_many else [value]
        if not resolved[name]:
            raise OddsmithError(f"There is no value for {name!r}.")
    return resolved


def find_input(encoding: Encoding, given: str) -> str:
    names = [column.name for column in encoding.inputs]
    if encoding.matrix:
        raise OddsmithError("A LIBSVM file's columns have no names. Use odds_ratios().")
    close = [name for name in names if name.casefold() == str(given).casefold()]
    if given not in names and len(close) != 1:
        raise OddsmithError(f"The model has no column {given!r}. {suggestion(str(given), names)}")
    return given if given in names else close[0]


def _as_given(factor: Categorical, level: Any) -> Any:
    is_named = level is not None and (factor.dates or factor.is_pooled(level))
    return factor.level_name(level) if is_named else level


def _completed(encoding: Encoding, first: Setting, second: Setting, shared: Setting) -> Setting:
    """A category that only the first setting names is compared with its reference level."""
    categories = encoding.categories
    for name in first.keys() & categories.keys() - second.keys():
        factor = categories[name]
        second = second | {name: [_as_given(factor, factor.levels[factor.reference])]}
    if not first or first.keys() != second.keys():
        odd = sorted(first.keys() ^ second.keys())
        raise OddsmithError(
            'The two settings must name the same columns, as in contrast({"age": 60}, {"age": 40}).'
            + f" Only one names {quoted(odd)}. What both share goes in `at`." * bool(odd)
        )
    if both := sorted(first.keys() & shared.keys()):
        raise OddsmithError(f"{quoted(both)} cannot both change and be held by `at`.")
    return {name: second[name] for name in first}


def _reads(encoding: Encoding, term: Term) -> list[str]:
    factors = [encoding.factors[f] for f in term.factors]
    return [n for f in factors if not isinstance(f, Matrix) for n in names_in(f.expression)]


def _modifiers(encoding: Encoding, touched: list[int], given: set[str]) -> Setting:
    """Every level of each other column that the ratio depends on."""
    names = [name for t in touched for name in _reads(encoding, encoding.terms[t])]
    for offset in encoding.offsets:
        names += (own := names_in(offset.expression)) * (not given.isdisjoint(own))
    categories, open_ = encoding.categories, [n for n in dict.fromkeys(names) if n not in given]
    if numbers := [name for name in open_ if name not in categories]:
        ranges = {column.name: column.range for column in encoding.inputs}
        example = f"[{span[0]:.6g}, {span[1]:.6g}]" if (span := ranges[numbers[0]]) else "..."
        raise OddsmithError(
            f"This odds ratio depends on {quoted(numbers)}. Say where to take it, as in "
            f"at={{{numbers[0]!r}: {example}}}."
        )
    return {n: [_as_given(categories[n], level) for level in categories[n].levels] for n in open_}


def _grid(*settings: Setting) -> list[tuple[Setting, ...]]:
    """Every combination of the listed values, those that are shared varying slowest."""
    if np.prod([float(len(v)) for s in settings for v in s.values()]) > MOST_CONTRASTS:
        raise OddsmithError(
            f"That makes over {MOST_CONTRASTS:,} contrasts. List fewer values, or choose some "
            "levels in `at`."
        )
    spread = [
        [dict(zip(setting, values, strict=True)) for values in itertools.product(*setting.values())]
        for setting in reversed(settings)
    ]
    return [case[::-1] for case in itertools.product(*spread)]


def _read(encoding: Encoding, name: str, given: list[Any]) -> Any:
    """A column's values, read as `predict` would read them."""
    kind = next(column.type for column in encoding.inputs if column.name == name)
    if factor := encoding.categories.get(name):
        known = [*map(factor.level_name, factor.levels), *map(factor.spelling, factor.pooled)]
        values = [*factor.levels, *factor.pooled]
        if not factor.dates:
            given = [None if x is None else values[find_level(x, known, repr(name))] for x in given]
        elif factor.pooled:
            pool, member = known[factor.unseen_code], factor.spelling(factor.pooled[0])
            given = [member if x == pool else x for x in given]
    levels = {name: list(encoding.known_labels[name])} if kind.kind == "text" else {}
    reader = open_table([{name: x} for x in given])
    assert isinstance(reader, TableReader)
    (batch,) = reader.batches({name: kind}, levels, [])
    if len(problems := batch.problems.drop_nulls()):
        raise OddsmithError(f"A setting cannot be read: {problems[0]}.")
    return values_of(batch.frame[name])


def _encode(state: ModelState, touched: list[int], cases: list[Setting]) -> tuple[Floats, Floats]:
    """The touched terms' columns, with zeros for the others, and the offsets that are set."""
    encoding, n = state.encoding, len(cases)
    columns: dict[str, Any] = {
        c.name: Labels(np.full(n, MISSING), []) if c.type.kind == "text" else np.full(n, np.nan)
        for c in encoding.inputs
    }
    columns |= {name: _read(encoding, name, [case[name] for case in cases]) for name in cases[0]}
    values = encoding.factor_values(columns)
    whole = np.hstack([design for _, design in dense_design(encoding, values, n)]).T
    design, offset = np.zeros_like(whole), np.zeros(n)
    for t in touched:
        term, span = encoding.terms[t], encoding.spans[t]
        design[:, span] = whole[:, span]
        undefined = ~np.isfinite(whole[:, span]).all(axis=1)
        if encoding.categoricals(term):
            undefined |= np.isin(encoding.cells(term, values), [-1, *term.empty])
        if undefined.any():
            raise OddsmithError(
                f"The model has no value for {encoding.label(term)} where "
                f"{_said(cases[undefined.argmax()])}: it is undefined there, or no training row "
                "had those levels. Choose other settings."
            )
    for each in encoding.offsets:
        if cases[0].keys() >= set(names_in(each.expression)):
            offset += each.values(columns)[0]
    return design, offset


def _by_class(state: ModelState, difference: Floats) -> tuple[Floats, Floats]:
    """Each class's log odds ratios against the reference class, and their rows of coefficients."""
    estimates = state.estimates
    log_ratios = estimates.coefficients @ difference.T
    if state.penalty is not None:
        if len(log_ratios) > 1:
            reference = state.outcome.reference
            log_ratios = np.delete(log_ratios - log_ratios[reference], reference, axis=0)
        return log_ratios.ravel(), np.empty(0)
    padded = np.pad(difference, [(0, 0), (estimates.intercepts.shape[1], 0)])
    return log_ratios.ravel(), np.asarray(np.kron(np.eye(len(log_ratios)), padded), np.float64)


def _shown(value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return "missing" if value is None else level_name(value)


def _said(setting: Setting) -> str:
    return ", ".join(f"{name} = {_shown(value)}" for name, value in setting.items())


def _versus(first: Setting, second: Setting) -> str:
    return ", ".join(f"{name} {_shown(first[name])} vs {_shown(second[name])}" for name in first)
