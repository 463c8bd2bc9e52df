"""Directions in which the likelihood rises for ever, so that it has no maximum.

A fit whose predictors keep moving only hints at one. A linear program confirms it (Konis 2007):
it seeks the direction of least L1 length that lowers no row's margin and raises some.
"""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.families.base import Margins
from oddsmith.solve.linear import uncentred
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import SETTLED_MOVEMENT, Problem
from oddsmith.sources import Block

_MOST_PROGRAMS = 12
_MOST_UNKNOWNS = 200
_NEW_CONSTRAINTS = 200  # from each block
_MOST_CONSTRAINTS = 10_000
# For a direction of unit L1 length, in units of the columns' spread.
_ROUNDING = 1e-9
_CLEAR = 1e-6


@dataclass(frozen=True)
class Separation:
    """`columns` together tell `classes` from the others without error, on so many `rows`.

    Separation is complete if those are all the rows.
    """

    columns: tuple[int, ...]
    classes: tuple[int, ...]
    rows: int


class SeparationTest:
    """Asked by a fit whose predictors will not settle. Keeps what it has `found`."""

    def __init__(self, problem: Problem, terms: Terms) -> None:
        self._problem, self._terms = problem, terms
        self.found: list[Separation] = []

    def __call__(self, parameters: Floats, step: Floats) -> bool:
        if not self.found:
            self.found = _merged(
                _find(self._problem, self._terms, parameters, step), self._problem.design.n_rows
            )
        return bool(self.found)


def _merged(found: list[Separation], n_rows: int) -> list[Separation]:
    """Many combinations of columns usually serve as well as one, so name them together."""
    groups: dict[tuple[int, ...], list[Separation]] = {}
    key: tuple[int, ...] = ()
    for part in found:
        # A direction in the intercepts alone takes the rows that the one before left on its edge.
        key = part.columns if len(part.columns) == 1 else () if part.columns else key
        groups.setdefault(key, []).append(part)
    return [
        Separation(
            tuple(dict.fromkeys(column for part in parts for column in part.columns)),
            tuple(sorted({label for part in parts for label in part.classes})),
            min(n_rows, sum(part.rows for part in parts)),
        )
        for parts in groups.values()
        if parts[0].columns
    ]


def _find(problem: Problem, terms: Terms, parameters: Floats, step: Floats) -> list[Separation]:
    """Look among the unpenalised columns. `step` is the last that the fit took."""
    search = _Search(problem, terms, step)
    found = search.indicators()
    moving = search.moving_rows()
    is_small = moving.size * problem.shape[1] <= _MOST_UNKNOWNS
    for _ in range(_MOST_PROGRAMS if is_small else 0):
        if (direction := search.program(moving)) is None:
            return found
        alone = search.program(search.main_rows(direction))
        if not (more := search.record(direction if alone is None else alone)):
            return found
        found += more
        if alone is None and search.holds(whole := search.allowed(parameters)):
            # It is complete: count the rows left on the edge, but name no further columns.
            return [*found, *(replace(rest, columns=()) for rest in search.record(whole))]
    # The fit's own path soon becomes such a direction, which needs no program.
    candidates = (search.allowed(step), search.allowed(parameters))
    proven = next((direction for direction in candidates if search.holds(direction)), None)
    return found if proven is None else [*found, *search.record(proven)]


