"""Shards that stay on a Dask cluster's workers, from which only sums come back."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import iadd
from typing import Any, NamedTuple, cast
from uuid import uuid4

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.progress import patient_bar
from oddsmith.shards.base import Meter, Shards
from oddsmith.shards.packing import size_of

_FAN_IN = 8
_BYTES_A_TASK = 1 << 29  # all that a task reads must be in a worker's memory at once

Step = tuple[Callable[..., Any], Sequence[Sequence[Any]]]  # a function, and its arguments by shard


def current_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    import dask.base

    return getattr(dask.base.get_scheduler(), "__self__", None)


@dataclass
class _Parcel:
    """A shard on a worker. A user's mistake travels as its value, so that no task fails."""

    value: Any
    fingerprint: int  # of the rows that it was made from
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = size_of(self.value)

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves or spills anything."""
        return self.size


class _Total(NamedTuple):
    sums: Any
    faults: list[tuple[int, OddsmithError]]
    seen: list[tuple[int, int, int]]  # each shard's position, fingerprint and size


class Remote[Shard](Shards[Shard]):
    """Every future keeps its recipe, so Dask makes again whatever a lost worker held."""

    is_remote = True

    def __init__(
        self,
        client: Any,
        futures: list[Any],
        steps: tuple[Step, ...],
        meter: Meter,
        fingerprints: dict[int, int],
        sizes: dict[int, int] | None = None,
    ) -> None:
        self._opened, self._futures, self._steps, self.meter = client, futures, steps, meter
        self._fingerprints, self._sizes = fingerprints, {} if sizes is None else sizes

    @classmethod
    def of(
        cls, client: Any, pieces: Sequence[Any], fingerprint: Callable[[Any], int]
    ) -> Remote[Any]:
        from dask import delayed

        if not client.nthreads():  # they may be on their way
            print(f"oddsmith: waiting for workers at {client.scheduler.address}", file=sys.stderr)
        wrap = delayed(partial(_wrap, fingerprint), name=f"oddsmith-read-{uuid4().hex}")
        return cls(client, client.compute([wrap(piece) for piece in pieces]), (), Meter(), {})

    def __len__(self) -> int:
        return len(self._futures)

    def map[Other](self, function: Callable[..., Other], *by_shard: Sequence[Any]) -> Remote[Other]:
        steps = (*self._steps, (function, by_shard))
        return Remote(
            self._opened, self._futures, steps, self.meter, self._fingerprints, self._sizes
        )

    def keep(self) -> Remote[Shard]:
        if not self._steps:
            return self
        futures = self._submit("encode", _keep, self._futures, map(self._recipe, range(len(self))))
        return Remote(self._client, futures, (), self.meter, self._fingerprints)

    def regroup[Other](
        self, split: Callable[[Shard], Sequence[Other]], count: int
    ) -> Remote[list[Other]]:
        whole = self.map(split).keep()._futures
        columns = [self._submit("split", partial(_piece, j), whole) for j in range(count)]
        return Remote(self._client, self._submit("regroup", _joined, columns), (), self.meter, {})

    def _recipe(self, index: int) -> Callable[[Any], Any]:
        steps = [(function, [x[index] for x in by_shard]) for function, by_shard in self._steps]
        return partial(_follow, steps)

    def _submit(self, name: str, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        key = f"oddsmith-{name}"
        return list(self._client.map(function, *map(list, arguments), key=key, pure=False))

    def _visit[Sums: tuple[Any, ...]](
        self, function: Callable[[int, Shard], Sums], is_narrow: bool
    ) -> Sums:
        self.meter.rounds += 1
        self.meter.passes += not is_narrow
        groups = self._groups()
        jobs = [partial(_sum, function, [(i, self._recipe(i)) for i in group]) for group in groups]
        leaves = [[self._futures[i] for i in group] for group in groups]
        level = first = self._submit("sum", _call, jobs, leaves)
        # Releasing the last round's futures any sooner would make this one wait for the next batch.
        self._last_round = first
        while len(level) > _FAN_IN:
            branches = [level[i : i + _FAN_IN] for i in range(0, len(level), _FAN_IN)]
            level = self._submit("add", _added, branches)
        with patient_bar("Scanning" if is_narrow else f"Pass {self.meter.passes}") as show:
            if sys.stderr and sys.stderr.isatty():
                from distributed import as_completed

                for done, _ in enumerate(as_completed(first), 1):
                    show(done / len(first))
            total = _added(self._client.gather(level))
        return cast(Sums, self._checked(total))

    @property
    def _client(self) -> Any:
        if self._opened.status in ("closing", "closed"):
            raise OddsmithError(
                "The rows were on a Dask cluster whose client is now closed. Do this while it is "
                "open. The model itself still predicts, prints and saves."
            )
        return self._opened

    def _groups(self) -> list[list[int]]:
        """Shards that share a worker share a task, since Dask's cost for a task dwarfs a sum's."""
        if len(self._sizes) < len(self):
            return [[index] for index in range(len(self))]
        homes, by_worker = self._client.who_has(self._futures), defaultdict(list)
        for index, future in enumerate(self._futures):
            by_worker[min(homes.get(future.key) or [f"lost {index}"])].append(index)
        threads, groups = self._client.nthreads(), []
        for worker, own in by_worker.items():
            needed = -(-sum(self._sizes[index] for index in own) // _BYTES_A_TASK)
            parts = np.array_split(own, min(len(own), max(needed, threads.get(worker, 1))))
            groups += [part.tolist() for part in parts]
        return sorted(groups)

    def _checked(self, total: _Total) -> Any:
        if total.faults:
            raise min(total.faults, key=lambda fault: fault[0])[1]
        for index, fingerprint, size in total.seen:
            self._sizes[index] = size
            if self._fingerprints.setdefault(index, fingerprint) != fingerprint:
                raise OddsmithError(
                    f"Partition {index} was lost with a worker, and had changed when it was read "
                    "again. Fit again, and leave the files as they are meanwhile."
                )
        return total.sums


def _wrap(fingerprint: Callable[[Any], int], value: Any) -> _Parcel:
    return _Parcel(value, 0 if isinstance(value, OddsmithError) else fingerprint(value))


def _follow(steps: list[tuple[Callable[..., Any], list[Any]]], value: Any) -> Any:
    for function, arguments in steps:
        if isinstance(value, OddsmithError):
            break
        try:
            with np.errstate(all="ignore"):
                value = function(value, *arguments)
        except OddsmithError as error:
            value = error.with_traceback(None)
    return value


def _keep(parcel: _Parcel, recipe: Callable[[Any], Any]) -> _Parcel:
    return _Parcel(recipe(parcel.value), parcel.fingerprint)


def _piece(j: int, parcel: _Parcel) -> _Parcel:
    return _keep(parcel, partial(_follow, [(lambda pieces: pieces[j], [])]))


def _joined(parcels: list[_Parcel]) -> _Parcel:
    values = [parcel.value for parcel in parcels]
    return _Parcel(next((v for v in values if isinstance(v, OddsmithError)), values), 0)


def _call(job: Callable[[Any], Any], argument: Any) -> Any:
    return job(argument)


def _sum(
    function: Callable[[int, Any], Any],
    recipes: list[tuple[int, Callable[[Any], Any]]],
    parcels: list[_Parcel],
) -> _Total:
    def visit(index: int, recipe: Callable[[Any], Any], parcel: _Parcel) -> _Total:
        sums = _follow([(partial(function, index), [])], recipe(parcel.value))
        if isinstance(sums, OddsmithError):
            return _Total(None, [(index, sums)], [])
        return _Total(sums, [], [(index, parcel.fingerprint, parcel.size)])

    return reduce(_add, (visit(*r, parcel) for r, parcel in zip(recipes, parcels, strict=True)))


def _added(totals: list[_Total]) -> _Total:
    # A task may run again, so its inputs must stay as they are.
    return reduce(_add, totals[1:], deepcopy(totals[0]))


def _add(one: _Total, other: _Total) -> _Total:
    faults = one.faults + other.faults
    sums = None if faults else tuple(map(iadd, one.sums, other.sums, strict=True))
    return _Total(sums, faults, one.seen + other.seen)
