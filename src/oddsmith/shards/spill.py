"""Shards on disk, mapped into memory one at a time.

The files have no names, so the system removes them however the process ends.
"""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple, cast

import numpy as np

from oddsmith.arrays import Array
from oddsmith.errors import OddsmithError
from oddsmith.progress import patient_bar
from oddsmith.shards.base import Held, Meter, Shards
from oddsmith.shards.budget import Budget
from oddsmith.shards.packing import address, pack
from oddsmith.threads import ordered_sum

_CACHE_LINE = 64
_LEAST_SPARE = 1 << 24  # too little to matter beside the libraries' own memory


class _Extent(NamedTuple):
    file: SpillFile
    start: int
    size: int

    def read(self) -> Array:
        """Pages are read when touched, and let go with the last array that uses them."""
        mapped = mmap.mmap(self.file.number, self.size, access=mmap.ACCESS_COPY, offset=self.start)
        return np.frombuffer(mapped, np.uint8)


class _Stored(NamedTuple):
    """`places` has a row for the pickle and for each buffer: its extent, start and size."""

    extents: list[_Extent]
    places: Array


# The extents that were read for the shard in hand, and where they lie in memory.
_Open = dict[_Extent, Array]
Load = Callable[[int, _Open], Any]


class SpillFile:
    def __init__(self) -> None:
        try:
            self._stream = tempfile.TemporaryFile(prefix="oddsmith-", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None
        weakref.finalize(self, self._stream.close)
        self.number, self._end, self._lock = self._stream.fileno(), 0, threading.Lock()

    def store(self, shard: Any, known: _Open | None = None) -> _Stored:
        """Write a shard, but not those of its arrays that lie in the `known` extents."""
        text, buffers = pack(shard)
        spans = [(address(data), len(data), extent) for extent, data in (known or {}).items()]
        numbers: dict[_Extent, int] = {}
        new: dict[tuple[int, int], tuple[int, Array]] = {}
        places, end = [], 0
        for buffer in [np.frombuffer(text, np.uint8), *buffers]:
            at, size = address(buffer), len(buffer)
            if found := next((s for s in spans if s[0] <= at <= s[0] + s[1] - size), None):
                places.append((numbers.setdefault(found[2], len(numbers) + 1), at - found[0], size))
                continue
            if (at, size) not in new:
                new[at, size] = end, buffer
                end += size + -size % _CACHE_LINE
            places.append((0, new[at, size][0], size))
        return _Stored([self._append(list(new.values())), *numbers], np.array(places))

    def _append(self, pieces: list[tuple[int, Array]]) -> _Extent:
        size = pieces[-1][0] + len(pieces[-1][1])
        with self._lock:
            start = self._end
            self._end += size + -size % mmap.ALLOCATIONGRANULARITY
            try:
                for offset, buffer in pieces:
                    self._stream.seek(start + offset)
                    while len(buffer):
                        buffer = buffer[self._stream.write(buffer.data) :]
            except OSError as error:
                raise _no_room(error) from None
        return _Extent(self, start, size)


def _no_room(error: OSError) -> OddsmithError:
    return OddsmithError(
        f"The data is larger than `memory_limit`, and cannot be spilled to "
        f"{tempfile.tempdir or 'a temporary folder'}: {error.strerror}. Free some room there, "
        "set TMPDIR to a folder on a larger disk, or raise `memory_limit`."
    )


def _restore(stored: _Stored, known: _Open) -> Any:
    for extent in stored.extents:
        if extent not in known:
            known[extent] = extent.read()
    data = [known[extent] for extent in stored.extents]
    text, *buffers = (data[i][start : start + size] for i, start, size in stored.places.tolist())
    return pickle.loads(text.data, buffers=buffers)


class Spilled[Shard](Shards[Shard]):
    def __init__(self, load: Load, length: int, budget: Budget, meter: Meter) -> None:
        self._load, self._length, self.budget, self.meter = load, length, budget, meter
        self.spare_bytes = min(max(budget.limit / 6, _LEAST_SPARE), Shards.spare_bytes)

    @classmethod
    def of(cls, stored: Sequence[_Stored], budget: Budget) -> Spilled[Any]:
        """Reading the source was the first pass."""
        return cls(lambda i, known: _restore(stored[i], known), len(stored), budget, Meter(1, 1))

    @classmethod
    def dividing(
        cls, shards: Shards[Any], piece: Callable[[Any, int], Any], count: int, budget: Budget
    ) -> Spilled[Any]:
        def load(index: int, known: _Open) -> Any:
            whole, j = divmod(index, count)
            if isinstance(shards, Held):
                return piece(shards.items[whole], j)
            assert isinstance(shards, Spilled)
            return piece(shards._load(whole, known), j)

        return cls(load, len(shards) * count, budget, shards.meter)

    def __len__(self) -> int:
        return self._length

    def _like(self, load: Load, length: int | None = None) -> Spilled[Any]:
        return Spilled(load, length or self._length, self.budget, self.meter)

    def _visit[Sums: tuple[Any, ...]](
        self, function: Callable[[int, Shard], Sums], is_narrow: bool
    ) -> Sums:
        self.meter.rounds += 1
        self.meter.passes += not is_narrow
        done = count(1)

        def visit(index: int) -> Sums:
            result = function(index, self._load(index, {}))
            show(next(done) / len(self))
            return result

        with patient_bar("Scanning" if is_narrow else f"Pass {self.meter.passes}") as show:
            return cast(Sums, ordered_sum(visit, range(len(self)), self.budget.threads))

    def map[Other](
        self, function: Callable[..., Other], *by_shard: Sequence[Any]
    ) -> Spilled[Other]:
        load = self._load
        return self._like(lambda i, known: function(load(i, known), *(x[i] for x in by_shard)))

    def keep(self) -> Spilled[Shard]:
        return self._like(_Kept(self._load, len(self)))

    def regroup[Other](
        self, split: Callable[[Shard], Sequence[Other]], count: int
    ) -> Spilled[list[Other]]:
        file = SpillFile()

        def store(shard: Shard) -> _Stored:
            """One extent a shard, of which a visit touches only its own piece."""
            pickles = [pickle.dumps(piece, protocol=5) for piece in split(shard)]
            bounds = np.cumsum([0, *map(len, pickles)])
            return file.store((bounds, np.frombuffer(b"".join(pickles), np.uint8)))

        def piece(stored: _Stored, j: int) -> Any:
            bounds, data = _restore(stored, {})
            return pickle.loads(data[bounds[j] : bounds[j + 1]].data)

        every = self.each(store, is_narrow=True)
        return self._like(lambda j, _: [piece(stored, j) for stored in every], count)


class _Kept:
    """Stores each shard when it is first worked out, and then lets go of how that was done."""

    def __init__(self, load: Load, length: int) -> None:
        self._pending: list[Load | None] = [load] * length
        self._stored: dict[int, _Stored] = {}
        self._file = SpillFile()

    def __call__(self, index: int, known: _Open) -> Any:
        if (load := self._pending[index]) is not None:
            self._stored[index] = self._file.store(load(index, known), known)
            self._pending[index] = None
        # Even at first, so that whatever is kept next can refer to these arrays.
        return _restore(self._stored[index], known)