class _Search:
    """Margins that one direction raises are settled: any other can be added to a multiple of it."""

    def __init__(self, problem: Problem, terms: Terms, step: Floats) -> None:
        self.problem, self.step, self.settled = problem, step, list[Floats]()
        free = terms.free()[:, None]
        self.may_fall = free & np.isinf(terms.kinks.lower) if terms.kinks else free
        self.may_rise = free & np.isinf(terms.kinks.upper) if terms.kinks else free
        self.scale = np.concatenate((np.ones(problem.lead), self._spread()))[:, None]

    def _spread(self) -> Floats:
        problem = self.problem

        def visit(block: Block) -> tuple[Floats, Array]:
            squares = block.design.column_moments(np.ones((1, block.design.n_rows)), problem.centre)
            return squares[:, 1, 0], block.design.sign_counts(
                block.outcome, block.weight, problem.family.n_classes
            )

        squares, self.counts = problem.source.sum(visit)
        rough = np.sqrt(squares / np.maximum(1, self.counts.sum(axis=(1, 2))))
        typical = problem.design.typical_spread() if problem.design.n_dense else 0 * rough
        return np.asarray(np.where(typical > 0, typical, np.where(rough > 0, rough, 1.0)))

    def allowed(self, direction: Floats) -> Floats:
        """The part of a direction that no penalty or bound stops, at unit length."""
        direction = direction * np.where(direction > 0, self.may_rise, self.may_fall)
        return np.asarray(direction / max(self._size(direction).sum(), 1e-300))

    def _size(self, direction: Floats) -> Floats:
        """How much each column counts in a direction."""
        if direction.shape[1] > 1:
            direction = direction - np.median(direction, axis=1, keepdims=True)
        return np.asarray(abs(direction * self.scale)[self.problem.lead :])

    def moving_rows(self) -> Array:
        size = self._size(self.allowed(self.step)).max(axis=1)
        columns = np.flatnonzero(size > 1e-4 * size.max(initial=0.0))
        return np.concatenate((np.arange(self.problem.lead), self.problem.lead + columns))

    def main_rows(self, direction: Floats) -> Array:
        """The intercepts and the column that counts most, which may not need the others."""
        lead = self.problem.lead
        return np.append(np.arange(lead), lead + self._size(direction).max(axis=1).argmax())

    def indicators(self) -> list[Separation]:
        """The usual case needs no program: a column that is zero wherever some class occurs."""
        problem, width = self.problem, self.problem.shape[1]
        margins = problem.family.margins(np.arange(problem.family.n_classes))
        present = self.counts > 0
        direction = np.zeros(problem.shape)
        for k in range(width):
            gains, loses = (
                np.unique(margins.rows[side == k]) for side in (margins.gaining, margins.losing)
            )
            rises = present[:, gains, 1].any(axis=1) | present[:, loses, 0].any(axis=1)
            falls = present[:, gains, 0].any(axis=1) | present[:, loses, 1].any(axis=1)
            direction[problem.lead :, k] = rises.astype(float) - falls
        direction *= np.where(direction > 0, self.may_rise, self.may_fall) / self.scale
        found = []
        for column in np.flatnonzero(direction[problem.lead :].any(axis=1)):
            signs = direction[problem.lead + column]
            named = signs > 0 if (signs > 0).any() else signs < 0
            classes = np.flatnonzero(named if width > 1 else present[column].any(axis=1))
            found.append(
                Separation((int(column),), tuple(classes.tolist()), int(self.counts[column].sum()))
            )
        if found:
            self.settled.append(direction)
        return found

    def _values(self, block: Block, margins: Margins, direction: Floats) -> Floats:
        lead = self.problem.lead
        products = np.pad(block.design.product(direction[lead:]), ((0, 0), (0, 1)))
        values = products[margins.rows, margins.gaining] - products[margins.rows, margins.losing]
        if lead:
            intercepts = np.pad(direction[:lead], ((0, 0), (0, 1)))
            values += intercepts[margins.intercept, margins.gaining]
            values -= intercepts[margins.intercept, margins.losing]
        return np.asarray(values)

    def _open(self, block: Block) -> Margins:
        margins = self.problem.family.margins(block.outcome)
        kept = block.weighted(np.ones(block.design.n_rows))[margins.rows] > 0
        for direction in self.settled:
            kept &= self._values(block, margins, direction) <= _CLEAR
        return _subset(margins, kept)

    def _constraints(self, block: Block, margins: Margins, rows: Array) -> Floats:
        """Each margin as a linear function of the chosen parameters, centred and scaled."""
        lead, width = self.problem.lead, self.problem.shape[1]
        values = block.design.to_array(margins.rows, self.problem.centre)[:, rows[lead:] - lead]
        values = (
            np.hstack((margins.intercept[:, None] == np.arange(lead), values)) / self.scale[rows, 0]
        )
        sides = np.eye(width + 1)[:, :width]
        signs = sides[margins.gaining] - sides[margins.losing]
        matrix = (values[:, :, None] * signs[:, None, :]).reshape(len(values), len(rows) * width)
        return np.asarray(
            matrix / np.maximum(1.0, abs(matrix).max(axis=1, keepdims=True, initial=0.0))
        )

    def _worst(self, direction: Floats, rows: Array, below: float) -> Floats:
        """The constraints of the lowest margins, of those below a level."""

        def visit(block: Block) -> tuple[list[Floats]]:
            margins = self._open(block)
            values = self._values(block, margins, direction)
            low = np.flatnonzero(values < below)
            low = low[np.argsort(values[low])]
            # Not the lowest alone: those may all be copies of one row.
            low = low[
                np.unique(np.geomspace(1, max(1, len(low)), _NEW_CONSTRAINTS).astype(int) - 1)[
                    : len(low)
                ]
            ]
            return ([self._constraints(block, _subset(margins, low), rows)],)

        found = np.unique(np.concatenate(self.problem.source.sum(visit)[0]), axis=0)
        return found[:: len(found) // _MOST_CONSTRAINTS + 1]

    def _slack(self, direction: Floats) -> float:
        return _ROUNDING + 1e-14 * float(
            (abs(self.problem.centre) @ abs(direction[self.problem.lead :])).max()
        )

    def holds(self, direction: Floats) -> bool:
        def visit(block: Block) -> tuple[int]:
            return (
                int(
                    (
                        self._values(block, self._open(block), direction) < -self._slack(direction)
                    ).sum()
                ),
            )

        return bool(direction.any()) and not self.problem.source.sum(visit)[0]

    def program(self, rows: Array) -> Floats | None:
        """Raise the margins that the fit is raising. Constraints are added as they are broken."""
        from scipy.optimize import linprog

        problem, width = self.problem, self.problem.shape[1]
        rising = -self._worst(-self.step, rows, -SETTLED_MOVEMENT).sum(axis=0)
        if not rising.any():
            return None
        # Unknowns are the positive parts, then the negative ones. Intercepts are all but free.
        length = np.tile(np.where(rows < problem.lead, 1e-3, 1.0).repeat(width), 2)
        most = np.where(
            np.concatenate((self.may_rise[rows, 0], self.may_fall[rows, 0])), np.inf, 0.0
        )
        bounds = np.column_stack((np.zeros(len(length)), most.repeat(width)))
        constraints = np.empty((0, len(rising)))
        while True:
            matrix = np.vstack((length, np.hstack((-constraints, constraints))))
            result = linprog(
                np.concatenate((rising, -rising)), matrix, np.eye(1, len(matrix))[0], bounds=bounds,
                options={"primal_feasibility_tolerance": _ROUNDING / 10},
            )  # fmt: skip
            if not result.success or -result.fun < _CLEAR:
                return None
            unknowns = np.subtract(*result.x.reshape(2, -1))
            direction = np.zeros(problem.shape)
            direction[rows] = unknowns.reshape(-1, width) / self.scale[rows]
            direction = uncentred(direction, problem.centre, problem.lead)
            broken = self._worst(direction, rows, -self._slack(direction))
            broken = broken[broken @ unknowns < -_ROUNDING]
            if not broken.size:
                return direction
            known, constraints = (
                len(constraints),
                np.unique(np.vstack((constraints, broken)), axis=0),
            )
            if len(constraints) == known:  # the program cannot resolve them
                return None

    def record(self, direction: Floats) -> list[Separation]:
        """Describe a direction, if it raises any margin that is still open, and settle those."""
        n_classes = self.problem.family.n_classes

        def visit(block: Block) -> tuple[Array]:
            margins = self._open(block)
            raised = np.unique(margins.rows[self._values(block, margins, direction) > _CLEAR])
            return (np.bincount(block.outcome[raised], minlength=n_classes),)

        (counts,) = self.problem.source.sum(visit)
        size = self._size(direction)
        if not counts.any():
            return []
        self.settled.append(direction)
        counted = size > 1e-6 * max(size.max(), 1e-3)
        order = np.argsort(-size.max(axis=1), kind="stable")[: counted.any(axis=1).sum()]
        classes = np.flatnonzero(counted.any(axis=0) if direction.shape[1] > 1 else counts)
        return [Separation(tuple(order.tolist()), tuple(classes.tolist()), int(counts.sum()))]


def _subset(margins: Margins, chosen: Array) -> Margins:
    return Margins(*(part[chosen] for part in margins))
