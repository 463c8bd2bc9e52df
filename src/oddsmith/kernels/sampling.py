"""Passes over the outcome and the weights alone."""

from oddsmith.arrays import Array
from oddsmith.kernels.compiling import kernel
from oddsmith.kernels.elementary import uniform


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
def draw(outcome: Array, weight: Array, rates: Array, chosen: Array) -> None:
    """Choose each row with probability `rates[its class] * its weight`."""
    for i in range(outcome.size):
        chosen[i] = uniform(i) < rates[outcome[i]] * (weight[i] if weight.size else 1.0)


@kernel
def thin(weights: Array, floor: float, factors: Array) -> None:
    """Factors that drop most rows lighter than `floor` and raise the rest to it, without bias."""
    for i in range(weights.size):
        # Numbered apart from `draw`, whose sample this may be.
        kept = uniform(-2 - i) * floor < weights[i]
        factors[i] = max(1.0, floor / weights[i]) if kept else 0.0
