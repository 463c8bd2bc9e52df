"""Encoded rows as the solver's problem, and its solution as a model's estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.design import Codes, Design, as_design, table_design
from oddsmith.families import Binary, Family, Multinomial, Ordinal
from oddsmith.model.state import Estimates
from oddsmith.solve import Problem, Solution
from oddsmith.sources import Block, MemorySource
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.terms import Encoding, Matrix
from oddsmith.tables.training import Response


def design_parts(encoding: Encoding, values: Sequence[Any]) -> list[Array | Codes]:
    return [
        part.values if part.codes is None else Codes(part.codes, len(positions), part.values)
        for part, positions in zip(encoding.parts(values), encoding.part_positions, strict=True)
    ]


def design_of(encoding: Encoding, values: Sequence[Any], n_rows: int) -> Design:
    parts = design_parts(encoding, values)
    if parts and isinstance(encoding.factors[0], Matrix):
        return as_design(parts[0])
    return table_design(parts, n_rows)


class Setup:
    """A problem whose columns come part by part. Column j is the model's `positions[j]`."""

    def __init__(self, encoding: Encoding, response: Response, values: list[Any]) -> None:
        self.encoding, self.outcome, rows = encoding, response.outcome, response.rows
        self.values = values
        self.positions = np.concatenate([np.empty(0, int), *encoding.part_positions])
        offset = encoding.offset(rows.columns)
        self.block = Block(
            design_of(encoding, values, rows.n), response.classes, rows.weight, offset
        )
        self.problem = Problem(
            MemorySource(self.block), family_of(self.outcome), encoding.intercept
        )

    def scales(self) -> Floats:
        """Each column's standard deviation; for a level, that of the number it multiplies, or 1."""
        scales = _spreads(self.block.design, self.block)
        start = 0
        for part, positions in zip(
            self.encoding.parts(self.values), self.encoding.part_positions, strict=True
        ):
            if part.codes is not None:
                scales[start : start + len(positions)] = 1.0
                if part.values is not None:
                    multiplier = table_design([part.values], len(part.values))
                    scales[start : start + len(positions)] = _spreads(multiplier, self.block)
            start += len(positions)
        return scales

    def in_model_order(self, by_column: Array) -> Array:
        return by_column[np.argsort(self.positions)]

    def estimates(self, solution: Solution, covariance: Floats | None) -> Estimates:
        """With a covariance, a multinomial model is recast against its reference level."""
        lead, width = self.problem.lead, self.problem.shape[1]
        order = np.concatenate([np.arange(lead), lead + np.argsort(self.positions)])
        # The engine's ordinal intercepts are the log-odds of a class *above* each cut.
        signs = np.where((order < lead) & (self.outcome.family == "ordinal"), -1.0, 1.0)
        parameters = (solution.parameters(lead)[order] * signs[:, None]).T
        if covariance is not None:
            predictors = np.arange(width)
            if width > 1:
                predictors = np.delete(predictors, self.outcome.reference)
                parameters = parameters[predictors] - parameters[self.outcome.reference]
            flat, signs = (
                (order * width + predictors[:, None]).ravel(),
                np.resize(signs, parameters.size),
            )
            matrix = covariance[np.ix_(flat, flat)] * signs * signs[:, None]
            covariance = np.nan_to_num(matrix[np.tri(len(flat), dtype=bool)], copy=False)
        return Estimates(
            intercepts=parameters[:, :lead].copy(),
            coefficients=parameters[:, lead:].copy(),
            aliased=tuple(sorted(self.positions[solution.aliased].tolist())),
            covariance=covariance,
        )


def family_of(outcome: Outcome) -> Family:
    if outcome.family == "binary":
        return Binary()
    return (Ordinal if outcome.family == "ordinal" else Multinomial)(len(outcome.levels))


def _spreads(design: Design, block: Block) -> Floats:
    """Weighted standard deviations, with 1 for a constant column."""
    weight = block.weighted(np.ones(design.n_rows))
    mean, square = design.column_moments(weight[None], design.centre())[:, :, 0].T / weight.sum()
    variance = square - mean**2
    return np.sqrt(np.where(variance > 1e-14 * square, variance, 1.0))
