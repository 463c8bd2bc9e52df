"""What the engines spell differently: quoting, literals, limits, and how raw columns are read."""

import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

from oddsmith.errors import OddsmithError

BREAK = "\0\n"  # a line break of our own, told apart from one inside a quoted name
_LINE = 72
_NAME = 8  # about how much longer a name is than the reference that stands for it
_GROUP = 50  # operands in a row; SQLite and DuckDB both refuse a tree over 1,000 deep
_CONTROLS = re.compile("([\x00-\x1f\x7f-\x9f])")
_NUMBER = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
_ISO = "^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_ISO_ZONED = f"{_ISO}.*:.*[Z+-]"
_TIMESTAMPS = ("TIMESTAMPTZ", "TIMESTAMP")


def chain(operands: Sequence[str], between: str, around: str = "({})") -> str:
    """Join any number of operands into a shallow tree."""
    while len(operands) > _GROUP:
        groups = (operands[i : i + _GROUP] for i in range(0, len(operands), _GROUP))
        operands = [around.format(between.join(g)) if len(g) > 1 else g[0] for g in groups]
    return between.join(operands)


def add(operands: Sequence[str]) -> str:
    return chain(operands, " + ")


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL", subject: str = "") -> str:
    """A long one gets a line for each branch."""
    parts = [f"WHEN {test} THEN {result}" for test, result in branches]
    if not parts:
        return otherwise
    parts += [f"ELSE {otherwise}"] * (otherwise != "NULL")
    start = f"CASE {subject}" if subject else "CASE"
    whole = " ".join(parts)
    if len(whole) + _NAME * whole.count("\0") // 2 < _LINE:
        return " ".join([start, *parts, "END"])
    return indented(BREAK.join([start, *parts])) + f"{BREAK}END"


def indented(sql: str) -> str:
    return sql.replace(BREAK, f"{BREAK}  ")


class Dialect:
    """Plain SQL. It has neither infinity nor NaN: both are NULL."""

    name = "SQL"
    double = "DOUBLE"
    infinity: str | None = None
    has_nan = False
    is_strict = True  # whether exp and power raise outside their range
    divides_by_zero = False  # whether that gives infinity
    traps_overflow = False  # whether +, * and / raise too, when too large or too small
    reads_text = True  # whether text that is no number or date gives NULL, and not an error
    fence = ""  # keeps a step from being copied into each place that uses it
    late_fence = ""  # for the last steps of a long query, if they need another
    joins_keep_order = True
    joins_subqueries = False  # whether each IN (SELECT ...) costs a join
    ignores_case = False
    max_columns: int | None = None
    max_name_bytes: int | None = None
    greatest = "GREATEST"
    character = "CHR"

    def quote(self, name: str) -> str:
        if not name or "\0" in name:
            raise OddsmithError(f"{name!r} cannot be a name in SQL. Choose another.")
        return '"' + name.replace('"', '""') + '"'

    def identity(self, name: str) -> bytes:
        """What two names have in common if the engine takes them for one."""
        spelled = name.encode()[: self.max_name_bytes]
        return spelled.lower() if self.ignores_case else spelled

    def text(self, value: str) -> str:
        """Control characters go by number, so that no editor or terminal can change them."""
        if not self.can_hold(value):
            raise OddsmithError(f"{self.name} cannot hold the text {value!r}. Rename it.")
        parts = [
            f"{self.character}({ord(part)})" if i % 2 else self._string(part)
            for i, part in enumerate(_CONTROLS.split(value))
            if part or not value
        ]
        return parts[0] if len(parts) == 1 else f"({chain(parts, ' || ')})"

    def can_hold(self, value: str) -> bool:
        return True

    def _string(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def number(self, value: float) -> str:
        """With an exponent, a literal is a double and not a decimal."""
        if math.isfinite(value):
            return self._finite(value)
        if math.isnan(value) or self.infinity is None:
            return "NULL"
        return self.infinity if value > 0 else f"-{self.infinity}"

    def _finite(self, value: float) -> str:
        spelled = repr(value).removesuffix(".0")
        return spelled if "e" in spelled else f"{spelled}e0"

    def exact(self, value: float) -> str:
        """A number that will be compared, so that its last bit counts."""
        return self.number(value)

    def match(self, value: str | float) -> str:
        """A level, as its column would be compared with it."""
        if isinstance(value, str):
            return self.text(value)
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else self.exact(value)

    def is_among(self, sql: str, texts: Sequence[str]) -> str:
        return f"{sql} IN ({', '.join(map(self.text, texts))})"

    def as_double(self, sql: str) -> str:
        return f"CAST({sql} AS {self.double})"

    def typed(self, literal: str) -> str:
        """Make a double of literals that no column stands beside."""
        return literal

    def indicator(self, test: str) -> str:
        return case([(test, "1e0"), (f"NOT ({test})", "0e0")])

    def constants(self, table: str, header: str, values: str) -> str:
        return f"{table} ({header}) AS ({values})"

    def join_key(self, name: str) -> str:
        return name

    def without_nan(self, sql: str) -> str:
        return f"NULLIF({sql}, 'NaN')" if self.has_nan else sql

    def is_number(self, column: str) -> str:
        return f"TRY_CAST({column} AS {self.double}) IS NOT NULL"

    def read_number(self, column: str) -> str:
        number = self.without_nan(self.as_double(column))
        return case([(self.is_number(column), number)]) if self.reads_text else number

    def read_time(self, column: str) -> str:
        return f"EPOCH(CAST({column} AS TIMESTAMP)) / 86400e0"

    def read_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT)"

    def read_code(self, column: str) -> str:
        """Labels that may be stored as numbers: 2.0 is the label "2"."""
        return self.read_text(column)


