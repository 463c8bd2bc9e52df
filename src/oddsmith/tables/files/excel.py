"""A sheet of a workbook: xlsx, xls, xlsb or ods."""

from collections.abc import Iterator
from typing import Any

import fastexcel
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.clutter import data_rows
from oddsmith.tables.files.dates import shown_order
from oddsmith.tables.files.inference import note_missing
from oddsmith.tables.files.layout import find_layout
from oddsmith.tables.files.local import LocalFile
from oddsmith.tables.files.names import Names
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.numbers import cast_plain, shown_decimal
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.source import Chunk, Request, Source, Style
from oddsmith.tables.wording import quoted

_SAMPLE_ROWS = 200
# Excel stores 1.5, and never 1.50: such a cell is text that someone typed.
_TYPED_NUMBER = r"\.\d*0$"


class ExcelSource(Source):
    """One sheet, held as a grid of text, since any of its cells may be a title or a stray word."""

    hand_typed = True

    def __init__(self, file: LocalFile, options: ReadOptions) -> None:
        self.name, self.options, self._notes = file.name, options, Notes()
        try:
            with file.open() as stream:
                book = fastexcel.read_excel(stream.read())
            sheet, grid = self._choose_sheet(book)
            self._grid = _with_all_digits(grid, _load(book, sheet, "float"))
        except fastexcel.FastExcelError as error:
            raise file.damaged(error) from error
        self.within = f" of sheet {quote(sheet)}" * (len(book.sheet_names) > 1) + file.within
        head = self._grid.head(_SAMPLE_ROWS + (options.header_line or 0)).fill_null("")
        rows = [(line, list(cells)) for line, cells in enumerate(head.iter_rows(), 1)]
        self._layout = find_layout(rows, self.name, self.place, options, self._notes)
        self.columns, self.advice = list(self._layout.columns), self._layout.advice
        typed = [c for c in zip(*self._layout.sample, strict=True) if "," in "".join(c)]
        order = shown_order(self._layout.sample)
        self.style = Style(shown_decimal(typed), order)

    def _choose_sheet(self, book: Any) -> tuple[str, pl.DataFrame]:
        names, wanted = book.sheet_names, self.options.sheet
        if wanted is not None:
            found = Names(names, self.name).matches(str(wanted))
            if not found and str(wanted).isdecimal() and 0 < int(wanted) <= len(names):
                found = [names[int(wanted) - 1]]
            if len(found) != 1:
                raise OddsmithError(f"{self.name} has no sheet {wanted!r}. It has {quoted(names)}.")
            return found[0], _load(book, found[0], "string")
        grids = {name: _load(book, name, "string") for name in names}
        sizes = {name: sum(column.count() for column in grid) for name, grid in grids.items()}
        largest = max(sizes, key=sizes.__getitem__)
        # Notes and code books are small beside their data.
        tables = [n for n in names if 4 * sizes[n] > sizes[largest] and min(grids[n].shape) > 1]
        if len(tables) > 1:
            raise OddsmithError(
                f"{self.name} has tables on the sheets {quoted(tables)}. Choose one with --sheet."
            )
        chosen = tables[0] if tables else largest
        if sum(map(bool, sizes.values())) > 1:
            self._notes.add(f"The sheet {quote(chosen)} was read; --sheet chooses another.")
        return chosen, grids[chosen]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        request.notes.extend(self._notes)
        layout = self._layout
        grid = self._grid[layout.first_line - 1 :]
        lines = pl.int_range(layout.first_line, layout.first_line + grid.height, eager=True)
        keep = data_rows(grid, lines, layout, True, self.place, request.notes)
        columns = []
        for name in request.columns:
            column = grid.to_series(layout.columns[name]).filter(keep).alias(name)
            is_text = name in request.as_text or column.str.contains(_TYPED_NUMBER).any()
            plain = None if is_text else cast_plain(column, ".", self.options.missing_values)
            if plain and plain[0].count():
                column = plain[0]
                note_missing(request.notes, name, plain[1])
            columns.append(column)
        yield Chunk(pl.DataFrame(columns), lines.filter(keep))


def _load(book: Any, sheet: str, dtype: str) -> pl.DataFrame:
    return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))


def _with_all_digits(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """Restore the digits that fastexcel rounds away when it writes a number as text."""
    columns = []
    for cells, exact in zip(text, numbers, strict=True):
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        cells = exact.cast(pl.String).zip_with(rounded, cells) if rounded.any() else cells
        columns.append(cells.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    return pl.DataFrame(columns)
