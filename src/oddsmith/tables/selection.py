"""Read the columns that a formula uses, and settle what its `.` stands for."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget, Held, Shards
from oddsmith.tables.algebra import Expansion, expand
from oddsmith.tables.all_rows import AllRows
from oddsmith.tables.expressions import Apply, Expression, Name, names_in
from oddsmith.tables.files import ColumnType, Part, SparseReader, SparseTable, Table, TableReader
from oddsmith.tables.rows import Rows
from oddsmith.tables.screening import is_mostly_distinct, screen
from oddsmith.tables.syntax import Syntax
from oddsmith.tables.terms import FEATURES, Matrix
from oddsmith.tables.wording import quoted

_LARGEST_EXACT_INTEGER = 2**53
_ROWS_WORTH_A_LOOK = 5000
_STANDS_IN = ("C", "offset", "poly", "scale", "spline")


@dataclass(frozen=True)
class Selection:
    """The columns in use. `matrix` describes a LIBSVM file's features, which are all its terms."""

    rows: AllRows
    types: dict[str, ColumnType]
    expansion: Expansion
    notes: list[str]
    ordered: frozenset[str] = frozenset()
    originals: dict[str, dict[str, float | bool]] = field(default_factory=dict)
    matrix: Matrix | None = None


def columns_of(nodes: Iterable[Expression]) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in names_in(node)))


def select(
    syntax: Syntax,
    reader: TableReader,
    others: list[str],
    ids: list[str],
    impute: bool,
    budget: Budget,
) -> Selection:
    """`others` are the columns that arguments name, such as the weights; `ids` name groups."""
    reserved = [*names_in(syntax.outcome), *others, *ids]
    dot = [name for name in reader.columns if name not in reserved]
    expansion = expand(syntax.predictors, dot)
    nodes = [syntax.outcome, *map(Name, others), *expansion.in_use, *expansion.offsets]
    nodes += [Apply("C", (Name(name),)) for name in ids if name not in columns_of(nodes)]
    names, as_levels = columns_of(nodes), _only_levels(nodes)
    table = reader.read(names, strict=False, budget=budget)
    named = {*reserved, *columns_of(expand(syntax.predictors).in_use + expansion.offsets)}
    unnamed = [name for name in names if name not in named]
    identifiers = _identifiers(table, unnamed)
    rows, table = _rows_of(table, names, as_levels, identifiers)
    left_out, notes = screen(unnamed, rows, table.problems, impute, identifiers)
    if unnamed and len(left_out) == len(unnamed) == len(columns_of(expansion.in_use)):
        raise OddsmithError(
            f"No column is left for '.' to stand for. {' '.join(notes)} "
            "Add columns of numbers or categories (free text must be turned into those first), or "
            "name one of these in the formula to use it all the same."
        )
    for name, problem in table.problems.items():
        if name not in left_out and name not in as_levels:
            raise OddsmithError(problem)

    def simplify(node: Expression) -> Expression:
        match node:
            case Apply("C", (Name(name) as column,)) if name in table.types:
                return column if table.types[name].kind in ("text", "boolean") else node
        return node

    if left_out or any(simplify(x) is not x for x in expansion.variables if type(x) is Apply):
        dot = [name for name in dot if name not in left_out]
        expansion = expand(syntax.predictors, dot, simplify)
    expansion = _without_repeats(expansion, expand(syntax.predictors, (), simplify), syntax)
    used = [name for name in rows.names if name not in left_out]
    notes = table.notes + notes
    return Selection(rows.only(used), table.types, expansion, notes, table.ordered, table.originals)


def select_sparse(syntax: Syntax, reader: SparseReader, budget: Budget) -> Selection:
    expansion = expand(syntax.predictors, [FEATURES])
    if expansion.in_use != [Name(FEATURES)] or expansion.offsets:
        raise _sparse_formula_error()
    table = reader.read(budget)

    def rows_of(part: SparseTable) -> Rows:
        rows = Rows.drain({"label": part.label}, len(part.label), part.place)
        return replace(rows, columns=rows.columns | {FEATURES: part.matrix})

    rows = AllRows.of(table.parts.map(rows_of), ["label", FEATURES])
    if not rows.n:
        raise OddsmithError(f"There are no rows in {reader.name}.")
    return Selection(
        rows,
        types={"label": ColumnType("number")},
        expansion=replace(expansion, terms=[]),
        notes=list(reader.notes),
        matrix=Matrix(FEATURES, table.n_features, table.first_index),
    )


