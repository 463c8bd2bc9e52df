"""The term tree: all that was learned about the columns, and the design that it gives.

An `Encoding` has factors and terms. A factor turns raw columns into a number, a basis or a level.
A term multiplies factors. Imputed medians, centres and scales are constants inside the factors'
expressions, so whatever can evaluate an expression can reproduce the whole model.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property, reduce
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.bases import Pieces
from oddsmith.tables.expressions import (
    MISSING,
    Apply,
    Columns,
    Expression,
    Integers,
    Labels,
    Level,
    Name,
    Text,
    as_labels,
    evaluate,
    level_name,
    walk,
)
from oddsmith.tables.files import ColumnType

UNSEEN = -2
EPOCH = datetime(1970, 1, 1)
FEATURES = "features"  # the key under which a block of columns holds a sparse matrix


def date_name(days: float) -> str:
    return (EPOCH + timedelta(seconds=round(days * 86400))).isoformat(" ").removesuffix(" 00:00:00")


class Input(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A raw column. `range` is its least and greatest training value, if it enters as a number."""

    name: str
    type: ColumnType
    range: tuple[float, float] | None = None


class Numeric(msgspec.Struct, frozen=True, gc=False, tag="numeric"):
    label: str
    expression: Expression

    @property
    def names(self) -> list[str]:
        return [self.label]

    def values(self, columns: Columns) -> list[Floats]:
        return [evaluate(self.expression, columns)]


class Basis(msgspec.Struct, frozen=True, tag="basis"):
    """A spline or polynomial of an expression."""

    label: str
    expression: Expression
    pieces: Pieces

    @property
    def names(self) -> list[str]:
        return [f"{self.label}[{j + 1}]" for j in range(len(self.pieces.coefficients))]

    def values(self, columns: Columns) -> list[Floats]:
        return self.pieces.at(evaluate(self.expression, columns))


class Categorical(msgspec.Struct, frozen=True, dict=True, omit_defaults=True, tag="categorical"):
    """The levels of an expression. If `imputed`, a missing value is the level None.

    The `pooled` values make one level, which also takes every unseen one. The first of them stands
    for it in `levels`, so that each level is still a value that a row can have.
    """

    label: str
    expression: Expression
    levels: tuple[Level | None, ...]
    reference: int
    imputed: bool = False
    dates: bool = False
    pooled: tuple[Level, ...] = ()

    @cached_property
    def codes(self) -> dict[Level | None, int]:
        """The position in `levels` of each value that training saw."""
        own = {level: code for code, level in enumerate(self.levels)}
        return own | dict.fromkeys(self.pooled, self.unseen_code)

    @cached_property
    def unseen_code(self) -> int:
        """The pooled level's position, or UNSEEN if there is none."""
        return self.levels.index(self.pooled[0]) if self.pooled else UNSEEN

    def is_pooled(self, level: Level | None) -> bool:
        return self.codes.get(level) == self.unseen_code

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.label}[{self.level_name(level)}]" for level in self.levels]

    def level_name(self, level: Level | None) -> str:
        if level is None:
            return "(missing)" if "missing" in self.codes else "missing"
        if self.pooled and self.is_pooled(level):
            name = "(other)"
            while name in self.codes:
                name = f"({name})"
            return name
        return self.spelling(level)

    def spelling(self, value: Level) -> str:
        return date_name(float(value)) if self.dates else level_name(value)

    def values(self, columns: Columns) -> Integers:
        """Each row's position in `levels`, or MISSING or UNSEEN."""
        return self.recode(as_labels(evaluate(self.expression, columns)))

    def recode(self, labels: Labels) -> Integers:
        known, unseen = self.codes, self.unseen_code
        table = [known.get(level, unseen) for level in labels.levels]
        return np.array([*table, self.code_of(None)], dtype=np.int32).take(labels.codes)

    def code_of(self, value: Level | None) -> int:
        if value is None and not self.imputed:
            return MISSING
        return self.codes.get(value, self.unseen_code)


class Matrix(msgspec.Struct, frozen=True, dict=True, tag="matrix"):
    """The sparse features of a LIBSVM file, which numbers them from `first_index`."""

    label: str
    n_columns: int
    first_index: int

    @cached_property
    def names(self) -> list[str]:
        return [f"x{self.first_index + j}" for j in range(self.n_columns)]

    def values(self, columns: Columns) -> Any:
        return columns[FEATURES]


