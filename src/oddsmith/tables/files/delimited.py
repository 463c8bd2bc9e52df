"""CSV and its kin, read block by block: plain numbers natively, and the rest as text."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress

import numpy as np
import polars as pl

from oddsmith.tables.files.cells import without_marks
from oddsmith.tables.files.clutter import NO_DATA, data_rows, may_be_footer
from oddsmith.tables.files.dates import shown_order
from oddsmith.tables.files.inference import note_missing, plain_values
from oddsmith.tables.files.layout import find_layout
from oddsmith.tables.files.local import LocalFile
from oddsmith.tables.files.notes import Notes
from oddsmith.tables.files.numbers import CODE, cast_plain, may_group_by_points, shown_decimal
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.records import Records, split_records
from oddsmith.tables.files.separators import detect_separator
from oddsmith.tables.files.source import Chunk, Request, Source, Style, ahead

_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 1 << 17
_CODE = re.compile(CODE, re.MULTILINE)
_WHOLE_NUMBERS = re.compile(r"(?:[+-]?[0-9]++\n)++")
_PADDED = r"(?:^|[^0-9.])0[0-9]{2}"  # may be a code, which only its text shows
_WIDE, _WIDE_BLOCK_BYTES = 400, 12 << 20


class DelimitedSource(Source):
    """A text file of rows. `head` is its first lines."""

    hand_typed = True
    noun = "line"

    def __init__(self, file: LocalFile, head: bytes, options: ReadOptions) -> None:
        self.name, self.file, self.options = file.name, file, options
        self.within = file.within
        # Long lines say as much in fewer rows.
        wanted = min(_SAMPLE_ROWS, 15 + head.count(b"\n", 0, _SAMPLE_BYTES))
        head = _first_lines(head, wanted + (options.header_line or 0))
        self.separator = options.separator or detect_separator(head)
        records = next(split_records(iter([(head, True)]), self.separator))
        rows = [(int(line), records.cells(i)) for i, line in enumerate(records.lines)]
        self._layout_notes = Notes()
        self.layout = find_layout(rows, self.name, self.place, options, self._layout_notes)
        self.columns, self.advice = list(self.layout.columns), self.layout.advice
        if len(self.columns) == 1 and not options.separator:
            self.advice += " If the file has several columns, pass --separator."
        self.sample = [[row[i] for row in self.layout.sample] for i in range(self.layout.width)]
        self.style = self._style()

    def _style(self) -> Style:
        shown = shown_decimal(self.sample)
        grouped = shown is None and any(map(may_group_by_points, self.sample))
        doubt = self.separator == ";" or shown == "," or grouped
        if self.separator == ",":
            shown = None if doubt else "."  # "1,2" may be a list: judge it by its column
        order = shown_order(self.layout.sample)
        return Style(self.options.decimal or shown, order, doubt)

    def chunks(self, request: Request) -> Iterator[Chunk]:
        request.notes.extend(self._layout_notes)
        parser = _Parser(self, request)
        # Each block costs a little for each column.
        size = None if self.layout.width < _WIDE else _WIDE_BLOCK_BYTES
        blocks = self.file.text_blocks(self.options.encoding, decoding := Notes(), size)
        measured = split_records(blocks, self.separator)
        with closing(blocks), closing(ahead(measured) if self.file.is_large else measured) as every:
            for records in every:
                if len(records := records.from_line(self.layout.first_line)):
                    yield parser.parse(records)
        request.notes.extend(decoding)


def _first_lines(head: bytes, count: int) -> bytes:
    """Return so many lines, and a few more if they end within quotes."""
    lines = head.split(b"\n", count + 50)[:-1]
    open_quotes = np.cumsum([line.count(b'"') for line in lines]) % 2
    closed = np.flatnonzero(open_quotes[count - 1 :] == 0)
    return b"\n".join(lines[: count + (closed[0] if len(closed) else 0)]) + b"\n"


def _collected(scan: pl.LazyFrame, keys: list[str]) -> pl.DataFrame:
    """A selection costs as much for each column as parsing some hundreds of its cells."""
    return (scan if keys == scan.collect_schema().names() else scan.select(keys)).collect()


class _Parser:
    """Parses the blocks of one pass, and learns from each how to parse the next."""

    def __init__(self, source: DelimitedSource, request: Request) -> None:
        self.source, self.notes, self.layout = source, request.notes, source.layout
        style = source.style
        self.decimal = style.decimal or (None if style.may_group_by_points else ".")
        # Polars knows the columns by position, so that no name can confuse it.
        self.names = {f"column_{self.layout.columns[name]}": name for name in request.columns}
        self.text_schema = {f"column_{i}": pl.String() for i in range(self.layout.width)}
        self.numeric: dict[str, pl.DataType] = {}
        self.marks: dict[str, str] = {}
        self.least: dict[str, int] = {}
        mark = re.escape(self.decimal or ".")
        self.fractions = re.compile(rf"(?:[+-]?[0-9]*+{mark}?[0-9]*+(?:[eE][+-]?[0-9]+)?\n)++")
        for key, name in self.names.items():
            if name not in request.as_text:
                self._plan(key, source.sample[self.layout.columns[name]])

    def _plan(self, key: str, sample: list[str]) -> None:
        """Choose a native type for a column whose first cells are plain numbers."""
        cells = without_marks(sample, self.source.options.missing_values)
        joined = "\n".join(cells) + "\n"
        if not cells or _CODE.search(joined):
            return
        if _WHOLE_NUMBERS.fullmatch(joined):
            self.numeric[key] = pl.Int64()
            # Among numbers of one length, a smaller one may have had a leading zero.
            if len(set(map(len, cells))) == 1 and len(cells[0]) > 2 and cells[0].isdigit():
                self.least[key] = 10 ** (len(cells[0]) - 1)
        elif self.decimal and self.fractions.fullmatch(joined):
            self.numeric[key] = pl.Float64()

    def parse(self, records: Records) -> Chunk:
        regular = (records.widths == self.layout.width).all()
        if regular and not (records.last and may_be_footer(records.cells(len(records) - 1))):
            for parse in (self._parse_natively, self._parse_and_mend):
                with suppress(pl.exceptions.ComputeError):
                    if (frame := parse(records)) is None:
                        break
                    return Chunk(frame.rename(self.names), pl.Series(records.lines))
        return self._parse_as_text(records)

    def _scan(self, records: Records, native: bool, lenient: bool = False) -> pl.LazyFrame:
        return pl.scan_csv(
            records.text,
            has_header=False,
            separator=records.separator,
            schema=self.text_schema | self.numeric if native else self.text_schema,
            null_values=self.marks if native and self.marks else None,
            decimal_comma=native and self.decimal == ",",
            ignore_errors=lenient,
            truncate_ragged_lines=True,
            extra_columns="ignore",
            missing_columns="insert",
        )

    def _parse_natively(self, records: Records, lenient: bool = False) -> pl.DataFrame | None:
        """The quick way. Returns None, or raises, if the block holds anything unusual."""
        if self.decimal == "," and b"." in records.text:
            return None  # Polars would take a thousands point for a decimal one.
        unnamed = [f"column_{position}" for position in self.layout.unnamed]
        frame = _collected(self._scan(records, True, lenient), [*self.names, *unnamed])
        if any((frame.drop_in_place(key).str.strip_chars() != "").any() for key in unnamed):
            return None
        if any((frame[key] < least).any() for key, least in self.least.items()):
            return None
        return frame if self._is_all_data(frame) else None

    def _is_all_data(self, frame: pl.DataFrame) -> bool:
        """Whether each row has a cell that shows it to be neither blank nor another header."""
        if not all(frame.get_column(key).has_nulls() for key in self.numeric):
            return True
        unsure = pl.int_range(frame.height, eager=True)
        for key in sorted(self.names, key=lambda key: key not in self.numeric):
            cells = frame.get_column(key).gather(unsure)
            is_idle = cells.is_null()
            if key not in self.numeric:
                words = cells.str.strip_chars()
                is_idle |= words.is_in(["", *self.layout.header]) | words.str.contains(NO_DATA)
            if (unsure := unsure.filter(is_idle)).is_empty():
                return True
        return False

    def _parse_and_mend(self, records: Records) -> pl.DataFrame | None:
        """For a few cells that were not foreseen: marks for missing, or a first fraction."""
        whole = pl.Int64() in self.numeric.values()
        if whole and pl.Series([records.text.decode()]).str.contains(_PADDED).any():
            return None
        if (frame := self._parse_natively(records, lenient=True)) is None:
            return None
        numbers = [plain_values(frame[key], ()) for key in self.numeric]
        gappy, mended = [column for column in numbers if column.has_nulls()], []
        texts = _collected(self._scan(records, native=False), [column.name for column in gappy])
        for column, text in zip(gappy, texts, strict=True):
            rows = column.is_null().arg_true()
            if (values := self._cast(text.gather(rows))).dtype == pl.String:
                return None
            dtype = self.numeric[column.name]
            mended.append(column.cast(dtype).scatter(rows, values.cast(dtype)))
        return frame.with_columns(mended)

    def _parse_as_text(self, records: Records) -> Chunk:
        grid, lines = self._scan(records, native=False).collect(), pl.Series(records.lines)
        keep = data_rows(grid, lines, self.layout, records.last, self.source.place, self.notes)
        frame = grid.select(*self.names).filter(keep)
        frame = frame.with_columns(self._cast(frame[key]) for key in list(self.numeric))
        faults = self._check_widths(records, keep.arg_true().to_numpy())
        return Chunk(frame.rename(self.names), lines.filter(keep), faults)

    def _cast(self, text: pl.Series) -> pl.Series:
        key = text.name
        plain = cast_plain(text, self.decimal, self.source.options.missing_values)
        if plain is None:
            for plan in (self.numeric, self.marks, self.least):
                plan.pop(key, None)
            return text
        values, found = plain
        note_missing(self.notes, self.names[key], found)
        if found:
            self.marks[key] = found[0]
        if values.dtype.is_float():
            self.numeric[key] = values.dtype
        if key in self.least and (values < self.least[key]).any():
            del self.least[key]
        return values

    def _check_widths(self, records: Records, kept: np.ndarray) -> dict[int, str]:
        """Note the short rows. Return the rows that have more cells than there are columns."""
        widths, width, faults = records.widths[kept], self.layout.width, {}
        short = widths <= max(self.layout.columns.values())
        if records.separator != " ":
            sentence = "Rows with too few cells were taken to lack the last ones: {}."
            self.notes.add_rows(sentence, records.lines[kept[short]], self.source.place)
            short[:] = False
        # Between spaces, an empty cell leaves no trace of which column it was in.
        for row in np.flatnonzero(short | (widths > width)).tolist():
            if short[row] or "".join(records.cells(kept[row])[width:]).strip():
                faults[row] = f"has {widths[row]} cells, but the table has {width} columns"
        return faults
