"""A family's likelihood on a source's rows: its value, gradient and curvature, each as one sum."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design.base import NOWHERE
from oddsmith.errors import OddsmithError
from oddsmith.families import Family
from oddsmith.solve.sampling import (
    look_independent,
    thinning,
    weighted_sample,
)
from oddsmith.sources import Block, MemorySource, Source
from oddsmith.sources.pilot import Rarity, class_quotas

if TYPE_CHECKING:
    from oddsmith.solve.factors import Factors

# A step that moves no linear predictor by more than this leaves the curvature all but unchanged.
SETTLED_MOVEMENT = 0.05
# The interpreter's share of any pass, in the units of `Design.pass_cost`.
CALL_COST = 25_000
_WORTH_SAMPLING = 400_000
# A fit to m rows misses the optimum by a share of about parameters / m. These leave two, three
# and four passes over all the rows.
_ROWS_PER_PARAMETER = (1700, 700, 100)
_LEAST_ROWS_PER_PARAMETER = 20
_AMPLE_ROWS_PER_PARAMETER = 3000
_MOST_MEASURED = 2000  # parameters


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

    has_exact_hessian = True
    factors: "Factors | None" = None  # once found, they serve all later models
    _measured: tuple[Floats, Floats] | None = None  # the last pass's parameters and Hessian

    def __init__(self, source: Source, family: Family, intercept: bool = True) -> None:
        self.source, self.family = source.split_for(family.width), family
        self.design = design = source.layout
        self.lead = family.n_intercepts if intercept else 0
        self.shape = (self.lead + design.n_columns, family.width)
        self.size = self.shape[0] * self.shape[1]
        self.pass_cost = design.pass_cost(family.width) + CALL_COST + source.fetch_cost
        self.precision: type = np.float64  # of the products in a pass
        self.ill_conditioned = False  # too much so for a float32 Hessian
        # Notes on each row save a pass before each Hessian, but not at any price in memory.
        row_bytes = design.n_dense * design.dtype.itemsize + 8 * design.entries_per_row
        self.keeps_memos = source.is_held and (
            64 * family.memo_rows < row_bytes or design.n_rows * family.memo_rows < 10**6
        )
        # Where a pass is dear, it also measures the Hessian, from so many rows.
        self.rows_measured = self._affordable_rows() if source.fetch_cost else 0.0

    def _affordable_rows(self) -> float:
        design, grams = self.design, self.family.n_grams
        if self.size > _MOST_MEASURED or not design.n_rows:
            return 0.0
        share = self.pass_cost / (grams * design.gram_cost() + self.size**3 / 90)
        if share > (1.0 if design.is_dense else 0.05):
            return np.inf
        rows = min(share * design.n_rows, _AMPLE_ROWS_PER_PARAMETER * self.size)
        return rows if design.is_dense and rows > 40 * self.size else 0.0

    def __getstate__(self) -> dict[str, Any]:
        """What a worker needs."""
        local = ("sample", "factors", "_measured")
        return {key: x for key, x in vars(self).items() if key not in local}

    def on(self, source: Source) -> Problem:
        """The same model on other rows or columns."""
        return Problem(source, self.family, self.lead > 0)

    def columns(self, chosen: Array) -> Problem:
        narrow = self.on(self.source.map(lambda block: block.columns(chosen)))
        narrow.totals = self.totals
        if not self.source.is_held:  # a new pilot would give another
            narrow.centre = self.centre[chosen]
        return narrow

    def restricted(self) -> Problem:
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
        return self.source.class_totals(self.family.n_classes)

    @cached_property
    def centre(self) -> Floats:
        """Second moments are taken about this. Without an intercept, nothing can absorb a shift."""
        return self.design.centre() if self.lead else np.zeros(self.design.n_columns)

    def evaluate(
        self, parameters: Floats, step: Floats | None = None, residuals: Floats | None = None
    ) -> Point:
        """One pass. With `step`, it also measures whether that step to here was a small one.

        `residuals` is room for the loss's slope in each row and predictor.
        """
        rounded: Array = parameters.astype(self.precision, copy=False)
        change: Array | None = None if step is None else step.astype(self.precision, copy=False)

        measure = self._hessian_parts(self.rows_measured) if self.rows_measured else None

        def visit(block: Block) -> tuple[Any, ...]:
            memo = self._blank_memo(block, parameters) if self.keeps_memos or measure else NOWHERE
            link = self.family.loss_link(block, parameters[: self.lead], memo)
            kept = NOWHERE if residuals is None else residuals[block.place]
            loss, movement, gradient = block.design.sweep(
                link, rounded, block.weight, block.offset, change, kept
            )
            parts = measure(block, memo) if measure else ()
            return loss, int(movement > SETTLED_MOVEMENT), gradient, *parts

        loss, unsettled, gradient, *parts = self.source.sum(visit)
        if parts:
            self._measured = parameters, self._assemble(parameters, parts)
        if terms := self.intercept_terms(parameters):
            loss += terms[0]
            gradient[: self.lead] += terms[1]
        return Point(parameters, loss, gradient, None if step is None else not unsettled)

    def hessian(
        self, parameters: Floats, rows: float = np.inf, precision: type = np.float64
    ) -> Floats:
        """Second derivatives in the flattened parameters of the centred design.

        With `rows`, it is an estimate from about so many: those that count most.
        """
        if self._measured and self._measured[0] is parameters and rows <= self.rows_measured:
            return self._measured[1]
        measure = self._hessian_parts(rows, precision)
        work = self.design.gram_cost() * min(1.0, rows / self.design.n_rows) / self.shape[0] ** 2
        parts = self.source.sum(lambda block: measure(block, self.memo(block, parameters)), work)
        return self._assemble(parameters, parts)

    def _hessian_parts(
        self, rows: float, precision: type = np.float64
    ) -> Callable[[Block, Floats], tuple[Floats, ...]]:
        family, centre, share = self.family, self.centre, rows / self.design.n_rows
        rarity = self.rarity if share < 1 else None

        def measure(block: Block, memo: Floats) -> tuple[Floats, ...]:
            factors: Floats | float = 1.0
            if share < 1:
                factors = thinning(block, family.curvatures(block, memo).sum(axis=0), share, rarity)
            gram = partial(block.design.gram, centre=centre, precision=precision)
            return family.hessian_parts(block, memo, gram, centre, factors)

        return measure

    def _assemble(self, parameters: Floats, parts: Sequence[Floats]) -> Floats:
        hessian = self.family.hessian(*parts).astype(np.float64, copy=False)
        if terms := self.intercept_terms(parameters):
            hessian[: self.lead, : self.lead] += terms[2]
        return hessian if self.lead else hessian[self.shape[1] :, self.shape[1] :]

    @cached_property
    def independent(self) -> bool:
        """Whether the columns are so unrelated that the Hessian's diagonal is a good model."""
        return (
            self.shape[1] == 1
            and self.source.is_held
            and look_independent(self.design, self.centre, self.lead > 0)
            and not self.rarity
        )

    @cached_property
    def sample(self) -> Problem | None:
        """Weighted rows whose fit is close to the whole one, if fitting them would save time."""
        design, totals = self.design, self.totals
        if (pilot := self.source.pilot) is not None:
            is_ample = pilot.design.n_rows >= _LEAST_ROWS_PER_PARAMETER * self.size
            return self._sampled(MemorySource(pilot)) if is_ample else None
        most = design.n_rows // 8
        sizes = (rows * (self.size + 8) for rows in _ROWS_PER_PARAMETER)
        size = next((size for size in sizes if size < most), most)
        if self.pass_cost < _WORTH_SAMPLING or size < _LEAST_ROWS_PER_PARAMETER * self.size:
            return None
        if not design.is_dense or self.independent:
            return None
        rates = class_quotas(totals / totals.sum() * design.n_rows, size) / totals
        if rarity := self.rarity:
            (total,) = self.source.sum(lambda block: (rarity.scores(block).sum(dtype=np.float64),))
            rates /= min(total / design.n_rows, 2.0)
        return self._sampled(self.source.map(lambda block: weighted_sample(block, rates, rarity)))

    def _sampled(self, source: Source) -> Problem | None:
        sample = self.on(source)
        sample.centre, sample.rarity, sample.independent = self.centre, self.rarity, False
        return sample if sample.totals.all() else None

    @cached_property
    def rarity(self) -> Rarity | None:
        return Rarity.of(self.design, self.centre)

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

    def intercept_terms(self, parameters: Floats) -> tuple[float, Floats, Floats] | None:
        if self.lead < 2:
            return None
        return self.family.intercept_terms(parameters[: self.lead], self.totals)


def _offset(block: Block, present: Array) -> Floats:
    return block.offset[:, present] if block.offset.shape[1] > 1 else block.offset
