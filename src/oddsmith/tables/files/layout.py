"""Where a table starts among the first rows of a file or sheet, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.cells import is_mark, looks_like_value, unlike_values
from oddsmith.tables.files.names import column_names
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.numbers import UNIT_NAMES
from oddsmith.tables.files.options import ReadOptions

Row = list[str]
RULE = r"[-=:+| ]{3,}"  # a line drawn under a header
_DRAWN, _FENCE = re.compile(RULE), re.compile(r"```|sep=.?$", re.IGNORECASE)
_UNIT = re.compile(rf"[(\[].*[)\]]|[^\w?]+|{UNIT_NAMES}|\w+/\w+|years?|days?|units?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The shape of a table that people laid out."""

    header: Row  # as written; blanks if there is none
    columns: dict[str, int]  # each column's position in a row
    first_line: int  # where the data starts
    sample: list[Row]  # the first data rows, trimmed and all of one width
    advice: str  # for a column that is not found

    @property
    def width(self) -> int:
        return len(self.header)

    @property
    def unnamed(self) -> list[int]:
        """The positions that are no column: they have no name, and their first cells are empty."""
        return sorted(set(range(self.width)).difference(self.columns.values()))


class _Body:
    """What the rows safely below any title are like."""

    def __init__(self, rows: Sequence[Row], missing_values: Collection[str]) -> None:
        self.missing_values = missing_values
        typical = sorted(map(_filled, rows))[len(rows) * 3 // 4]
        full = [row for row in rows if 2 * _filled(row) > typical]
        self.rows = full[max(len(full) // 4, 1) :] or full
        columns = list(zip(*self.rows, strict=True))
        self.solid = [i for i, cells in enumerate(columns) if 2 * _filled(cells) >= len(cells)]
        self.numeric = [i for i, cells in enumerate(columns) if self._holds_values(cells)]
        wordy = set(self.solid).difference(self.numeric)
        self.labels = {i: Counter(row[i] for row in full) for i in wordy}

    def _holds_values(self, cells: Sequence[str]) -> bool:
        others = unlike_values(set(cells))
        if not others:
            return True
        counts = Counter(cells)
        values = len(cells) - sum(counts[cell] for cell in others)
        filled = (n for cell, n in counts.items() if not is_mark(cell, self.missing_values))
        return values > 0 and 2 * values >= sum(filled)

    def spans(self, row: Row) -> bool:
        """Whether a row is as wide as the table, as a title is not."""
        if (row[0].startswith("#") and _filled(row) < len(self.solid)) or row[0].endswith(":"):
            return _filled(row) >= max(len(self.solid), 3)
        # An index column often has no name.
        filled = sum(bool(row[i]) or i == 0 for i in self.solid)
        return 2 * filled > len(self.solid) and (_filled(row) > 1 or len(self.solid) <= 2)

    def words(self, row: Row) -> int:
        """How many different words a row has where the others have numbers."""
        others = unlike_values({row[i] for i in self.numeric})
        return sum(not is_mark(cell, self.missing_values) for cell in others)

    def recurring(self, row: Row) -> int:
        """How many of a row's labels other rows have too."""
        return sum(bool(row[i]) and seen[row[i]] > 1 for i, seen in self.labels.items())

    def has_values(self, row: Row) -> bool:
        return any(looks_like_value(row[i]) for i in self.numeric)

    def is_gappy_data(self, row: Row) -> bool:
        """Whether a row that is too narrow for the table is a data row with gaps, not a title."""
        return (self.has_values(row) or self.recurring(row) > 0) and not self.words(row)

    def is_header(self, row: Row) -> bool:
        if words := self.words(row):
            return 2 * words >= len(self.numeric) or not self.recurring(row)
        if not self.has_values(row):
            return 2 * self.recurring(row) <= len(self.labels) and bool(self.labels)
        # Its names are numbers: years, wavelengths, or the positions that pandas writes.
        names = [row[i] for i in self.numeric if row[i]]
        if re.match(r"0 1 2\b|(19|20)\d\d ", " ".join(names)):
            start = int(names[0])
            if names == [str(start + step) for step in range(len(names))]:
                return True
        has_classes = any(10 * len(seen) <= seen.total() for seen in self.labels.values())
        return has_classes and not self.recurring(row) and len(set(names)) == len(names)

    def describes_columns(self, row: Row) -> bool:
        """Whether a row below the header holds units or descriptions."""
        if self.has_values(row) or self.recurring(row) or not (self.words(row) or "-" in row):
            return False
        in_words = self.words(row) > 2 and len(self.rows) > 3
        return in_words or _has_only_units(row)


def find_layout(
    head: Sequence[tuple[int, Row]],
    name: str,
    place: Callable[[int], str],
    options: ReadOptions,
    notes: Notes,
) -> Layout:
    """Find the header and the first data row among a table's first rows, given with their lines."""
    trimmed = {line: [cell.strip() for cell in cells] for line, cells in head}
    trimmed = {line: cells for line, cells in trimmed.items() if _has_content(cells)}
    if not trimmed:
        raise OddsmithError(f"{name} is empty.")
    widest = max(map(len, trimmed.values()))
    rows = {line: cells + [""] * (widest - len(cells)) for line, cells in trimmed.items()}
    from_header = [row for line, row in rows.items() if line >= (options.header_line or 0)]
    if options.header_line and options.header_line not in rows:
        raise OddsmithError(f"{name} has no names on {place(options.header_line)} (--header-line).")
    body = _Body(from_header, options.missing_values)

    if options.header_line is None:
        prose = {line for line, cells in head if any(cell.startswith(" ") for cell in cells[1:])}
        start, has_header = _find_start(rows, body, prose)
    else:
        start, has_header = options.header_line or min(rows), bool(options.header_line)
    data = [line for line in rows if line > start or (line == start and not has_header)]
    while has_header and len(data) > 1 and body.describes_columns(rows[data[0]]):
        notes.add("Skipped units or descriptions below the header: {}.", place(data.pop(0)))
    if above := [line for line in rows if line < start]:
        title = quote(next(filter(None, rows[above[0]])))
        notes.add(f"The table starts on {place(start)}; what is above it ({title}) was skipped.")

    usual = Counter(len(trimmed[line]) for line in data or [start]).most_common(1)[0][0]
    header = _header(trimmed[start], usual, [rows[line] for line in data]) if has_header else []
    width = len(header) or max(usual, len(trimmed[start]))
    sample = [rows[line][:width] for line in data]
    header = header or [""] * width
    used = [i for i in range(width) if header[i] or any(row[i] for row in sample)]
    names = column_names(header, notes)
    advice = f"The names were read from {place(start)}; --header-line chooses another."
    if has_header:
        for position in (i for i in used if not header[i]):
            notes.add("Columns without a name are called by their position: {}.", names[position])
    else:
        used = list(range(used[0], used[-1] + 1))
        advice = (
            f"No header was read, so the columns are called {names[used[0]]} to "
            f"{names[used[-1]]}. If {place(start)} holds their names, pass --header-line {start}."
        )
        notes.add(advice if options.header_line is None else advice.partition(" If ")[0])
    first_line = data[0] if data and (len(used) > 1 or not has_header) else start + 1
    return Layout(header, {names[i]: i for i in used}, first_line, sample, advice)


def _find_start(rows: dict[int, Row], body: _Body, prose: Collection[int]) -> tuple[int, bool]:
    """Return the table's first line, and whether it is a header."""
    wide = [line for line, row in rows.items() if body.spans(row)] or list(rows)
    # Export details, group names and a title with commas can be as wide as the table.
    best, plain_rows = wide[0], 0
    for line in wide[1:]:
        row, words = rows[line], body.words(rows[line])
        after_gap = line - 1 not in rows and line + 1 in rows
        names_more = (words, _filled(row)) > (body.words(rows[best]), _filled(rows[best]))
        if (
            (names_more or after_gap or (best in prose and line not in prose))
            and 2 * words > len(body.numeric)
            and not (body.recurring(row) or body.has_values(row))
            and not _has_only_units(row)
        ):
            best = line
        plain_rows += not words and _filled(row) >= len(body.solid)
        if plain_rows > 2:
            break
    if body.is_header(rows[best]):
        return best, True
    if best - 1 in rows and body.words(rows[best - 1]) > 1:
        return best - 1, True  # names, though too few for the rows
    return next((n for n in rows if n < best and body.is_gappy_data(rows[n])), best), False


def _header(cells: Row, usual_width: int, sample: list[Row]) -> Row:
    """Line the header up with the rows below it."""
    if cells[0] == "#" and len(cells) == usual_width + 1:  # "# a b c", as NumPy writes it
        return cells[1:]
    cells = [cells[0].removeprefix("# "), *cells[1:]]
    if len(cells) == usual_width - 1 and all(row[usual_width - 1] for row in sample):
        row_names = {row[0] for row in sample}
        if len(row_names) == len(sample):  # R leaves the column of row names out of the header
            return ["", *cells]
    if any(any(row[len(cells) : usual_width]) for row in sample):
        return cells  # The rows will be refused, since it is not known which cells lack a name.
    return cells + [""] * (usual_width - len(cells))


def _has_only_units(row: Row) -> bool:
    units = [cell for cell in row if cell]
    # A column may well be called g or m.
    return all(map(_UNIT.fullmatch, units)) and not all(len(u) == 1 and u.isalpha() for u in units)


def _has_content(cells: Row) -> bool:
    return not all(map(_DRAWN.fullmatch, filter(None, cells))) and not _FENCE.match(cells[0])


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")
