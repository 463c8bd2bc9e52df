"""What all shards can do, and those that are simply held in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self, cast

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.threads import ordered_sum


@dataclass
class Meter:
    """The work done on some shards and on all that were made from them."""

    passes: int = 0  # over all the columns
    rounds: int = 0  # those, and visits to a few columns


class Least:
    """A term whose sum is the least of all, element by element. NaN counts for nothing."""

    _choose: Any = np.fmin

    def __init__(self, value: Any) -> None:
        self.value = value

    def __iadd__(self, other: Self) -> Self:
        self.value = self._choose(self.value, other.value)
        return self


class Most(Least):
    _choose = np.fmax


class Shards[Shard](ABC):
    """A sequence of pieces, of which there is at least one.

    Functions that are given to it may run on any thread or machine, and more than once. They must
    not change a shard, nor return a view of one where a copy would be small.
    """

    meter: Meter
    is_held = False
    is_remote = False
    spare_bytes: float = 1 << 28  # the room here for rows that are gathered from them

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _visit[Sums: tuple[Any, ...]](
        self, function: Callable[[int, Shard], Sums], is_narrow: bool
    ) -> Sums:
        """Sum a function of each shard's position and the shard."""

    @abstractmethod
    def map[Other](self, function: Callable[..., Other], *by_shard: Sequence[Any]) -> Shards[Other]:
        """`function(shard, *its item of each of by_shard)`, worked out at each visit until kept."""

    @abstractmethod
    def keep(self) -> Shards[Shard]:
        """Store the shards at their next visit. Arrays that are stored already take no room."""

    @abstractmethod
    def regroup[Other](
        self, split: Callable[[Shard], Sequence[Other]], count: int
    ) -> Shards[list[Other]]:
        """`split` cuts a shard into `count` pieces. New shard j has every j-th piece."""

    def sum[Sums: tuple[Any, ...]](
        self, function: Callable[[Shard], Sums], is_narrow: bool = False
    ) -> Sums:
        """Add up the tuples that `function` gives, element by element, with `+=`.

        Lists are joined in no set order. `is_narrow` says that only a few columns are read.
        """
        return self._visit(lambda _, shard: function(shard), is_narrow)

    def each[Other](
        self, function: Callable[[Shard], Other], is_narrow: bool = False
    ) -> list[Other]:
        """Something small from every shard, in order."""
        (found,) = self._visit(lambda index, shard: ([(index, function(shard))],), is_narrow)
        return [value for _, value in sorted(found, key=itemgetter(0))]

    def whole(self, wanted: str) -> Shard:
        """The only shard, for work that needs all the rows at once."""
        way_out = "Fit a sample in memory" + ", or raise `memory_limit`" * (not self.is_remote)
        place = "are on Dask's workers" if self.is_remote else "were streamed"
        raise OddsmithError(f"{wanted} needs the rows in memory, but these {place}. {way_out}.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that goes to a worker must not take all the other shards along."""
        return type(None), ()


class Held[Shard](Shards[Shard]):
    """Maps are worked out at once."""

    is_held = True

    def __init__(self, items: Sequence[Shard]) -> None:
        self.items, self.meter = items, Meter()

    def __len__(self) -> int:
        return len(self.items)

    def _visit[Sums: tuple[Any, ...]](
        self, function: Callable[[int, Shard], Sums], is_narrow: bool
    ) -> Sums:
        if len(self.items) == 1:
            return function(0, self.items[0])
        return cast(Sums, ordered_sum(lambda i: function(i, self.items[i]), range(len(self))))

    def map[Other](self, function: Callable[..., Other], *by_shard: Sequence[Any]) -> Held[Other]:
        calls = Held(list(zip(self.items, *by_shard, strict=True)))
        return Held(calls.each(lambda arguments: function(*arguments)))

    def keep(self) -> Self:
        return self

    def regroup[Other](
        self, split: Callable[[Shard], Sequence[Other]], count: int
    ) -> Held[list[Other]]:
        return Held([list(pieces) for pieces in zip(*self.each(split), strict=True)])

    def whole(self, wanted: str) -> Shard:
        return self.items[0] if len(self.items) == 1 else super().whole(wanted)
