"""A LazyFrame's rows, in bounded memory."""

import re
from collections.abc import Iterator

import polars as pl

from oddsmith.tables.files.source import Request, Source

_COLUMNS_AT_ONCE = 4
_MOST_FILES = 100  # each slice is found by counting through the files before it
_MOST_ROWS = 1 << 18
_ROWS_OF_A_STREAM = 1 << 15


def height_of(frame: pl.LazyFrame) -> int:
    return int(frame.select(pl.len()).collect().item())


def stream(frame: pl.LazyFrame, request: Request, source: Source) -> Iterator[pl.DataFrame]:
    """Polars' own stream holds several row groups of every column, so slices are better."""
    names = list(request.columns)
    frame = frame.select(pl.selectors.by_name(names))
    step = request.rows_at_once(8 * len(names))
    if not _slices_cheaply(frame):
        yield from frame.collect_batches(chunk_size=min(step, _ROWS_OF_A_STREAM))
        return
    height, has_text = height_of(frame), pl.String in frame.collect_schema().dtypes()
    if request.holds((64 if has_text else 8) * height * len(names)):
        yield frame.collect()
        return
    step = min(2 * step, _MOST_ROWS)
    groups = [names[i : i + _COLUMNS_AT_ONCE] for i in range(0, len(names), _COLUMNS_AT_ONCE)]
    for start in range(0, height, step):
        source.share_read = start / height
        wanted = (frame.select(pl.selectors.by_name(group)).slice(start, step) for group in groups)
        yield pl.DataFrame([column for some in wanted for column in some.collect()])


def _slices_cheaply(frame: pl.LazyFrame) -> bool:
    """Whether Polars would read only a slice's own part of a few Parquet or Arrow files."""
    plan = frame.slice(1, 1).explain()
    scans = re.findall(r"(?im)^ *(\w+) SCAN \[.*?(?:(\d+) other sources)?\]$", plan)
    if len(scans) != 1 or not re.search(r"SLICE: Positive \{ offset: 1, len: 1 ", plan):
        return False
    return scans[0][0].lower() in ("parquet", "ipc") and int(scans[0][1] or 0) < _MOST_FILES
