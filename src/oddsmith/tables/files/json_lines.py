"""JSON Lines, or one JSON array of objects."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.frames import frame_of_rows
from oddsmith.tables.files.joining import as_text, is_unusable
from oddsmith.tables.files.local import LocalFile
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.source import Chunk, Request, Source, Style, numbered


class JsonSource(Source):
    """Its columns are the keys that occur in its first block. Text is tidied as in a CSV file."""

    hand_typed = True
    style = Style(".")

    def __init__(self, file: LocalFile, head: bytes, options: ReadOptions) -> None:
        self.name, self._file, self._encoding = file.name, file, options.encoding
        self._is_array = head.lstrip().startswith(b"[")
        self.noun, self.within = "record" if self._is_array else "line", file.within
        self._dtypes: dict[str, pl.DataType] = {}
        self.columns = next(self._parse(Notes(), ())).frame.columns

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for chunk in self._parse(request.notes, request.columns):
            absent = pl.repeat(None, chunk.frame.height, eager=True)
            columns = [chunk.frame.get_column(n, default=absent).alias(n) for n in request.columns]
            columns = [
                as_text(c) if c.name in request.as_text and not is_unusable(c.dtype) else c
                for c in columns
            ]
            yield Chunk(pl.DataFrame(columns), chunk.positions)

    def _parse(self, notes: Notes, wanted: Sequence[str]) -> Iterator[Chunk]:
        blocks = (block for block, _ in self._file.text_blocks(self._encoding, notes))
        if self._is_array:
            yield from numbered([frame_of_rows(self._decode(b"".join(blocks), 1, list))])
            return
        start = 1
        for block in blocks:
            count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            numbers, frame = range(start, start + count), self._read(block, wanted)
            start = numbers.stop
            if frame is not None and frame.height == len(numbers):
                yield Chunk(frame, numbers)
                continue
            every = enumerate(block.split(b"\n"), numbers.start)
            lines = {n: line for n, line in every if line.strip()}
            if frame is None:
                # Slower, but it knows NaN and keys of mixed types, and it finds the faulty line.
                frame = frame_of_rows([self._decode(line, n, dict) for n, line in lines.items()])
            yield Chunk(frame, pl.Series(list(lines), dtype=pl.Int64))

    def _read(self, block: bytes, wanted: Sequence[str]) -> pl.DataFrame | None:
        """Finding the dtypes takes most of the time, so the last block's are tried first."""
        if wanted:
            with suppress(pl.exceptions.PolarsError):
                schema = {name: self._dtypes.get(name, pl.Null()) for name in wanted}
                return pl.read_ndjson(block, schema=schema)
        try:
            frame = pl.read_ndjson(block, infer_schema_length=None)
        except pl.exceptions.PolarsError:
            return None
        self._dtypes = {name: d for name, d in frame.schema.items() if not is_unusable(d)}
        return frame

    def _decode(self, text: bytes, line: int, expected: type) -> Any:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            reason = getattr(error, "msg", str(error))
            raise OddsmithError(
                f"Line {line} of {self.name} is not JSON: {quote(reason)}."
            ) from None
        if not all(isinstance(row, dict) for row in (value if expected is list else [value])):
            raise OddsmithError(f"Each row of {self.name} must be a JSON object (see line {line}).")
        return value
