"""Learn an `Encoding` from the training rows: levels, knots, imputed values and ranges."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.tables import bases
from oddsmith.tables.algebra import Expansion, contrast_coding
from oddsmith.tables.binding import Binder, Bound, find_level
from oddsmith.tables.expressions import (
    Apply,
    Expression,
    Name,
    Number,
    Text,
    evaluate,
    level_name,
    names_in,
)
from oddsmith.tables.quantiles import quantiles
from oddsmith.tables.rows import Rows
from oddsmith.tables.terms import (
    Basis,
    Categorical,
    Encoding,
    Factor,
    Input,
    Matrix,
    Numeric,
    Term,
    date_name,
)
from oddsmith.tables.wording import count, listing, quoted

MAX_COLUMNS = 2_000_000
MAX_SPLINE_DF = 100
MAX_DEGREE = 10


class Pooling(NamedTuple):
    """Levels with under `least` observations become one. `observations` gives each row's."""

    least: int
    observations: Callable[[Rows], Floats | None]


def learn_encoding(
    expansion: Expansion, binder: Binder, reference: Mapping[str, Any], pooling: Pooling | None
) -> tuple[Encoding, list[str]]:
    """The encoding of a formula's terms, and notes on it. `reference` is keyed by factor label."""
    learner = _Learner(binder, reference, pooling)
    used = sorted({variable for term in expansion.terms for variable in term})
    position = {variable: i for i, variable in enumerate(used)}
    factors = [learner.factor(expansion.variables[variable]) for variable in used]
    products = [tuple(position[variable] for variable in term) for term in expansion.terms]

    if gaps := [f.label for f in factors if isinstance(f, Categorical) and None in f.codes]:
        learner.notes.append(f"Missing values are a level of {quoted(gaps, most=len(gaps))}.")
    indicators = learner.missing_indicators()
    n_main_effects = sum(len(product) == 1 for product in products)
    products[n_main_effects:n_main_effects] = [(len(factors) + i,) for i in range(len(indicators))]
    factors += indicators

    categorical = {f for f, factor in enumerate(factors) if isinstance(factor, Categorical)}
    coding = contrast_coding(products, categorical, expansion.intercept)
    offsets = [learner.offset(node) for node in expansion.offsets]
    encoding = Encoding(
        inputs=learner.inputs([*factors, *offsets]),
        factors=tuple(factors),
        terms=tuple(map(Term, products, coding, strict=True)),
        offsets=tuple(offsets),
        intercept=expansion.intercept,
    )
    _check_size(encoding)
    return encoding, learner.notes


def _check_size(encoding: Encoding) -> None:
    full = msgspec.structs.replace(encoding, every_level=True)
    if full.n_columns > MAX_COLUMNS:
        widest = max(full.terms, key=lambda term: math.prod(full.shape(term)))
        raise OddsmithError(
            f"The formula gives {full.n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            f"Its widest term is {full.label(widest)}: drop it, or group its levels."
        )


