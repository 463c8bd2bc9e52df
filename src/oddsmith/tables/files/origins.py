"""Where a table's sources come from: files or a frame, read here or by Dask's tasks."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.progress import patient_bar
from oddsmith.shards import Budget, Shards, from_dask
from oddsmith.tables.files.columnar import ColumnarSource, row_ranges
from oddsmith.tables.files.frames import PandasSource
from oddsmith.tables.files.local import Files, LocalFile
from oddsmith.tables.files.scheduling import Cluster, task
from oddsmith.tables.files.source import Source


class Origin:
    """A frame, which is the `first` source; or `files`, of which `opener` opens the others."""

    def __init__(
        self,
        first: Source,
        files: Files | None = None,
        opener: Callable[[LocalFile], Source] | None = None,
        cluster: Cluster | None = None,
    ) -> None:
        self.first, self.files = first, Files() if files is None else files
        self._opener, self._cluster = opener, cluster
        self.share_read = 0.0

    @property
    def is_remote(self) -> bool:
        return self._cluster is not None

    @property
    def has_tasks(self) -> bool:
        return self.is_remote

    def sources(self, columns: Sequence[str]) -> Iterator[Source]:
        """One at a time, on this machine. They have at least these columns."""
        yield self.first
        if self._opener:
            yield from map(self._opener, self.files[1:])

    def walk[Item](self, read: Callable[[Source], Iterator[Item]]) -> Iterator[Item]:
        """Read the sources here, and show how far that has come."""
        with patient_bar("Reading") as show:
            for index, source in enumerate(self.sources(self.first.columns)):
                for item in read(source):
                    files = self.files
                    self.share_read = files.share_read(index) if files else source.share_read
                    show(self.share_read)
                    yield item

    def computed[Item](
        self,
        read: Callable[[Source], Item],
        columns: Sequence[str],
        budget: Budget,
        fingerprint: Callable[[Item], int],
        *storing: Any,
    ) -> Shards[Item]:
        """What Dask's tasks `read` from each source. `storing` is as for `from_dask`."""
        assert self._cluster
        assert self._opener
        least = -(-self._cluster.threads // len(self.files))
        tasks = [
            task(partial(_read_file, read, self._opener, file, rows))
            for file in self.files
            for rows in row_ranges(file, len(columns), least)
        ]
        return self._cluster.run(tasks, fingerprint)

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Surrounds the first wait for the tasks."""
        yield


def _read_file[Item](
    read: Callable[[Source], Item],
    opener: Callable[[LocalFile], Source],
    file: LocalFile,
    rows: range | None,
) -> Item:
    file.check_present()
    source = opener(file)
    if rows is not None:
        assert isinstance(source, ColumnarSource)
        source.rows = rows
    return read(source)


class DaskOrigin(Origin):
    """A Dask frame, whose partitions are the sources. The `first` is its empty model of them."""

    def __init__(self, frame: Any, cluster: Cluster | None) -> None:
        if not hasattr(getattr(frame, "_meta", None), "columns"):
            raise OddsmithError(
                f"The data must be a Dask DataFrame, not a Dask {type(frame).__name__}. "
                "For arrays, use oddsmith.LogisticRegression."
            )
        super().__init__(PandasSource(frame._meta), cluster=cluster)
        self._frame = frame

    @property
    def is_remote(self) -> bool:
        from oddsmith.shards.cluster import current_client

        return self._cluster is not None or current_client() is not None

    @property
    def has_tasks(self) -> bool:
        return True

    def _partitions(self, columns: Sequence[str]) -> list[Any]:
        """Dask then reads no other columns from its files."""
        wanted = set(columns)
        labels = dict.fromkeys(label for label in self._frame.columns if str(label) in wanted)
        return list(self._frame[list(labels)].to_delayed())

    def sources(self, columns: Sequence[str]) -> Iterator[Source]:
        with self.computing():
            partitions = self._partitions(columns)
        for index, partition in enumerate(partitions):
            with self.computing():
                frame = partition.compute()
            yield _partition_source(frame, index)

    def computed[Item](
        self,
        read: Callable[[Source], Item],
        columns: Sequence[str],
        budget: Budget,
        fingerprint: Callable[[Item], int],
        *storing: Any,
    ) -> Shards[Item]:
        partitions = enumerate(self._partitions(columns))
        tasks = [task(partial(_read_partition, read, i), partition) for i, partition in partitions]
        if self._cluster:
            return self._cluster.run(tasks, fingerprint)
        return from_dask(tasks, budget, fingerprint, *storing)

    @contextmanager
    def computing(self) -> Iterator[None]:
        try:
            yield
        except OddsmithError:
            raise
        except Exception as error:  # the frame's graph is the user's, and may raise anything
            for path in self._parquet_files():  # Dask does not say which is damaged
                ColumnarSource(LocalFile(path), "parquet")
            reason = f"{type(error).__name__}: {str(error).strip()[:1000]}"
            raise OddsmithError(f"The Dask frame cannot be computed. {reason}") from error

    def _parquet_files(self) -> Iterator[str]:
        """Those that the frame reads, and that this machine can see."""
        for step in self._frame.expr.walk():
            given = step.path if type(step).__name__.startswith("ReadParquet") else []
            for path in map(str, given if isinstance(given, list) else [given]):
                inside = os.path.join(glob.escape(path), "**", "*.parq*")
                yield from sorted(
                    glob.glob(inside if os.path.isdir(path) else path, recursive=True)
                )


def _partition_source(frame: Any, index: int) -> Source:
    source = PandasSource(frame)
    source.within = f" of partition {index}"
    return source


def _read_partition[Item](read: Callable[[Source], Item], index: int, frame: Any) -> Item:
    return read(_partition_source(frame, index))
