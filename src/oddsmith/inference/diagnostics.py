"""Residuals, leverage and Cook's distance by row, and variance inflation by term."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import xlogy

from oddsmith.arrays import Floats
from oddsmith.inference.engine import Piece, in_parts
from oddsmith.inference.influence import WHOLE, binary_influences, corrected, unit_sums
from oddsmith.inference.sample import Sample, used_rows
from oddsmith.inference.scores import model_score
from oddsmith.solve.linear import Cholesky
from oddsmith.solve.solver import working_on
from oddsmith.sources import Block

_SHOWN = 5
_COLUMNS = ("probability", "pearson_residual", "deviance_residual", "leverage", "cooks_distance")


class Diagnostics:
    """Checks of a fit. Each table is worked out when it is first asked for.

    Attributes
    ----------
    rows : table
        `row` (its place in the data, from 0), `probability`, `pearson_residual`,
        `deviance_residual`, `leverage` and `cooks_distance`.
    vif : table
        `term`, `gvif`, `df` and `adjusted`, which is `gvif ** (1 / (2 * df))`.
    notes : list of str
        Why a column is null.
    """

    # Without `native`, the tables are in Polars, and for the rows that the fit used.
    def __init__(
        self, sample: Sample, native: Callable[[pl.DataFrame, bool], Any] | None = None
    ) -> None:
        self._sample, self._native, self.notes = sample, native, []
        if sample.state.penalty is not None:
            self.notes.append("Leverage, Cook's distance and VIF need a fit without a penalty.")
        elif not sample.state.encoding.intercept:
            self.notes.append("VIF needs a model with an intercept.")

    @cached_property
    def rows(self) -> Any:
        found, n_read = self._rows, self._sample.training.n_read
        if self._native is None:
            return found
        if found.height < n_read:
            every = pl.DataFrame({"row": np.arange(n_read)})
            found = every.join(found, "row", "left", maintain_order="left")
        return self._native(found, True)

    @cached_property
    def vif(self) -> Any:
        return self._vif if self._native is None else self._native(self._vif, False)

    @cached_property
    def _rows(self) -> pl.DataFrame:
        sample = self._sample
        sample.training.responses.whole("Each row's influence")
        n = sample.training.n_rows
        influence = _influence(sample) if sample.state.penalty is None else np.full((2, n), np.nan)
        columns = dict(zip(_COLUMNS, [*_residuals(sample), *influence], strict=True))
        place = used_rows(sample.training)
        return pl.DataFrame({"row": place.astype(np.int64), **columns}, nan_to_null=True)

    @cached_property
    def _vif(self) -> pl.DataFrame:
        encoding = self._sample.state.encoding
        gvif, df = np.full((2, len(encoding.terms)), np.nan) if self.notes else _gvif(self._sample)
        columns = [
            pl.Series("term", list(map(encoding.label, encoding.terms)), pl.String),
            pl.Series("gvif", gvif, nan_to_null=True),
            pl.Series("df", [None] * len(df) if self.notes else df.astype(int), pl.Int64),
            pl.Series("adjusted", gvif ** (0.5 / np.maximum(df, 1)), nan_to_null=True),
        ]
        return pl.DataFrame(columns)

    def __repr__(self) -> str:
        size = pl.col("cooks_distance").fill_null(pl.col("deviance_residual").abs())
        with pl.Config(
            tbl_hide_dataframe_shape=True,
            tbl_hide_column_data_types=True,
            tbl_formatting="NOTHING",
            tbl_cell_numeric_alignment="RIGHT",
            tbl_rows=40,
            tbl_width_chars=120,
            fmt_str_lengths=60,
            float_precision=3,
        ):
            vif = self._vif.with_columns(pl.col("term").str.replace_all(r"\p{Cc}", "\ufffd"))
            parts = ["Each row's residual and influence (.rows) need the rows in memory."]
            if self._sample.setup.is_held:
                worst = self._rows.top_k(_SHOWN, by=size).sort(size, descending=True)
                parts = [f"The rows that stand out most (all are in .rows)\n{worst}"]
            parts += self.notes or [f"Variance inflation (.vif)\n{vif}"]
        return "\n\n".join(parts)


def _residuals(sample: Sample) -> Floats:
    """The probabilities, Pearson's residuals and the deviance's, as three rows."""
    problem, solution, whole = sample.setup.problem, sample.solution, sample.setup.block

    def fitted(block: Block) -> Floats:
        predictors = block.predictors(solution.coefficients)
        return problem.family.probabilities(predictors, solution.intercepts)

    if (codes := sample.training.response.table_rows) is not None:
        observed = np.zeros((sample.training.n_rows, 2))
        observed[codes, whole.outcome] = whole.weighted(np.ones(len(codes)))
        return _residuals_of_trials(observed, fitted(whole)[np.diff(codes, prepend=-1) > 0])
    family, parts = sample.state.outcome.family, in_parts(whole, problem.family.n_classes)
    return np.hstack([_residuals_of_classes(part, fitted(part), family) for part in parts])


def _residuals_of_classes(block: Block, fitted: Floats, family: str) -> Floats:
    """Beyond two classes a residual has a sign only if the classes have an order."""
    outcome, by_class = block.outcome, np.ascontiguousarray(fitted.T)
    classes, own = np.arange(len(by_class))[:, None], by_class[outcome, np.arange(len(outcome))]
    below, above = (
        (by_class * side).sum(axis=0) for side in (classes < outcome, classes > outcome)
    )
    sign = 1.0 if family == "multinomial" else np.where(below < above, -1.0, 1.0)
    with np.errstate(divide="ignore", over="ignore"):
        odds = (below + above) / own
    squares = block.weighted(np.array([odds, 2 * np.log1p(odds)]))
    return np.vstack([by_class[1] if family == "binary" else own, sign * np.sqrt(squares)])


def _residuals_of_trials(observed: Floats, fitted: Floats) -> Floats:
    expected = np.maximum(observed.sum(axis=1, keepdims=True) * fitted, 1e-300)
    sign = np.sign(observed[:, 1] - expected[:, 1])
    deviance = 2 * xlogy(observed, observed / expected).sum(axis=1)
    squares = ((observed - expected) ** 2 / expected).sum(axis=1), np.maximum(deviance, 0.0)
    return np.vstack([fitted[:, 1], sign * np.sqrt(squares)])


def _influence(sample: Sample) -> Floats:
    """Leverage and Cook's distance, for leaving out a whole row of the table."""
    likelihood, codes = sample.likelihood, sample.training.response.table_rows
    whitening, score = likelihood.root, model_score(likelihood, with_roots=True)
    result = np.empty((2, sample.training.n_rows))

    def fill(piece: Piece, block: Block) -> tuple[()]:
        out = result[:, block.place] if codes is None else result
        if codes is None and likelihood.problem.family.n_classes == 2:
            residuals, out[0], lengths = binary_influences(likelihood, block, 1.0)
            out[1] = residuals**2 * lengths
            return ()
        for units, sums, roots in unit_sums(likelihood, score, block, codes):
            scores, out[0, units] = corrected(whitening, sums, np.asarray(roots), 1.0)
            out[1, units] = np.einsum("ij,ij->i", scores, scores)
        return ()

    with working_on(likelihood.problem):
        if codes is None:
            likelihood.sum(fill, likelihood.gram_work)
        else:
            fill(piece := sample.setup.pieces.whole(""), likelihood.block_of(piece))
    result[1] = np.where(result[0] < WHOLE, result[1] / likelihood.size, np.nan)
    return result


def _gvif(sample: Sample) -> tuple[Floats, Floats]:
    """Fox and Monette's (1992), from the model's own covariance of the slopes."""
    likelihood, spans = sample.likelihood, sample.state.encoding.spans
    gvif, df, width = np.full(len(spans), np.nan), np.zeros(len(spans)), len(likelihood.classes)
    if not likelihood.columns.size:
        return gvif, df
    covariance = likelihood.inverse[likelihood.lead * width :, likelihood.lead * width :]
    precision = Cholesky(covariance, jitter=0.0).solve(np.eye(len(covariance)))
    positions = np.repeat(sample.setup.positions[likelihood.columns], width)
    for t, span in enumerate(spans):
        if (own := np.flatnonzero((span.start <= positions) & (positions < span.stop))).size:
            logs = (np.linalg.slogdet(m[np.ix_(own, own)])[1] for m in (covariance, precision))
            gvif[t], df[t] = np.exp(min(sum(logs), 700)), len(own)
    return gvif, df
