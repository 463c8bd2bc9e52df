"""Stata and SPSS files, whose numbers may stand for labels."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import polars as pl

from oddsmith.errors import needing
from oddsmith.tables.files.joining import as_text
from oddsmith.tables.files.local import LocalFile
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.source import Chunk, Request, Source, numbered

# Large, since each batch of a compressed file is reached from its start.
_BATCH_CELLS = 4_000_000
_BYTES_A_CELL = 16  # they pass through Python's lists


class LabelledSource(Source):
    """`form` is "stata" or "spss", which are also the names of the extras that read them."""

    def __init__(self, file: LocalFile, form: str, options: ReadOptions) -> None:
        with needing("pyreadstat", form, f"Reading {file.name}"):
            import pyreadstat
        self.name, self._file, self._encoding = file.name, file, options.encoding
        self._library, self._form, self.within = pyreadstat, form, file.within
        _, meta = self._read(metadataonly=True, user_missing=True)
        self.columns, self._declared_missing = meta.column_names, meta.missing_ranges
        self._height = meta.number_rows
        self.value_labels = {
            name: {code: label for code, label in labels.items() if not isinstance(code, str)}
            for name, labels in meta.variable_value_labels.items()
        }

    def _read(self, **arguments: Any) -> tuple[pl.DataFrame, Any]:
        library, path = self._library, str(self._file.plain_path())
        read = library.read_dta if self._form == "stata" else library.read_sav
        try:
            frame, meta = read(path, encoding=self._encoding, output_format="dict", **arguments)
        except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
            raise self._file.damaged(error) from error
        return pl.DataFrame(frame, strict=False), meta

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for name in (name for name in request.columns if name in self._declared_missing):
            request.notes.add(
                "Codes that the file declares missing were read so in {}.", quote(name)
            )
        width = len(request.columns)
        cells = min(_BATCH_CELLS, request.budget.shard_bytes // 8 if request.budget else math.inf)
        is_small = request.holds((self._height or math.inf) * width * _BYTES_A_CELL)
        rows = 0 if is_small else max(int(cells) // width, 1)
        return numbered(self._frames(list(request.columns), rows))

    def _frames(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
        for offset in count(0, rows):
            frame, _ = self._read(usecols=columns, row_offset=offset, row_limit=rows)
            self._file.share_read = (offset + frame.height) / (self._height or math.inf)
            # These formats write missing text as an empty string.
            yield frame[columns].with_columns(pl.col(pl.String).replace("", None))
            if not rows or frame.height < rows:
                return


def label_codes(column: pl.Series, labels: Mapping[float, str], others: pl.Series) -> pl.Series:
    """Replace codes by their labels, in the order of the codes. The `others` are their own."""
    codes = pl.Series([*labels, *others.drop_nulls().unique()], dtype=pl.Float64).unique().sort()
    uses = Counter(labels.values())
    levels = []
    for code, spelt in zip(codes, as_text(codes), strict=True):
        label = labels.get(code) or spelt
        levels.append(f"{label} ({spelt})" if uses[label] > (code in labels) else label)
    return column.cast(pl.Float64).replace_strict(codes, levels, return_dtype=pl.Enum(levels))


def is_categorical(column: pl.Series, labels: Mapping[float, str], notes: Notes) -> bool:
    """Codes are categories if all have labels. Ages with a label for 99 are still ages."""
    present = column.drop_nulls().unique().sort()
    named = [code for code in present if code in labels]
    if 0 < len(named) < len(present):
        notes.add(
            f"Only some values of {quote(column.name)} have labels, so it was read as numbers "
            "(see --missing-values and --categories): {}.",
            *(f"{code:g} is {quote(labels[code])}" for code in named),
        )
    return 0 < len(named) == len(present)