Factor = Numeric | Basis | Categorical | Matrix


class Term(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A product of factors, by their positions in `Encoding.factors`.

    `contrasts` are those whose reference level has no column. `empty` lists the combinations of
    levels that no training row had, as `Encoding.cells` numbers them.
    """

    factors: tuple[int, ...]
    contrasts: tuple[int, ...] = ()
    empty: tuple[int, ...] = ()


class Part(NamedTuple):
    """Some columns of the design.

    Without `codes`, they are `values`: one column, or a sparse matrix. With `codes`, a row has its
    value (1 if there are none) in column `code`, and nothing if its code is -1.
    """

    codes: Integers | None
    values: Any


class Encoding(msgspec.Struct, frozen=True, dict=True):
    """How raw columns become a design. With `every_level`, reference levels have columns too."""

    inputs: tuple[Input, ...]
    factors: tuple[Factor, ...]
    terms: tuple[Term, ...]
    offsets: tuple[Numeric, ...]
    intercept: bool
    every_level: bool = False

    @property
    def matrix(self) -> Matrix | None:
        """A sparse file's columns, which are then the only factor."""
        return first if self.factors and isinstance(first := self.factors[0], Matrix) else None

    def label(self, term: Term) -> str:
        return ":".join(self.factors[f].label for f in term.factors)

    def categoricals(self, term: Term) -> list[tuple[int, Categorical]]:
        factors = ((f, self.factors[f]) for f in term.factors)
        return [(f, factor) for f, factor in factors if isinstance(factor, Categorical)]

    @cached_property
    def categories(self) -> dict[str, Categorical]:
        """The factors that are a raw column's own levels, by that column."""
        return {
            factor.expression.name: factor
            for factor in self.factors
            if isinstance(factor, Categorical) and isinstance(factor.expression, Name)
        }

    def shape(self, term: Term) -> list[int]:
        """Each factor's number of columns in the term. As in R, the first varies fastest."""
        return [_width(self.factors[f]) - self._omits(term, f) for f in term.factors]

    def is_lone_number(self, term: Term) -> bool:
        return len(term.factors) == 1 and type(self.factors[term.factors[0]]) is Numeric

    @cached_property
    def _ends(self) -> list[int]:
        widths = (1 if self.is_lone_number(t) else math.prod(self.shape(t)) for t in self.terms)
        return list(itertools.accumulate(widths, initial=0))

    @cached_property
    def spans(self) -> list[slice]:
        """Where each term's coefficients lie. The intercept is kept apart."""
        return list(itertools.starmap(slice, itertools.pairwise(self._ends)))

    @property
    def n_columns(self) -> int:
        return self._ends[-1]

    @cached_property
    def column_names(self) -> list[str]:
        names: list[str] = []
        for term in self.terms:
            choices = [self._kept_names(term, f) for f in reversed(term.factors)]
            names.extend(":".join(reversed(each)) for each in itertools.product(*choices))
        return names

    @cached_property
    def part_positions(self) -> list[Integers]:
        """For each of `parts`, the coefficients that its columns belong to."""
        return [positions for layout in self._layouts for positions in layout.positions]

    @cached_property
    def known_labels(self) -> dict[str, dict[str, None]]:
        """For each column of text, the labels that mean something to the model, in order."""
        known: dict[str, dict[str, None]] = {
            column.name: {} for column in self.inputs if column.type.kind == "text"
        }
        for factor in (*self.factors, *self.offsets) if known else ():
            match factor:
                case Categorical(_, Name(name)) if name in known:
                    known[name].update({x: None for x in factor.codes if isinstance(x, str)})
                case Numeric() | Basis() | Categorical():
                    for node in walk(factor.expression):
                        match node:
                            case Apply(_, (Name(name), Text(text)) | (Text(text), Name(name))):
                                known[name][text] = None
        return known

    def factor_values(self, columns: Columns) -> list[Any]:
        return [factor.values(columns) for factor in self.factors]

    def offset(self, columns: Columns) -> Floats | None:
        values = [evaluate(offset.expression, columns) for offset in self.offsets]
        return reduce(np.add, values) if values else None

    def cells(self, term: Term, values: Sequence[Any]) -> Integers:
        """Number each row's combination of the term's levels; -1 if one is missing or unseen."""
        factors = self.categoricals(term)
        return _combine([(values[f], len(factor.levels)) for f, factor in factors])

    def parts(self, values: Sequence[Any]) -> Iterator[Part]:
        """The design, given `factor_values`. Categories stay codes, never indicator columns.

        One row's values may be plain numbers in place of arrays.
        """
        for layout in self._layouts:
            codes = None
            if layout.tables:
                codes = _combine([(_look_up(table, values[f]), n) for f, table, n in layout.tables])
            if layout.sparse:
                yield Part(None, values[layout.numbers[0]])
            elif not layout.is_product:
                for f in layout.numbers:
                    for number in values[f]:
                        yield Part(codes, number)
            else:
                for numbers in itertools.product(*[values[f] for f in layout.numbers]):
                    yield Part(codes, reduce(_times, numbers) if numbers else None)

    @cached_property
    def _layouts(self) -> list[_Layout]:
        """Lone numbers in a row share one, since there may be thousands of them."""
        layouts, ends, i = [], self._ends, 0
        for are_lone, run in itertools.groupby(self.terms, self.is_lone_number):
            terms = list(run)
            if are_lone:
                positions = np.arange(ends[i], ends[i + len(terms)])[:, None]
                layouts.append(_Layout([], [t.factors[0] for t in terms], positions, False, False))
            else:
                spans = zip(terms, self.spans[i : i + len(terms)], strict=True)
                layouts += [self._layout(t, span) for t, span in spans if span.stop > span.start]
            i += len(terms)
        return layouts

    def _layout(self, term: Term, span: slice) -> _Layout:
        shape = dict(zip(term.factors, self.shape(term), strict=True))
        tables: list[tuple[int, Integers, int]] = []
        for f, factor in self.categoricals(term):
            table = np.arange(shape[f], dtype=np.int32)
            if self._omits(term, f):
                table = np.insert(table, factor.reference, -1)
            # MISSING and UNSEEN index from the end.
            tables.append((f, np.append(table, np.array([-1, -1], np.int32)), shape[f]))
        levels = [f for f, _, _ in tables]
        numbers = [f for f in term.factors if f not in levels]
        positions = (
            np.arange(span.start, span.stop)
            .reshape(list(shape.values()), order="F")
            .transpose([term.factors.index(f) for f in numbers + levels[::-1]])
            .reshape(-1, math.prod(shape[f] for f in levels))
        )
        sparse = isinstance(self.factors[term.factors[0]], Matrix)
        positions = positions.T if sparse else positions
        return _Layout(tables, numbers, positions, sparse, is_product=len(numbers) != 1)

    def _omits(self, term: Term, f: int) -> bool:
        return not self.every_level and f in term.contrasts

    def _kept_names(self, term: Term, f: int) -> list[str]:
        factor = self.factors[f]
        if isinstance(factor, Categorical) and self._omits(term, f):
            return factor.names[: factor.reference] + factor.names[factor.reference + 1 :]
        return factor.names


class _Layout(NamedTuple):
    """What `parts` needs of a term, worked out once so that scoring one row stays quick."""

    tables: list[tuple[int, Integers, int]]  # factor, column of each level, number of columns
    numbers: list[int]
    positions: Integers  # a row for each part
    sparse: bool
    is_product: bool  # its numbers are multiplied, and do not stand side by side


def _width(factor: Factor) -> int:
    if isinstance(factor, Categorical):
        return len(factor.levels)
    return factor.n_columns if isinstance(factor, Matrix) else len(factor.names)


def _look_up(table: Integers, codes: Any) -> Any:
    return table.item(codes) if type(codes) is int else table.take(codes)


def _times(a: Floats, b: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return a * b


def _combine(coded: Sequence[tuple[Integers, int]]) -> Integers:
    """Mixed-radix codes, the first varying fastest; -1 where any is negative."""
    combined, stride = coded[0]
    for codes, n in coded[1:]:
        combined = np.where((combined < 0) | (codes < 0), -1, combined + stride * codes)
        stride *= n
    return combined
