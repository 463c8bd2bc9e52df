"""From a model's term tree to a `Plan`.

Contrasts, merged spellings, pooled and unseen levels and spline bases are all settled here, and
become tables of numbers. A spline turns into its piece, which is a key, times powers of x.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.export.plan import VOID, Block, Column, Features, Key, Lookup, Node, Op, Plan, is_test
from oddsmith.model.aliases import Aliases
from oddsmith.model.state import ModelState
from oddsmith.tables.expressions import (
    Apply,
    Expression,
    Name,
    Number,
    Text,
    evaluate,
    names_in,
    walk,
)
from oddsmith.tables.terms import (
    FEATURES,
    UNSEEN,
    Basis,
    Categorical,
    Encoding,
    Factor,
    Matrix,
    Term,
)

MAX_NUMBERS = 50_000_000  # in one term's tables
_WHOLE = re.compile(r"-?\d+")
_NO_YES = np.array([0.0, 1.0])


class _Lowered(NamedTuple):
    """A factor. A basis has `weights`, which map its columns to each piece's `values`."""

    key: Key | None
    values: list[Node]
    weights: Floats | None = None


def lower(state: ModelState) -> Plan:
    encoding, outcome = state.encoding, state.outcome
    parameters = state.by_level(state.estimates.parameters)
    constants, coefficients = np.hsplit(parameters, [state.estimates.intercepts.shape[1]])

    lowering = _Lowering(state)
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        lowering.add_term(term, coefficients[:, span].T)
    for offset in encoding.offsets:
        lowering.add((), lowering.node(offset.expression, offset.label), np.ones(1))

    ordinal = outcome.family == "ordinal"
    intercepts = np.zeros(1) if ordinal else constants.sum(axis=1)
    return Plan(
        levels=outcome.names if outcome.pooled else outcome.levels,
        names=outcome.names,
        intercepts=intercepts + lowering.blocks.get((), {}).pop(1.0, 0.0),
        columns=list(lowering.columns.values()),
        blocks=list(itertools.starmap(Block, lowering.blocks.items())),
        features=lowering.features,
        cuts=cut_pairs(constants[0]) if ordinal else None,
        threshold=state.threshold,
        labels=lowering.labels,
    )


def cut_pairs(cuts: Floats) -> Floats:
    """The cut points below and above each level."""
    return np.column_stack([[-np.inf, *cuts], [*cuts, np.inf]])


