"""A block of rows, and the protocol for a collection of them."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Protocol

import numpy as np

from oddsmith.arrays import Array, Floats, frozen
from oddsmith.design import Design, table_design
from oddsmith.design.base import NO_OFFSET, NO_WEIGHT
from oddsmith.design.joining import joined
from oddsmith.kernels.sampling import add_class_totals

NotFinite = tuple[int, int, float]  # a row, a column and the value there

_NO_FOLDS = np.empty(0, np.int32)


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
        self.fold: Array = _NO_FOLDS  # each row's, for cross-validation

    @classmethod
    def joined(cls, blocks: Sequence[Block]) -> Block:
        """A copy of the blocks, one below the other."""
        blocks = [block for block in blocks if block.design.n_rows] or blocks[:1]
        weight = None
        if any(block.weight.size for block in blocks):
            weight = np.concatenate(
                [block.weighted(np.ones(len(block.outcome))) for block in blocks]
            )
        outcome, offset, fold = (
            np.concatenate([getattr(block, name) for block in blocks])
            for name in ("outcome", "offset", "fold")
        )
        return cls(joined([b.design for b in blocks]), outcome, weight, offset).in_folds(fold)

    def with_weight(self, weight: Floats) -> Block:
        return Block(self.design, self.outcome, weight, self.offset).in_folds(self.fold)

    def class_totals(self, n_classes: int) -> Floats:
        totals = np.zeros(n_classes)
        add_class_totals(self.outcome, self.weight, totals)
        return totals

    def in_folds(self, fold: Array) -> Block:
        dealt = copy(self)
        dealt.fold = fold.astype(np.int32, copy=False)
        return dealt

    def rows(self, chosen: slice | Array) -> Block:
        weight, offset = (
            part[chosen] if part.size else None for part in (self.weight, self.offset)
        )
        return Block(self.design.rows(chosen), self.outcome[chosen], weight, offset)

    def columns(self, chosen: Array) -> Block:
        return Block(self.design.columns(chosen), self.outcome, self.weight, self.offset)

    def weighted(self, values: Array) -> Array:
        """Values, whose last axis is the rows, times the rows' weights."""
        return values * self.weight if self.weight.size else values

    def predictors(self, coefficients: Floats) -> Floats:
        """(rows, predictors), with any offset but without intercepts."""
        products = self.design.product(coefficients)
        return products + self.offset if self.offset.size else products

    def column_sums(self) -> Floats:
        return self.design.transposed_product(self.weighted(np.ones((1, len(self.outcome)))))[:, 0]

    def without_columns(self, offset: Array) -> Block:
        return Block(table_design([], len(self.outcome)), self.outcome, self.weight, offset)


class Source(Protocol):
    is_held: bool  # in one piece, so that rows have numbers and blocks remember
    fetch_cost: float  # what a pass costs beside its arithmetic, as `Design.pass_cost` counts

    @property
    def pilot(self) -> Block | None:
        """Weighted rows in memory that stand for all, if those are not."""

    @property
    def layout(self) -> Design:
        """A design like the blocks', for its shape, its centre and the cost of a pass."""

    def sum[Sums: tuple[Any, ...]](
        self, function: Callable[[Block], Sums], work: float = np.inf
    ) -> Sums:
        """Add up the tuples that `function` gives, element by element. Lists are joined.

        `work` is the whole cost for each number in the result. Where it is small, few blocks suit.
        """

    def map(self, function: Callable[[Block], Block]) -> Source:
        """The same rows, or some of them, changed block by block."""

    def split_for(self, width: int) -> Source:
        """The same rows, in blocks that suit a model with so many linear predictors."""

    def class_totals(self, n_classes: int) -> Floats:
        """The weight of each class."""

    def column_sums(self) -> Floats:
        """Weighted."""

    def first_not_finite(self) -> NotFinite | None:
        """The design's first NaN or infinity."""
