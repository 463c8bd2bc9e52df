"""Where shards come from: a stream of pieces, or a Dask collection."""

import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.progress import patient_bar
from oddsmith.shards.base import Held, Shards
from oddsmith.shards.budget import Budget
from oddsmith.shards.packing import size_of
from oddsmith.shards.spill import Spilled, SpillFile


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")


class _Spool:
    """Holds pieces until they outgrow the budget, and from then on writes them all to disk."""

    def __init__(
        self,
        budget: Budget,
        measure: Callable[[Any], float],
        cut: Callable[[Any], Iterable[Any]] = lambda piece: [piece],
    ) -> None:
        self._budget, self._measure, self._cut, self._size = budget, measure, cut, 0.0
        self._pieces: dict[int, list[Any]] = {}
        self._file: SpillFile | None = None
        self._lock = threading.Lock()

    def put(self, index: int, piece: Any) -> None:
        with self._lock:
            self._pieces[index] = self._stored(self._file, piece) if self._file else [piece]
            self._size += 0 if self._file else self._measure(piece)
            if not self._file and not self._budget.holds(self._size):
                self._file = SpillFile()
                for key in self._pieces:
                    self._pieces[key] = self._stored(self._file, *self._pieces[key])

    def _stored(self, file: SpillFile, piece: Any) -> list[Any]:
        return [file.store(part) for part in self._cut(piece)]

    def shards(self) -> Shards[Any]:
        pieces = [part for index in sorted(self._pieces) for part in self._pieces[index]]
        return Spilled.of(pieces, self._budget) if self._file else Held(pieces)


def spool[Shard](
    pieces: Iterable[Shard], budget: Budget, measure: Callable[[Shard], float] = size_of
) -> Shards[Shard]:
    """Held, if the memory that `measure` says the pieces will need is within the budget."""
    gathered = _Spool(budget, measure)
    for index, piece in enumerate(pieces):
        gathered.put(index, piece)
    return gathered.shards()


def divided[Shard](
    shards: Shards[Shard], piece: Callable[[Shard, int], Shard], count: int, budget: Budget
) -> Shards[Shard]:
    """Each shard that is held or spilled, as `count` pieces whose further maps are kept on disk."""
    return Spilled.dividing(shards, piece, count, budget)


def from_dask(
    pieces: Sequence[Any],
    budget: Budget,
    fingerprint: Callable[[Any], int],
    measure: Callable[[Any], float] = size_of,
    cut: Callable[[Any], Iterable[Any]] = lambda piece: [piece],
) -> Shards[Any]:
    """Compute `Delayed` pieces on the current client's workers, or else here, as `spool` would.

    A piece that is lost and made again must have the same `fingerprint`. One that is spilled is
    first `cut` into shards. One that is an `OddsmithError` is raised, here or at the first visit.
    """
    import dask

    from oddsmith.shards.cluster import Remote, current_client

    if (client := current_client()) is not None:
        return Remote.of(client, pieces, fingerprint)
    gathered, done = _Spool(budget, measure, cut), count(1)

    def take(index: int, piece: Any) -> None:
        if isinstance(piece, OddsmithError):
            raise piece
        gathered.put(index, piece)
        show(next(done) / len(pieces))

    put = dask.delayed(take, pure=False)
    is_serial = dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded")
    tasks = [put(index, piece) for index, piece in enumerate(pieces)]
    with patient_bar("Reading") as show:
        dask.compute(*tasks, scheduler="sync" if is_serial else "threads")
    return gathered.shards()