class _Lowering:
    def __init__(self, state: ModelState) -> None:
        self.encoding = state.encoding
        self.unseen_adds_nothing = state.penalty is not None
        self.types = {column.name: column.type for column in self.encoding.inputs}
        self.aliases, imputed = Aliases(self.encoding), set(_imputed(self.encoding))
        self.columns = {name: self._column(name, name in imputed) for name in self.types}
        self.blocks: dict[tuple[Key, ...], dict[Node, Floats]] = {}
        self.features: list[Features] = []
        self.labels: dict[Node, str] = {}
        self._nodes: dict[Expression, Node] = {}
        self._factors = [self._factor(factor) for factor in self.encoding.factors]

    def _column(self, name: str, imputed: bool) -> Column:
        read, known = self.types[name], self.encoding.known_labels.get(name, {})
        has_codes = any(map(_WHOLE.fullmatch, [*known, *self._spellings(name)]))
        column = Column(name, read.kind, read.missing_values, imputed, has_codes)
        if (factor := self.encoding.categories.get(name)) is None:
            return column
        if imputed or factor.pooled or self.unseen_adds_nothing:
            blanks = (alias for alias, label in self.aliases.of(name).items() if label is None)
            column = replace(column, blanks=tuple(blanks))
        return replace(column, labels=frozenset([*known, *read.spellings]))

    def _spellings(self, name: str) -> dict[str, str]:
        aliases = self.aliases.of(name).items()
        return {alias: x for alias, x in aliases if x is not None} | self.types[name].spellings

    def add(self, keys: tuple[Key, ...], value: Node, table: Floats) -> None:
        tables = self.blocks.setdefault(keys, {})
        tables[value] = tables[value] + table if value in tables else table

    def add_term(self, term: Term, coefficients: Floats) -> None:
        """`coefficients` has a row for each of the term's columns."""
        if isinstance(first := self.encoding.factors[term.factors[0]], Matrix):
            self.features.append(Features(FEATURES, lambda: first.names, coefficients))
            return
        factors = [self._factors[f] for f in term.factors]
        keys = tuple(factor.key for factor in factors if factor.key)
        table = self._table(term, coefficients)
        products = itertools.product(*(factor.values for factor in factors))
        for values, each in zip(products, table, strict=True):
            # A term without columns still checks its levels, but reads no number.
            value = _product(values) if len(coefficients) else 1.0
            self.add(keys, value, each.reshape(*(key.size for key in keys), -1))

    def _table(self, term: Term, coefficients: Floats) -> Floats:
        """By product of values, then by case of each factor's key, then by predictor."""
        factors, width = [self._factors[f] for f in term.factors], coefficients.shape[1]
        cases = [factor.key.size if factor.key else 1 for factor in factors]
        counts = [len(factor.values) for factor in factors]
        if (size := math.prod([*cases, *counts, width])) > MAX_NUMBERS:
            raise OddsmithError(
                f"The term {self.encoding.label(term)} would put {size:,} numbers in the export, "
                f"and the limit is {MAX_NUMBERS:,}. Drop it, or pool its rare levels."
            )
        table = coefficients.reshape([*self.encoding.shape(term), width], order="F")
        for axis, (f, lowered) in enumerate(zip(term.factors, factors, strict=True)):
            factor = self.encoding.factors[f]
            if lowered.weights is not None:
                table = np.moveaxis(np.tensordot(table, lowered.weights, (axis, 0)), -1, axis)
            elif isinstance(factor, Categorical):
                if table.shape[axis] < len(factor.levels):
                    table = np.insert(table, factor.reference, 0.0, axis)
                if table.shape[axis] < cases[axis]:
                    table = np.insert(table, len(factor.levels), 0.0, axis)
        if term.empty:
            table = table.copy()
            table[self._empty_cells(term)] = np.nan
        table = table.reshape(*itertools.chain(*zip(counts, cases, strict=True)), width)
        last = table.ndim - 1
        by_value = table.transpose([*range(0, last, 2), *range(1, last, 2), last])
        return by_value.reshape(math.prod(counts), *cases, width)

    def _empty_cells(self, term: Term) -> tuple[np.ndarray | slice, ...]:
        sizes = {f: len(factor.levels) for f, factor in self.encoding.categoricals(term)}
        levels = np.unravel_index(term.empty, list(sizes.values()), order="F")
        by_factor = dict(zip(sizes, levels, strict=True))
        return tuple(by_factor.get(f, slice(None)) for f in term.factors)

    def _factor(self, factor: Factor) -> _Lowered:
        if isinstance(factor, Matrix):
            return _Lowered(None, [])
        if isinstance(factor, Categorical):
            return _Lowered(self._levels(factor), [1.0])
        if isinstance(factor, Basis):
            return self._basis(factor)
        return _Lowered(None, [self.node(factor.expression, factor.label)])

    def _levels(self, factor: Categorical) -> Key:
        size = len(factor.levels)
        unseen = factor.unseen_code
        if unseen == UNSEEN:
            unseen, size = (size, size + 1) if self.unseen_adds_nothing else (VOID, size)
        codes: dict[str | float, int] = {
            level if isinstance(level, str) else float(level): code
            for level, code in factor.codes.items()
            if level is not None
        }
        missing = factor.codes.get(None, unseen) if factor.imputed else VOID
        return self._key(self.node(factor.expression, factor.label), codes, size, missing, unseen)

    def _key(
        self, value: Node, codes: Mapping[str | float, int], size: int, missing: int, unseen: int
    ) -> Key:
        """A column of text also knows its merged spellings, and its marks for missing."""
        if isinstance(value, Column) and value.kind == "text":
            spellings = self._spellings(value.name)
            codes = {
                **codes,
                **{other: codes.get(label, unseen) for other, label in spellings.items()},
                **dict.fromkeys(value.marks, missing),
            }
        return Key(value, codes, size, missing, unseen)

    def _basis(self, factor: Basis) -> _Lowered:
        x, pieces = self.node(factor.expression), factor.pieces
        n_columns, n_powers, n_pieces = pieces.coefficients.shape
        key = None
        if n_pieces == 1:
            distance = curved = _sum(x, -float(pieces.origins[0]))
        else:
            piece = Op("piece", (x, *pieces.knots.tolist()))
            key = Key(piece, {float(i): i for i in range(n_pieces)}, n_pieces)
            distance = Op("+", (x, Lookup(key, -pieces.origins)))
            # Where a spline is straight, the cube of a far value must not overflow.
            bends = np.asarray(pieces.coefficients[:, 2:].any(axis=(0, 1)), np.float64)
            curved = Op("*", (distance, Lookup(key, bends)))
        powers = [Op("**", (curved, float(k))) for k in range(2, n_powers)]
        self._name(curved, "centred" if key is None else "bend", x)
        self._name(distance, "from_knot", x)
        return _Lowered(key, [1.0, distance, *powers], pieces.coefficients.reshape(n_columns, -1))

    def _name(self, node: Node, role: str, x: Node) -> None:
        self.labels.setdefault(node, f"{self.labels.get(x, 'x')} {role}")

    def node(self, expression: Expression, label: str | None = None) -> Node:
        if expression not in self._nodes:
            self._nodes[expression] = self._node(expression)
        node = self._nodes[expression]
        match expression:
            case Name(name):
                label = name
            case Apply("fill", (Name(name), _)):
                label = f"{name} imputed"
        if label:
            self.labels.setdefault(node, label)
        return node

    def _node(self, expression: Expression) -> Node:
        match expression:
            case Name(name):
                column = self.columns[name]
                marks = _numbers(column.marks) if column.kind == "number" else []
                return Op("blank", (column, *marks)) if marks else column
            case Number(value):
                return float(value)
            case Apply("missing", (Name(name),)) if self.columns[name].kind == "text":
                return Lookup(self._key(self.columns[name], {}, 2, 1, 0), _NO_YES)
            case Apply("same_text", (Name(name), Text(text)) | (Text(text), Name(name))):
                return Lookup(self._key(self.columns[name], {text: 1}, 2, VOID, 0), _NO_YES)
            case Apply("same_text", (Name(left), Name(right))):
                return self._same_labels(self.columns[left], self.columns[right])
        assert isinstance(expression, Apply)
        args = tuple(map(self.node, expression.args))
        if len(numbers := [Number(x) for x in args if isinstance(x, float)]) == len(args):
            return float(evaluate(Apply(expression.op, tuple(numbers)), {}))
        return _operation(expression.op, args)

    def _same_labels(self, left: Column, right: Column) -> Node:
        """Labels that have other spellings are compared by number, and the rest as they are."""
        spellings = [self.types[column.name].spellings for column in (left, right)]
        labels = sorted({label for each in spellings for pair in each.items() for label in pair})
        codes: dict[str | float, int] = {label: code for code, label in enumerate(labels, 1)}
        numbers = np.arange(len(codes) + 1.0)
        a, b = (Lookup(self._key(c, codes, len(numbers), VOID, 0), numbers) for c in (left, right))
        either = _operation("or", (a, Op("same_text", (left, right))))
        return _operation("and", (Op("==", (a, b)), either))


