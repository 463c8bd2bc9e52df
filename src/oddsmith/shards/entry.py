"""Where shards come from: a stream of pieces, or a Dask collection."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from oddsmith.shards.base import Held, Shard, Shards
from oddsmith.shards.budget import Budget
from oddsmith.shards.packing import size_of
from oddsmith.shards.spill import Spilled, SpillFile


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__")


class _Spool:
    """Holds pieces until they outgrow the budget, and from then on writes them all to disk."""

    def __init__(self, budget: Budget, measure: Callable[[Any], float]) -> None:
        self._budget, self._measure, self._size = budget, measure, 0.0
        self._pieces: dict[int, Any] = {}
        self._file: SpillFile | None = None
        self._lock = threading.Lock()

    def put(self, index: int, piece: Any) -> None:
        with self._lock:
            self._pieces[index] = self._file.store(piece) if self._file else piece
            self._size += 0 if self._file else self._measure(piece)
            if not self._file and not self._budget.holds(self._size):
                self._file = SpillFile()
                for key in self._pieces:
                    self._pieces[key] = self._file.store(self._pieces[key])

    def shards(self) -> Shards[Any]:
        pieces = [self._pieces[index] for index in sorted(self._pieces)]
        return Spilled.of(pieces, self._budget) if self._file else Held(pieces)


def spool(
    pieces: Iterable[Shard], budget: Budget, measure: Callable[[Shard], float] = size_of
) -> Shards[Shard]:
    """Held, if the memory that `measure` says the pieces will need is within the budget."""
    gathered = _Spool(budget, measure)
    for index, piece in enumerate(pieces):
        gathered.put(index, piece)
    return gathered.shards()


def divided(
    shards: Shards[Shard], piece: Callable[[Shard, int], Shard], count: int, budget: Budget
) -> Shards[Shard]:
    """Each shard that is held or spilled, as `count` pieces whose further maps are kept on disk."""
    return Spilled.dividing(shards, piece, count, budget)


def from_dask(
    pieces: Sequence[Any],
    budget: Budget,
    fingerprint: Callable[[Any], int],
    measure: Callable[[Any], float] = size_of,
) -> Shards[Any]:
    """Compute `Delayed` pieces on the current client's workers, or else here, as `spool` would.

    A piece that is lost and made again must have the same `fingerprint`.
    """
    import dask

    from oddsmith.shards.cluster import Remote, current_client

    if (client := current_client()) is not None:
        return Remote.of(client, pieces, fingerprint)
    gathered = _Spool(budget, measure)
    put = dask.delayed(gathered.put, pure=False)
    is_serial = dask.config.get("scheduler", None) in ("sync", "synchronous", "single-threaded")
    tasks = [put(index, piece) for index, piece in enumerate(pieces)]
    dask.compute(*tasks, scheduler="sync" if is_serial else "threads")
    return gathered.shards()
