"""The query's first step: the user's columns, read by the model's types."""

from collections.abc import Sequence
from functools import cached_property

from oddsmith.errors import OddsmithError
from oddsmith.export.dialects import BREAK, case, chain
from oddsmith.export.plan import Column
from oddsmith.export.steps import SOURCE, Steps
from oddsmith.tables.files.cells import VALUE_MARKS
from oddsmith.tables.files.labels import TRUTH

_TRUTH = {1.0: (*TRUTH["true"], "1.0"), 0.0: (*TRUTH["false"], "0.0")}
_MARKS = ("", *sorted(VALUE_MARKS))


class Inputs:
    """`values` has the name of each column's value, and `kept` that of each copied column."""

    def __init__(self, steps: Steps, columns: Sequence[Column], keep: Sequence[str]) -> None:
        self.steps, self.dialect = steps, steps.dialect
        self._check_distinct([column.name for column in columns])
        self.kept = {name: steps.read(name, self._raw(name)) for name in keep}
        self.values = {column: steps.read(column.name, self._read(column)) for column in columns}

    def gate(self) -> list[str]:
        """A term that is NULL where an unreadable cell would otherwise be imputed, and else 0."""
        loose = ("number", "boolean", "time") if self.dialect.reads_text else ("boolean",)
        doubtful = [column for column in self.values if column.imputed and column.kind in loose]
        if not doubtful:
            return []
        tests = []
        for column in doubtful:
            cell = f"TRIM(COALESCE(CAST({self._raw(column.name)} AS TEXT), ''))"
            ways = [self._is_readable(column), self._is_mark(f"LOWER({cell})")]
            if column.marks:
                ways.append(self.dialect.is_among(cell, column.marks))
            tests.append(f"({f'{BREAK}  OR '.join(ways)})")
        return [self.steps.read("readable", case([(chain(tests, f"{BREAK}AND "), "0")]))]

    def _is_readable(self, column: Column) -> str:
        if column.kind == "number":  # NaN is, though it is read as NULL
            return self.dialect.is_number(self._raw(column.name))
        return f"{self._read(column)} IS NOT NULL"

    def _is_mark(self, cell: str) -> str:
        if self.dialect.joins_subqueries:
            return self.dialect.is_among(cell, _MARKS)
        return f"{cell} IN (SELECT k FROM {self._marks})"

    @cached_property
    def _marks(self) -> str:
        return self.steps.constants("missing_marks", [[self.dialect.text(x)] for x in _MARKS])

    def _raw(self, name: str) -> str:
        # Unqualified, SQLite would take the quoted name of an absent column for a string.
        return f"{SOURCE}.{self.dialect.quote(name)}"

    def _read(self, column: Column) -> str:
        dialect, raw = self.dialect, self._raw(column.name)
        match column.kind:
            case "number":
                return dialect.read_number(raw)
            case "time":
                return dialect.read_time(raw)
            case "text":
                label = dialect.read_code(raw) if column.has_codes else dialect.read_text(raw)
                if not column.blanks:
                    return label
                is_blank = dialect.is_among(dialect.read_text(raw), column.blanks)
                return case([(is_blank, "NULL")], label)
        word = f"LOWER(TRIM(CAST({raw} AS TEXT)))"
        return case(
            (dialect.is_among(word, words), dialect.typed(dialect.number(value)))
            for value, words in _TRUTH.items()
        )

    def _check_distinct(self, names: Sequence[str]) -> None:
        seen: dict[bytes, str] = {}
        for name in names:
            if (twin := seen.setdefault(self.dialect.identity(name), name)) != name:
                raise OddsmithError(
                    f"{self.dialect.name} cannot tell the columns {twin!r} and {name!r} apart. "
                    "Rename one, and fit again."
                )