class Portable(Dialect):
    """What sqlglot is given to translate."""

    reads_text = False

    def constants(self, table: str, header: str, values: str) -> str:
        # Some engines cannot name columns in the head of a WITH.
        return f"{table} AS (SELECT {header} FROM ({values}) AS v ({header}))"


class SQLite(Dialect):
    name = "SQLite"
    double = "REAL"
    infinity = "9e999"
    fence = "LIMIT -1 OFFSET 0"
    ignores_case = True
    is_strict = False
    max_columns = 2000
    greatest = "MAX"
    character = "CHAR"

    def _finite(self, value: float) -> str:
        return repr(value)

    def exact(self, value: float) -> str:
        """SQLite rounds twice, and so can misread a decimal that lies midway between doubles."""
        if 1e-3 < abs(value) < 1e15:
            error = abs(Fraction(repr(value)) - Fraction(value))
            if error > 0.499 * math.ulp(value):
                return "({}.0 / {})".format(*value.as_integer_ratio())
        return self.number(value)

    def indicator(self, test: str) -> str:
        return self.as_double(test)

    def join_key(self, name: str) -> str:
        # The plus drops the column's affinity, which would rule out an automatic index.
        return f"+{name}"

    def is_number(self, column: str) -> str:
        # A bare CAST would read '' and 'NA' as 0.
        return f"CAST({column} AS NUMERIC) = {column}"

    def read_time(self, column: str) -> str:
        # JULIANDAY is good to the millisecond only, so the fraction of a second is read apart.
        fraction = f"CAST('0' || SUBSTR({column}, 20) AS REAL)"
        seconds = f"ROUND((JULIANDAY({column}) - 2440587.5) * 86400 - {fraction})"
        is_unix = (
            f"ABS({column} + 0.0) BETWEEN 1e5 AND 1e11"
            f" AND {column} + 0 NOT BETWEEN 19000101 AND 21001231"
        )
        branches = [
            (f"{column} GLOB '????-??-??*'", f"ROUND(({seconds} + {fraction}) * 1e6) / 864e8"),
            (f"CAST({column} AS NUMERIC) <> {column}", "NULL"),
            (f"{column} + 0 BETWEEN 2e6 AND 3e6", f"{column} - 2440587.5"),
            (is_unix, f"{column} / 86400.0"),
        ]
        return case(branches)

    def read_text(self, column: str) -> str:
        return f"CAST({column} AS TEXT) COLLATE BINARY"

    def read_code(self, column: str) -> str:
        whole = f"CAST({column} AS INTEGER)"
        is_whole = f"TYPEOF({column}) = 'real' AND {column} = {whole}"
        return self.read_text(case([(is_whole, whole)], column))


