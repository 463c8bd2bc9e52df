"""Results to a file or to standard output, whole or not at all."""

import gzip
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.joining import is_unusable
from oddsmith.tables.files.notes import quote

_SHEET_ROWS = 1_048_576
_CELL_LENGTH = 32_767
_TEXT = pl.selectors.by_dtype(pl.String) | pl.selectors.categorical() | pl.selectors.enum()


@contextmanager
def atomic_write(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block ends without error.

    Refuses, on entry, a `path` that is one of `inputs`.
    """
    target = Path(path).expanduser()
    if target.is_dir():
        raise OddsmithError(f"{path} is a folder. Name a file to write.")
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        yield target
        return
    if target.exists() and any(given.exists() and target.samefile(given) for given in inputs):
        raise OddsmithError(f"{path} is an input, and would be lost. Choose another name.")
    target = target.resolve()
    draft = target.with_name(f".oddsmith-{secrets.token_hex(6)}{target.suffix}")
    try:
        if target.exists():
            target.open("ab").close()  # a read-only file stays as it is
        draft.touch(exist_ok=False)
    except OSError as error:
        reason = error.strerror if target.parent.is_dir() else "its folder does not exist"
        raise OddsmithError(f"{path} cannot be written: {reason}.") from error
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("ab") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_batches(
    batches: Iterable[pl.DataFrame],
    path: str | os.PathLike[str] | None,
    inputs: Iterable[Path] = (),
) -> int:
    """Write frames of one schema in the format that `path` ends in, and count their rows.

    None or "-" writes CSV to standard output. The path is checked before a batch is drawn.
    """
    rows = 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for batch in batches:
            rows += batch.height
            yield batch

    if path is None or path == "-":
        _print(delimited_text(counted(), ","))
        return rows
    name = Path(path).name.lower()
    packed, suffix = name.endswith(".gz"), Path(name.removesuffix(".gz")).suffix
    if suffix not in _TEXT_FORMS and (packed or suffix not in _WRITERS):
        raise OddsmithError(
            f"{path} does not end in a format that can be written: .csv, .tsv or .jsonl "
            "(with or without .gz), .parquet, .arrow or .xlsx."
        )
    with atomic_write(path, inputs) as draft:
        if suffix in _WRITERS:
            _WRITERS[suffix](counted(), draft)
        else:
            with draft.open("wb") as file:
                stream = gzip.GzipFile("", "wb", 3, file) if packed else file
                with stream:
                    stream.writelines(text.encode() for text in _TEXT_FORMS[suffix](counted()))
    return rows


def _print(texts: Iterator[str]) -> None:
    # A terminal would obey the control characters in a cell.
    controls = dict.fromkeys({*range(32), *range(127, 160)} - {9, 10}, "\ufffd")
    sys.stdout.flush()
    for text in texts:
        if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
            sys.stdout.write(text.translate(controls))
        else:
            sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()


def _inert(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run as a formula. -5 is no formula."""
    text = text.cast(pl.String)
    risky = text.str.contains(r"^\s*[=+\-@].|^[\t\r]") & ~text.str.contains(
        r"^ *[+-][\d.,]+(?i:e[+-]?\d+)?$"
    )
    return pl.when(risky).then("'" + text).otherwise(text)


def _flat(batch: pl.DataFrame) -> pl.DataFrame:
    for name, dtype in batch.schema.items():
        if is_unusable(dtype) or dtype == pl.Duration:
            raise OddsmithError(f"Column {quote(name)} does not fit in cells. Write to Parquet.")
    return batch


def delimited_text(batches: Iterator[pl.DataFrame], separator: str) -> Iterator[str]:
    for number, batch in enumerate(batches):
        safe = _flat(batch).with_columns(_inert(_TEXT).name.keep())
        safe.columns = pl.select(_inert(pl.lit(pl.Series(batch.columns)))).to_series().to_list()
        yield safe.write_csv(separator=separator, include_header=number == 0)


def _json_lines(batches: Iterator[pl.DataFrame]) -> Iterator[str]:
    return (batch.write_ndjson() for batch in batches)


def _write_columnar(batches: Iterator[pl.DataFrame], path: Path, parquet: bool) -> None:
    # Polars cannot append to these formats, so the batches wait on disk rather than in memory.
    beside = path.parent if path.is_file() else None
    with tempfile.TemporaryDirectory(prefix=".oddsmith-", dir=beside) as folder:
        parts = []
        for number, batch in enumerate(batches):
            batch.write_ipc(part := Path(folder, str(number)), compression="lz4")
            parts.append(pl.scan_ipc(part, glob=False))
        whole = pl.concat(parts, how="vertical_relaxed")
        with path.open("wb") as file:
            whole.sink_parquet(file) if parquet else whole.sink_ipc(file)


def _write_sheet(batches: Iterator[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    # Held until the end, so that too many rows are refused before the slow work.
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(_flat(batch))
        if sum(map(len, held)) >= _SHEET_ROWS:
            raise OddsmithError(f"A sheet holds {_SHEET_ROWS - 1:,} rows. Write to CSV or Parquet.")
        if any((c.str.len_chars() > _CELL_LENGTH).any() for c in batch if c.dtype == pl.String):
            raise OddsmithError(
                f"A cell holds {_CELL_LENGTH:,} characters. Write to CSV or Parquet."
            )
    settings = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with xlsxwriter.Workbook(path, settings) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, held[0].width - 1, 18)
        sheet.write_row(0, 0, held[0].columns)
        for line, row in enumerate((row for batch in held for row in batch.iter_rows()), 1):
            sheet.write_row(line, 0, row)


_TEXT_FORMS: dict[str, Callable[[Iterator[pl.DataFrame]], Iterator[str]]] = {
    **dict.fromkeys([".csv", ".txt", ""], partial(delimited_text, separator=",")),
    ".tsv": partial(delimited_text, separator="\t"),
    **dict.fromkeys([".jsonl", ".ndjson"], _json_lines),
}
_WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], Path], None]] = {
    ".parquet": partial(_write_columnar, parquet=True),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], partial(_write_columnar, parquet=False)),
    ".xlsx": _write_sheet,
}
