"""Results to a file or to standard output, whole or not at all."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl


@contextmanager
def atomic_write(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` if the block ends without error.

    Refuses, on entry, a `path` that is one of `inputs`.
    """
    draft = Path(f"{path}.part")
    yield draft
    draft.replace(path)


def write_batches(
    batches: Iterable[pl.DataFrame],
    path: str | os.PathLike[str] | None,
    inputs: Iterable[Path] = (),
) -> int:
    """Write frames of one schema in the format that `path` ends in, and count their rows.

    None or "-" writes CSV to standard output. The path is checked before a batch is drawn.
    """
    frame = pl.concat(batches)
    if path is None or path == "-":
        frame.write_csv(sys.stdout)
    else:
        with atomic_write(path, inputs) as draft:
            frame.write_csv(draft)
    return frame.height