class DuckDB(Dialect):
    name = "DuckDB"
    infinity = "'Infinity'::DOUBLE"
    has_nan = True
    is_strict = False
    divides_by_zero = True
    joins_subqueries = True
    joins_keep_order = False
    ignores_case = True

    def indicator(self, test: str) -> str:
        return self.as_double(test)

    def is_among(self, sql: str, texts: Sequence[str]) -> str:
        # IN and LIST_CONTAINS become a join, which shuffles the rows.
        return f"LIST_POSITION([{', '.join(map(self.text, texts))}], {sql}) > 0"

    def read_number(self, column: str) -> str:
        return self.without_nan(f"TRY_CAST({column} AS DOUBLE)")

    def read_time(self, column: str) -> str:
        # A plain timestamp would drop an offset, and a zoned one would assume the session's zone.
        text = f"CAST({column} AS TEXT)"
        zoned, plain = (f"EPOCH_US(TRY_CAST({column} AS {t})) / 864e8" for t in _TIMESTAMPS)
        branches = [
            (f"TYPEOF({column}) = 'TIMESTAMP WITH TIME ZONE'", zoned),
            (f"TYPEOF({column}) SIMILAR TO 'DATE|TIMESTAMP.*'", plain),
            (f"REGEXP_MATCHES({text}, '{_ISO_ZONED}')", zoned),
            (f"REGEXP_MATCHES({text}, '{_ISO}')", plain),
        ]
        return case(branches)

    def read_text(self, column: str) -> str:
        return f'CAST({column} AS TEXT) COLLATE "binary"'

    def read_code(self, column: str) -> str:
        is_number = f"REGEXP_MATCHES(TYPEOF({column}), '^(FLOAT|DOUBLE|DECIMAL)')"
        return self.read_text(_without_point_zero(column, is_number))


class PostgreSQL(Dialect):
    name = "PostgreSQL"
    double = "float8"
    infinity = "'Infinity'::float8"
    has_nan = True
    traps_overflow = True
    fence = "OFFSET 0"
    # The planner expects an unknown limit to keep a tenth of the rows. Three of them hold its
    # estimate below the cost at which it would spend minutes compiling a long query.
    late_fence = "LIMIT (SELECT NULL::bigint) /* no limit; holds off JIT compilation */"
    joins_keep_order = False
    max_columns = 1664
    max_name_bytes = 63

    def _finite(self, value: float) -> str:
        return repr(value).removesuffix(".0")

    def can_hold(self, value: str) -> bool:
        return "\0" not in value

    def _string(self, value: str) -> str:
        # The E form means the same whatever standard_conforming_strings is.
        quoted = super()._string(value)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def typed(self, literal: str) -> str:
        return literal if literal.endswith("float8") else f"{literal}::float8"

    def indicator(self, test: str) -> str:
        return f"({test})::int::float8"

    def is_number(self, column: str) -> str:
        is_typed = f"PG_TYPEOF({column}) NOT IN ('text', 'varchar', 'bpchar')"
        return f"{is_typed} OR {column}::text ~ '{_NUMBER}'"

    def read_time(self, column: str) -> str:
        zoned, plain = (f"EXTRACT(EPOCH FROM {column}::{t.lower()})" for t in _TIMESTAMPS)
        branches = [
            (f"PG_TYPEOF({column}) = 'timestamptz'::regtype", zoned),
            (f"PG_TYPEOF({column}) IN ('date', 'timestamp')", plain),
            (f"{column}::text ~ '{_ISO_ZONED}'", zoned),
            (f"{column}::text ~ '{_ISO}'", plain),
        ]
        return f"({case(branches)} * 1e6)::float8 / 864e8"

    def read_code(self, column: str) -> str:
        return _without_point_zero(column, f"PG_TYPEOF({column}) = 'numeric'::regtype")


def _without_point_zero(column: str, is_number: str) -> str:
    text = f"CAST({column} AS TEXT)"
    return case([(is_number, f"REGEXP_REPLACE({text}, '[.]0+$', '')")], text)


TESTED: dict[str, Dialect] = {
    "sqlite": SQLite(),
    "sqlite3": SQLite(),
    "duckdb": DuckDB(),
    "postgres": PostgreSQL(),
    "postgresql": PostgreSQL(),
}