@dataclass
class _Learner:
    binder: Binder
    reference: Mapping[str, Any]
    pooling: Pooling | None
    notes: list[str] = field(default_factory=list)

    def factor(self, node: Expression) -> Factor:
        label = self.binder.label(node)
        match node:
            case Name() if self.binder.types[node.name].kind == "boolean":
                return self.categorical(label, self.bind_unfilled(node))
            case Apply("C", (inner,)):
                return self.categorical(label, self.bind_unfilled(inner))
            case Apply("C", _):
                raise OddsmithError(
                    f"{label} takes one argument. Name the reference level in `reference` "
                    "(--reference COLUMN=LEVEL)."
                )
            case Apply("spline" | "poly", _):
                return self.basis(node, label)
        bound = self.binder.bind(node)
        if bound.kind in ("text", "boolean"):
            return self.categorical(label, bound)
        self.binder.check_finite(bound.expression, label)
        return Numeric(label, bound.expression)

    def bind_unfilled(self, node: Expression) -> Bound:
        """A category's missing values are a level, so they take no median."""
        if isinstance(node, Name):
            return Bound(node, self.binder.types[node.name].kind)
        return self.binder.bind(node)

    def categorical(self, label: str, bound: Bound) -> Categorical:
        expression = bound.expression
        self.binder.check_finite(expression, label)
        weight = None if self.pooling is None else self.pooling.observations
        counts = self.binder.rows.levels(expression, weight, MAX_COLUMNS)
        if not counts.is_complete:
            raise OddsmithError(
                f"{label} has over {MAX_COLUMNS:,} levels, the limit. Drop it, or group them."
            )
        levels, has_missing = list(sizes := counts.sizes), bool(counts.missing)
        pooled: list[Any] = []
        if bound.kind == "boolean":
            levels = [bool(level) for level in levels]
        elif self.pooling is not None:
            least = self.pooling.least - 1e-6  # sums of weights carry rounding error
            pooled = [level for level in levels if sizes[level] < least]
            levels = [level for level in levels if sizes[level] >= least]
        factor = Categorical(
            label,
            expression,
            levels=(*levels, *pooled[:1], *[None] * has_missing),
            reference=0,
            imputed=isinstance(expression, Name) and expression.name in self.binder.imputable,
            dates=bound.kind == "time",
            pooled=tuple(pooled),
        )
        rare = list(map(factor.spelling, pooled))
        if self.pooling is not None and rare:
            self.notes.append(
                f"Pooled into {factor.names[factor.unseen_code]}, which also takes unseen levels: "
                f"{count(len(rare), 'level')} with under {self.pooling.least:,} observations "
                f"({quoted(rare)})."
            )
        if len(factor.levels) == 1:
            only = factor.level_name(factor.levels[0])
            self.notes.append(f"{label!r} is {only!r} in every row used, so it has no effect.")
        if label not in self.reference:
            return factor
        names = [factor.level_name(level) for level in factor.levels]
        chosen = find_level(self.reference[label], names + rare, f"Among the rows used, {label!r}")
        if chosen >= len(names):
            raise OddsmithError(
                f"The reference level {rare[chosen - len(names)]!r} of {label!r} is so rare that "
                f"it is pooled into {names[factor.unseen_code]!r}. Choose another, or lower "
                "`min_level_count`."
            )
        return msgspec.structs.replace(factor, reference=chosen)

    def basis(self, node: Apply, label: str) -> Basis:
        size, raw = _basis_arguments(node, label)
        expression = self.binder.number(node.args[0])
        self.binder.check_finite(expression, label)
        if (n_values := self.binder.rows.count_values(expression, size + 1)) <= size:
            raise OddsmithError(
                f"{label} needs {size + 1} distinct values, but has {n_values}. "
                "Ask for fewer degrees of freedom, or make it a category with C()."
            )
        if node.op == "spline":
            pieces = bases.natural_spline(self.knots(expression, size, label))
        elif raw:
            pieces = bases.raw_polynomial(size)
        else:
            pieces = bases.orthogonal_polynomial(self.binder.rows, expression, size)
        return Basis(label, expression, pieces)

    def knots(self, expression: Expression, df: int, label: str) -> Floats:
        probabilities = np.linspace(0, 1, df + 1)
        (knots,) = self.binder.rows.quantiles([expression], probabilities)
        if (np.diff(knots) > 0).all():
            return np.asarray(knots)
        self.notes.append(
            f"{label} has so many ties that its knots are spread over the distinct values."
        )
        distinct = self.binder.rows.distinct(lambda rows: evaluate(expression, rows.columns))
        return np.asarray(quantiles(distinct.keep(), [lambda x: (x, None)], probabilities)[0])

    def offset(self, node: Apply) -> Numeric:
        label = self.binder.label(node)
        if len(node.args) != 1:
            raise OddsmithError(f"{label} takes one argument.")
        # An offset has no coefficient that could make up for an invented value.
        expression = replace(self.binder, imputable=frozenset()).number(node.args[0])
        self.binder.check_finite(expression, label)
        return Numeric(label, expression)

    def missing_indicators(self) -> list[Numeric]:
        indicators, said = [], []
        for name, median in self.binder.filled.items():
            if n_missing := self.binder.rows.census.missing[name]:
                indicators.append(Numeric(f"{name}[missing]", Apply("missing", (Name(name),))))
                show = date_name if self.binder.types[name].kind == "time" else level_name
                value = "no match" if median is None else show(float(f"{median:.10g}"))
                said.append(f"{value} for {name!r} in {count(n_missing, 'row')}")
        if said:
            self.notes.append(f"Imputed, each with an indicator: {listing(said, most=len(said))}.")
        return indicators

    def inputs(self, factors: Iterable[Factor]) -> tuple[Input, ...]:
        """Each column once, with its range unless it only ever names a level."""
        measured: dict[str, bool] = {}
        for factor in factors:
            assert not isinstance(factor, Matrix)
            is_level = isinstance(factor, Categorical) and isinstance(factor.expression, Name)
            for name in names_in(factor.expression):
                is_quantity = not is_level and self.binder.types[name].kind in ("number", "time")
                measured[name] = measured.get(name, False) or is_quantity
        types, ranges = self.binder.types, self.binder.rows.census.ranges
        if dates := [name for name in measured if measured[name] and types[name].kind == "time"]:
            self.notes.append(f"Dates enter as days since 1970: {quoted(dates)}.")
        return tuple(
            Input(name, types[name], ranges[name] if measured[name] else None) for name in measured
        )


def _basis_arguments(node: Apply, label: str) -> tuple[int, bool]:
    """The df or degree, and whether a polynomial is raw."""
    keyword, most = ("df", MAX_SPLINE_DF) if node.op == "spline" else ("degree", MAX_DEGREE)
    given: dict[str, Expression] = {}
    for argument in node.args[1:]:
        match argument:
            case Apply("=", (Text(name), value)):
                given[name] = value
            case _:
                given[keyword] = argument
    well_formed = len(given) == len(node.args) - 1
    raw = node.op == "poly" and given.pop("raw", Number(0)) != Number(0)
    match given.pop(keyword, None):
        case Number(size) if well_formed and not given and 1 <= size <= most and size % 1 == 0:
            return int(size), raw
    raise OddsmithError(
        f"{label} takes a column and its {keyword}, a whole number from 1 to {most}, "
        f"as in {node.op}(age, 3)."
    )
