"""A LazyFrame's rows, in bounded memory.

Polars' own stream holds several row groups of every column. So where the query allows, a few
columns are read at a time: slice by slice, or each to a temporary file that is then sliced.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import IO

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.source import Request, Source

_COLUMNS_AT_ONCE, _MOST_GROUPS = 3, 64
_MOST_FILES = 100  # each slice is found by counting through the files before it
_MOST_ROWS = 1 << 18
_ROWS_OF_A_STREAM = 1 << 15
_BYTES_OF_TEXT = 64  # a guess, for each cell
_ONE_AT_A_TIME = (
    "POLARS_MAX_CONCURRENT_SCANS",
    "POLARS_RECORD_BATCH_PREFETCH_SIZE",
    "POLARS_ROW_GROUP_PREFETCH_SIZE",
)
_SCAN = r"(?im)^ *(\w+) SCAN \[.*?(?:(\d+) other sources)?\]$"
# The lines of a plan whose rows come in the same order at each run.
_IN_ORDER = re.compile(
    r" *((?i:parquet|ipc) SCAN \[(?!.*://)|simple π|\[|FILTER|FROM|SELECT|WITH_COLUMNS|PROJECT"
    r"|SLICE|ROW INDEX|ESTIMATED|(END )?UNION\[maintain_order: true|PLAN \d|$)"
)
_BY_CHANCE = re.compile(r"(?i)python|udf|shuffle|sample|rank|unique|mode|sort|top_k|counts|:\w+\(")


def height_of(frame: pl.LazyFrame) -> int:
    return int(frame.select(pl.len()).collect().item())


def stream(frame: pl.LazyFrame, request: Request, source: Source) -> Iterator[pl.DataFrame]:
    names = list(request.columns)
    frame = frame.select(pl.selectors.by_name(names))
    step, sliced = request.rows_at_once(8 * len(names)), _sliced_form(frame)
    # A slice of Parquet decodes its whole row group. A fit uses the disk anyway; batches must not.
    by_disk = bool(request.budget) and sliced != "ipc" and _is_repeatable(frame)
    if not (sliced or by_disk):
        yield from frame.collect_batches(chunk_size=min(step, _ROWS_OF_A_STREAM))
        return
    with nullcontext() if sliced else _reading_little_ahead():
        height = height_of(frame)
    n_text = frame.collect_schema().dtypes().count(pl.String())
    # However few rows a filter passes, Polars would hold the row groups that they come from.
    scanned = [] if sliced else re.findall(r"(?m)^ *ESTIMATED ROWS: (\d+)$", frame.explain())
    if request.holds(
        max([height, *map(int, scanned)]) * (8 * len(names) + _BYTES_OF_TEXT * n_text)
    ):
        yield frame.collect()
        return
    width = max(_COLUMNS_AT_ONCE, -(-len(names) // _MOST_GROUPS))
    starts = range(0, len(names), width)
    groups = [frame.select(pl.selectors.by_name(names[i : i + width])) for i in starts]
    step = min(2 * step, _MOST_ROWS)
    with ExitStack() as files:
        if by_disk:
            groups = [_on_disk(group, height, step, files) for group in groups]
        for start in range(0, height, step):
            source.share_read = start / height
            yield pl.DataFrame([c for group in groups for c in group.slice(start, step).collect()])


def _sliced_form(frame: pl.LazyFrame) -> str | None:
    """The format of the few files, if Polars would read only a slice's own part of them."""
    plan = frame.slice(1, 1).explain()
    scans = re.findall(_SCAN, plan)
    if len(scans) != 1 or not re.search(r"SLICE: Positive \{ offset: 1, len: 1 ", plan):
        return None
    form, others = scans[0][0].lower(), int(scans[0][1] or 0)
    return form if form in ("parquet", "ipc") and others < _MOST_FILES else None


def _is_repeatable(frame: pl.LazyFrame) -> bool:
    """Whether it reads columnar files on this machine, and gives the same rows at each run."""
    plan = frame.explain()
    functions = re.sub(r'"[^"]*"|SCAN \[.*', "", plan)
    return all(map(_IN_ORDER.match, plan.split("\n"))) and not _BY_CHANCE.search(functions)


def _on_disk(frame: pl.LazyFrame, height: int, step: int, files: ExitStack) -> pl.LazyFrame:
    """The same rows, from a file without a name."""
    try:
        file: IO[bytes] = files.enter_context(tempfile.TemporaryFile(prefix="oddsmith-"))  # noqa: SIM115
        with _reading_little_ahead():
            frame.sink_ipc(file, compression="uncompressed", record_batch_size=step)
    except OSError as error:
        raise OddsmithError(
            f"The data is larger than `memory_limit`, and cannot be copied to "
            f"{tempfile.gettempdir()}: {error}. Free some room there, set TMPDIR to a folder on a "
            "larger disk, or raise `memory_limit`."
        ) from None
    file.seek(0)
    if height_of(copy := pl.scan_ipc(file)) != height:
        raise OddsmithError(
            "The table's rows changed while they were being read. Leave its files as they are "
            "meanwhile, or save the rows with sink_parquet and give that file."
        )
    return copy


@contextmanager
def _reading_little_ahead() -> Iterator[None]:
    """Polars takes these settings only from the environment, as each query starts."""
    unset = [name for name in _ONE_AT_A_TIME if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "1"))
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
