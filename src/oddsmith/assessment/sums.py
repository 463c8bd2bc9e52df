"""Named sums over shards."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np

from oddsmith.shards import Shards

Named = Iterable[tuple[Hashable, Any]]


class Sums(dict[Any, Any]):
    def __iadd__(self, other: Self) -> Self:
        for name, value in other.items():
            if name in self:
                self[name] += value
            else:
                self[name] = value
        return self


def sum_by_name[Shard](shards: Shards[Shard], terms: Callable[[Shard], Named]) -> Sums:
    """Add up the terms that share a name. A shard gives each name once at most."""
    return shards.sum(partial(_collect, terms))[0]


def _collect[Shard](terms: Callable[[Shard], Named], shard: Shard) -> tuple[Sums]:
    with np.errstate(all="ignore"):  # each thread has its own setting
        return (Sums(terms(shard)),)
