"""Counting rows, and choosing some of them."""

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel
from oddsmith.kernels.elementary import uniform
from oddsmith.kernels.storage import Storage

_RUN = 8


@kernel
def add_class_totals(outcome: Array, weight: Array, totals: Array) -> None:
    if weight.size or totals.size > 2:
        for i in range(outcome.size):
            totals[outcome[i]] += weight[i] if weight.size else 1.0
    else:  # a plain sum vectorises
        events = 0
        for i in range(outcome.size):
            events += outcome[i]
        totals[0] += outcome.size - events
        totals[1] += events


@kernel
def draw(outcome: Array, weight: Array, rarity: Array, rates: Array, chosen: Array) -> None:
    """Mark each row with probability `rates[its class]` times its weight and its rarity.

    Neighbours share their luck, since they also share cache lines.
    """
    ceiling = 0.0
    for rate in rates:
        ceiling = max(ceiling, rate)
    for first in range(0, outcome.size, _RUN):
        luck = uniform(first)
        if luck < ceiling or weight.size or rarity.size:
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
