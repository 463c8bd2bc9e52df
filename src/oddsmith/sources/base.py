"""A block of rows, and the protocol for a collection of them."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from oddsmith.arrays import Array, frozen
from oddsmith.design import Design
from oddsmith.design.base import NO_OFFSET, NO_WEIGHT

Sums = TypeVar("Sums", bound=tuple[Any, ...])


class Block:
    """Rows with their class numbers (from 0) and, optionally, weights and offsets.

    An offset has a column for each linear predictor. What is absent is an empty array.
    """

    def __init__(
        self,
        design: Design,
        outcome: Array,
        weight: Array | None = None,
        offset: Array | None = None,
    ) -> None:
        self.design = design
        self.place = slice(0, design.n_rows)  # among the source's rows
        self.outcome = frozen(np.ascontiguousarray(outcome, np.int16))
        self.weight, self.offset = NO_WEIGHT, NO_OFFSET
        if weight is not None and weight.size:
            self.weight = frozen(np.ascontiguousarray(weight, np.float64))
        if offset is not None and offset.size:
            self.offset = frozen(np.ascontiguousarray(offset, np.float64).reshape(len(offset), -1))
        if {len(outcome), len(self.weight) or len(outcome), len(self.offset) or len(outcome)} != {
            design.n_rows
        }:
            raise ValueError("A block's design, outcome, weight and offset differ in length.")
        # The parameters last evaluated here, and the family's notes on each row at them.
        self.memo: tuple[Array, Array] | None = None
        # How unusual each row is, once that has been worked out.
        self.rarity: Array | None = None

    def rows(self, chosen: slice | Array) -> "Block":
        weight, offset = (
            part[chosen] if part.size else None for part in (self.weight, self.offset)
        )
        return Block(self.design.rows(chosen), self.outcome[chosen], weight, offset)

    def columns(self, chosen: Array) -> "Block":
        return Block(self.design.columns(chosen), self.outcome, self.weight, self.offset)

    def weighted(self, values: Array) -> Array:
        """Values, whose last axis is the rows, times the rows' weights."""
        return values * self.weight if self.weight.size else values


class Source(Protocol):
    @property
    def layout(self) -> Design:
        """A design like the blocks', for its shape, its centre and the cost of a pass."""

    def sum(self, function: Callable[[Block], Sums], work: float = np.inf) -> Sums:
        """Add up the tuples that `function` gives, element by element. Lists are joined.

        `work` is the whole cost for each number in the result. Where it is small, few blocks suit.
        """

    def map(self, function: Callable[[Block], Block]) -> "Source":
        """The same rows, or some of them, changed block by block."""

    def split_for(self, width: int) -> "Source":
        """The same rows, in blocks that suit a model with so many linear predictors."""
