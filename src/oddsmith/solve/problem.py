"""A family's likelihood on a source's rows: its value, gradient and curvature, each as one sum."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, frozen
from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.kernels.sampling import add_class_totals, thin
from oddsmith.sources import Block, Source

# A step that moves no linear predictor by more than this leaves the curvature all but unchanged.
SETTLED_MOVEMENT = 0.05
# The interpreter's share of any pass, in the units of `Design.pass_cost`.
CALL_COST = 25_000

_NO_MEMO = np.empty((0, 0))


class Point(NamedTuple):
    """Parameters, with the loss (the weighted negative log-likelihood) and its gradient there."""

    parameters: Floats
    loss: float
    gradient: Floats
    settled: bool | None = None  # whether the step that led here was small, if it was measured


class Problem:
    """What is to be fitted, apart from the penalty.

    Parameters have `shape`: first `lead` rows of intercepts, then a row for each column.
    """

    def __init__(self, source: Source, family: Family, intercept: bool = True) -> None:
        self.source, self.family = source.split_for(family.width), family
        self.design = design = source.layout
        self.lead = family.n_intercepts if intercept else 0
        self.shape = (self.lead + design.n_columns, family.width)
        self.size = self.shape[0] * self.shape[1]
        self.pass_cost = design.pass_cost(family.width) + CALL_COST
        self.precision: type = np.float64
        # Notes on each row save a pass before each Hessian, but not at any price in memory.
        row_bytes = design.n_dense * design.dtype.itemsize + 8 * design.entries_per_row
        self.keeps_memos = (
            64 * family.memo_rows < row_bytes or design.n_rows * family.memo_rows < 10**6
        )

    def on(self, source: Source) -> "Problem":
        """The same model on other rows or columns."""
        return Problem(source, self.family, self.lead > 0)

    def columns(self, chosen: Array) -> "Problem":
        narrow = self.on(self.source.map(lambda block: block.columns(chosen)))
        narrow.totals = self.totals
        return narrow

    def restricted(self) -> "Problem":
        """Without the classes that have no weight."""
        present = self.totals > 0
        if present.sum() < 2:
            raise OddsmithError(
                "Only one class has rows with any weight, and a fit needs at least 2 classes."
            )
        codes = np.maximum(present.cumsum() - 1, 0)
        source = self.source.map(
            lambda rows: Block(
                rows.design, codes[rows.outcome], rows.weight, _offset(rows, present)
            )
        )
        return Problem(source, self.family.restricted(int(present.sum())), self.lead > 0)

    @cached_property
    def totals(self) -> Floats:
        """The weight of each class."""

        def count(block: Block) -> tuple[Floats]:
            totals = np.zeros(self.family.n_classes)
            add_class_totals(block.outcome, block.weight, totals)
            return (totals,)

        return self.source.sum(count)[0]

    @cached_property
    def centre(self) -> Floats:
        """Second moments are taken about this. Without an intercept, nothing can absorb a shift."""
        return self.design.centre() if self.lead else np.zeros(self.design.n_columns)

    def evaluate(self, parameters: Floats, step: Floats | None = None) -> Point:
        """One pass. With `step`, it also measures whether that step to here was a small one."""
        rounded = parameters.astype(self.precision, copy=False)
        change = None if step is None else step.astype(self.precision, copy=False)

        def visit(block: Block) -> tuple[float, int, Array]:
            memo = self._blank_memo(block, parameters) if self.keeps_memos else _NO_MEMO
            link = self.family.loss_link(block, parameters[: self.lead], memo)
            loss, movement, gradient = block.design.sweep(
                link, rounded, block.weight, block.offset, change
            )
            return loss, int(movement > SETTLED_MOVEMENT), gradient

        loss, unsettled, gradient = self.source.sum(visit)
        if terms := self._intercept_terms(parameters):
            loss += terms[0]
            gradient[: self.lead] += terms[1]
        return Point(parameters, loss, gradient, None if step is None else not unsettled)

    def hessian(
        self, parameters: Floats, floor: float = 0.0, precision: type = np.float64
    ) -> Floats:
        """Second derivatives in the flattened parameters of the centred design.

        Rows whose curvature is below `floor` are sampled in proportion to it.
        """

        def visit(block: Block) -> tuple[Floats, ...]:
            memo = self.memo(block, parameters)
            factors = thinned(self.family.row_curvature(block, memo), floor) if floor else 1.0
            gram = partial(block.design.gram, centre=centre, precision=precision)
            return self.family.hessian_parts(block, memo, gram, centre, factors)

        centre = self.centre
        hessian = self.family.hessian(*self.source.sum(visit))
        if terms := self._intercept_terms(parameters):
            hessian[: self.lead, : self.lead] += terms[2]
        return hessian if self.lead else hessian[self.shape[1] :, self.shape[1] :]

    def intercept_hessian(self, parameters: Floats) -> Floats:
        """The Hessian's block for the intercepts, whether or not the model has them."""
        (hessian,) = self.source.sum(
            lambda block: (self.family.intercept_hessian(block, self.memo(block, parameters)),)
        )
        terms = self._intercept_terms(parameters)
        return hessian + terms[2] if terms else hessian

    def hessian_product(self, parameters: Floats, direction: Array) -> Array:
        """The Hessian times `direction`, in the direction's precision."""
        change = direction[: self.lead].astype(np.float64)

        def visit(block: Block) -> tuple[Array]:
            link = self.family.curvature_link(block, change, self.memo(block, parameters))
            return (block.design.sweep(link, direction, block.weight).gradient,)

        (product,) = self.source.sum(visit)
        if terms := self._intercept_terms(parameters):
            product[: self.lead] += terms[2] @ change
        return product

    def memo(self, block: Block, parameters: Floats) -> Floats:
        """The family's notes on a block's rows: those of the last pass, if it was made here."""
        if block.memo is not None and block.memo[0] is parameters:
            return block.memo[1]
        memo = self._blank_memo(block, parameters)
        link = self.family.loss_link(block, parameters[: self.lead], memo)
        block.design.sweep(link, parameters.astype(self.precision), block.weight, block.offset)
        return memo

    def _blank_memo(self, block: Block, parameters: Floats) -> Floats:
        memo = np.empty((self.family.memo_rows, block.design.n_rows))
        if self.keeps_memos:
            block.memo = parameters, memo
        return memo

    def _intercept_terms(self, parameters: Floats) -> tuple[float, Floats, Floats] | None:
        if self.lead < 2:
            return None
        return self.family.intercept_terms(parameters[: self.lead], self.totals)


def _offset(block: Block, present: Array) -> Floats:
    return block.offset[:, present] if block.offset.shape[1] > 1 else block.offset


def thinned(weights: Floats, floor: float) -> Floats:
    """Factors for the weights that leave most rows below `floor` out, without bias."""
    factors = np.empty(len(weights))
    thin(frozen(weights), floor, factors)
    return factors