def _imputed(encoding: Encoding) -> Iterator[str]:
    for factor in encoding.factors:
        if isinstance(factor, Categorical) and factor.imputed:
            yield from names_in(factor.expression)
        elif not isinstance(factor, Matrix):
            for node in walk(factor.expression):
                if isinstance(node, Apply) and node.op == "fill":
                    yield from names_in(node)


def _operation(op: str, args: tuple[Node, ...]) -> Node:
    """Logic becomes arithmetic, since SQL's own says that false AND NULL is false."""
    truths = (x if is_test(x) else _truth(x) for x in args)
    match op, args:
        case "not", (x,):
            return Op("==", (x, 0.0))
        case "and", _:
            return Op("==", (Op("+", tuple(truths)), 2.0))
        case "or", _:
            return Op(">", (Op("+", tuple(truths)), 0.0))
        case "**", (x, 0.5):  # as in NumPy, which differs from pow() at minus infinity
            return Op("sqrt", (x,))
    return Op(op, args)


def _truth(x: Node) -> Node:
    if isinstance(x, float):
        return x if math.isnan(x) else float(x != 0)
    return Op("!=", (x, 0.0))


def _sum(x: Node, shift: float) -> Node:
    return Op("+", (x, shift)) if shift else x


def _product(values: tuple[Node, ...]) -> Node:
    product, *others = [value for value in values if value != 1.0] or [1.0]
    for value in others:
        product = Op("*", (product, value))
    return product


def _numbers(marks: tuple[str, ...]) -> list[float]:
    numbers = []
    for mark in marks:
        with suppress(ValueError):
            numbers.append(float(mark.replace(",", ".")))
    return [number for number in numbers if not math.isnan(number)]