def find_sparse(name: str) -> str:
    if name.casefold() != "label":
        raise _sparse_formula_error()
    return "label"


def _sparse_formula_error() -> OddsmithError:
    return OddsmithError("A LIBSVM file has no column names. Its formula is 'label ~ .'.")


def _only_levels(nodes: list[Expression]) -> set[str]:
    """The columns that appear as C(column), and in no arithmetic."""
    marked, computed = set(), set()
    for node in (node for node in nodes if type(node) is Apply):
        match node:
            case Apply("C", (Name(name),)):
                marked.add(name)
            case _:
                computed.update(names_in(node))
    return marked - computed


def _identifiers(table: Table, names: list[str]) -> list[str]:
    """Text in memory that `.` is sure to leave out, and that would be slow to sort into levels."""

    def is_identifier(text: pl.Series) -> bool:
        if text.dtype != pl.String or len(text) < _ROWS_WORTH_A_LOOK:
            return False
        return all(
            is_mostly_distinct(cells.drop_nulls().n_unique(), cells.count())
            for cells in (text.head(_ROWS_WORTH_A_LOOK), text)
        )

    if not table.parts.is_held or len(table.parts) > 1:
        return []
    names = [n for n in names if table.types[n].kind == "text" and n not in table.problems]
    return table.parts.each(lambda part: [n for n in names if is_identifier(part.frame[n])])[0]


def _rows_of(
    table: Table, names: list[str], as_levels: Collection[str], identifiers: Collection[str]
) -> tuple[AllRows, Table]:
    """The rows as arrays, and the table without them. Of `identifiers`, only the gaps are kept."""
    numbers = [name for name in as_levels if table.types[name].kind == "number"]
    long = _long_codes(table.parts, numbers) if numbers else []

    def drain(part: Part) -> Rows:
        frame = part.frame.cast(dict.fromkeys(long, pl.String)) if long else part.frame
        n, held = frame.height, frame.to_dict()
        held |= {name: held[name].str.len_bytes() for name in identifiers}
        if is_only_reader and n > frame.width:  # each drop looks through all the columns
            for name in reversed(frame.columns):
                part.frame.drop_in_place(name)
        del frame
        return Rows.drain(held, n, part.place)

    is_only_reader = table.parts.is_held
    types = table.types | dict.fromkeys(long, ColumnType("text"))
    return AllRows.of(table.parts.map(drain), names), replace(table, parts=Held([]), types=types)


def _long_codes(parts: Shards[Part], names: list[str]) -> list[str]:
    """The columns to take as text, because float64 would round two of their codes to one."""

    def is_long(series: pl.Series) -> bool:
        is_whole = series.dtype.is_integer()
        return is_whole and (series.cast(pl.Float64).abs() >= _LARGEST_EXACT_INTEGER).any()

    return parts.sum(lambda part: ([name for name in names if is_long(part.frame[name])],), True)[0]


def _without_repeats(expansion: Expansion, explicit: Expansion, syntax: Syntax) -> Expansion:
    """In `. + C(x)` or `. + offset(x)`, the dot does not add x again. Nor may the outcome be in."""
    if both := set(names_in(syntax.outcome)).intersection(columns_of(expansion.in_use)):
        raise OddsmithError(f"{quoted(both)} is on both sides of ~. Take it off the right.")
    repeated = {
        node.args[0]
        for node in [*explicit.main_effects, *explicit.offsets]
        if isinstance(node, Apply) and node.op in _STANDS_IN and isinstance(node.args[0], Name)
    }.difference(explicit.main_effects)
    if not repeated:
        return expansion
    terms = [t for t in expansion.terms if len(t) > 1 or expansion.variables[t[0]] not in repeated]
    return replace(expansion, terms=terms)
