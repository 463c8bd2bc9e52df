"""Counting rows, and choosing some of them."""

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel
from oddsmith.kernels.elementary import uniform
from oddsmith.kernels.storage import Storage

_RUN = 8


@kernel
def add_class_totals(outcome: Array, weight: Array, totals: Array) -> None:
    if totals.size > 8:
        for i in range(outcome.size):
            totals[outcome[i]] += weight[i] if weight.size else 1.0
        return
    for label in range(totals.size):  # plain sums vectorise
        total = 0.0
        for i in range(outcome.size):
            total += (weight[i] if weight.size else 1.0) if outcome[i] == label else 0.0
        totals[label] += total


@kernel
def draw(
    outcome: Array, weight: Array, rarity: Array, rates: Array, largest: float, chosen: Array
) -> None:
    """Mark each row with probability `rates[its class]` times its weight and its rarity.

    `largest` bounds the product of those two. Neighbours share their luck, as they do cache lines.
    """
    ceiling = 0.0
    for rate in rates:
        ceiling = max(ceiling, rate * largest)
    for first in range(0, outcome.size, _RUN):
        luck = uniform(first)
        if luck < ceiling:
            for i in range(first, min(first + _RUN, outcome.size)):
                size = (weight[i] if weight.size else 1.0) * (rarity[i] if rarity.size else 1.0)
                chosen[i] = luck < rates[outcome[i]] * size


@kernel
def thin(importance: Array, floor: float, factors: Array) -> None:
    """Factors that drop most rows below `floor` and raise the rest to it, without bias."""
    for i in range(importance.size):
        # Numbered apart from `draw`, whose sample this may be.
        kept = uniform(-2 - i) * floor < importance[i]
        factors[i] = max(1.0, floor / importance[i]) if kept else 0.0


@kernel
def score_rarity(
    storage: Storage, centre: Array, scale: Array, most: float, room: Array, out: Array
) -> None:
    """Half of 1 plus the mean of a dense row's squared scaled values, each capped at `most`."""
    for row in range(out.size):
        storage.fetch(min(row + 8, out.size - 1), 4096)
        storage.read_dense(row, centre, 1.0, room)
        total = 0.0
        for j in range(room.size):
            square = (room[j] * scale[j]) ** 2
            total += square if square < most else most
        out[row] = 0.5 + 0.5 * total / room.size
