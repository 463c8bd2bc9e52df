"""From whatever a user passes as data to a reader for it. A file's contents tell its format."""

import difflib
import glob
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.shards import is_dask
from oddsmith.tables.files.columnar import ColumnarSource
from oddsmith.tables.files.delimited import DelimitedSource
from oddsmith.tables.files.frames import frame_source
from oddsmith.tables.files.json_lines import JsonSource
from oddsmith.tables.files.labelled import LabelledSource
from oddsmith.tables.files.libsvm import SparseReader, is_libsvm
from oddsmith.tables.files.local import Files, LocalFile
from oddsmith.tables.files.notes import Notes
from oddsmith.tables.files.options import ReadOptions
from oddsmith.tables.files.origins import DaskOrigin, Origin
from oddsmith.tables.files.reader import TableReader
from oddsmith.tables.files.scheduling import Cluster
from oddsmith.tables.files.source import Source

_HEAD_BYTES = 1 << 18
_HEAD_LINES = 30
_SIGNATURES = {
    "parquet": rb"PAR1[\0-\x1f(]",
    "arrow": rb"ARROW1\0",
    "arrow stream": rb"\xff{4}",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "spss": rb"\$FL[23]",
    "stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01[\0-\x1f]",
}


def open_table(
    data: Any, options: ReadOptions | None = None, scheduler: Any = None
) -> TableReader | SparseReader:
    """Open a path, a glob, a list of paths, "-" (standard input), a frame or a Dask frame.

    Only the start of a file is read, where its format allows. LIBSVM text gives a `SparseReader`.
    With a `scheduler` (a Dask scheduler's address, or a client), its workers read the rows.
    """
    options = options or ReadOptions()
    if is_dask(data):
        cluster = None if scheduler is None else Cluster(scheduler)
        return TableReader(DaskOrigin(data, cluster), options)
    given = data if isinstance(data, list | tuple) else [data]
    is_frame = not given or not all(isinstance(item, str | os.PathLike) for item in given)
    files = Files([] if is_frame else [n for item in given for n in _expand(os.fspath(item))])
    if scheduler is not None and (is_frame or any(file.is_copy for file in files)):
        raise OddsmithError(
            "A scheduler's workers read files and Dask frames, but not standard input or a table "
            "in this process. Save the data to a file, or leave the scheduler out."
        )
    if is_frame:
        return TableReader(Origin(frame_source(data)), options, native=data)
    first = _source(files[0], options)
    cluster = None if scheduler is None else Cluster(scheduler)
    if first is None:
        return SparseReader(files, options, cluster)
    return TableReader(Origin(first, files, partial(_table, options=options), cluster), options)


def _expand(name: str) -> Sequence[str]:
    if name == "-":
        return [name]
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        pattern = os.path.join(name, "*.csv")
        raise OddsmithError(f"{name} is a folder. Name a file in it, or several: {pattern!r}.")
    if os.path.exists(path):
        return [path]
    if found := [match for match in glob.glob(path, recursive=True) if os.path.isfile(match)]:
        # part-2 comes before part-10.
        return sorted(found, key=lambda match: re.sub(r"\d+", lambda n: n[0].zfill(20), match))
    if "://" in name:
        raise OddsmithError(f"{name} is not a local file. Download it first.")
    beside = glob.glob(os.path.join(glob.escape(os.path.dirname(path)), "*"))
    close = difflib.get_close_matches(Path(path).name, map(os.path.basename, beside), 1, 0.8)
    raise OddsmithError(
        f"There is no file {name}." + (f" Did you mean {close[0]}?" if close else "")
    )


def _source(file: LocalFile, options: ReadOptions) -> Source | None:
    """Open a file by its format. None stands for LIBSVM text."""
    with file.open() as stream:
        magic = stream.read(16)
    form = next((form for form, start in _SIGNATURES.items() if re.match(start, magic)), "text")
    if magic.startswith(b"PAR1") and ".parquet" in file.suffixes:  # even if its first page is lost
        form = "parquet"
    if form == "excel":
        from oddsmith.tables.files.excel import ExcelSource

        return ExcelSource(file, options)
    if form in ("stata", "spss"):
        return LabelledSource(file, form, options)
    if form != "text":
        return ColumnarSource(file, form)
    head = _head(file, options)
    if re.match(rb'\s*(\{\s*["}]|\[\s*[{\]])', head) or {".json", ".jsonl"} & {*file.suffixes[-1:]}:
        return JsonSource(file, head, options)
    if re.match(rb"(?i)\s*<(!doctype|html|\?xml|table)", head):
        raise OddsmithError(f"{file.name} is a web page or XML. Save its table as CSV or xlsx.")
    if options.separator is None and is_libsvm(head):
        return None
    return DelimitedSource(file, head, options)


def _head(file: LocalFile, options: ReadOptions) -> bytes:
    head = b""
    for block, _ in file.text_blocks(options.encoding, Notes(), _HEAD_BYTES):
        head += block
        if head.count(b"\n") > _HEAD_LINES + (options.header_line or 0):
            break
    if not head.strip():
        raise OddsmithError(f"{file.name} is empty.")
    return head


def _table(file: LocalFile, options: ReadOptions) -> Source:
    if (source := _source(file, options)) is None:
        raise OddsmithError(f"{file.name} is LIBSVM text, but the first file is a table.")
    return source
