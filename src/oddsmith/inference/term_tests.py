"""Tests of whole terms, and of one model against a larger one."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl
from scipy.linalg import cho_factor, cho_solve, null_space
from scipy.special import chdtrc

from oddsmith.arrays import Array, Floats
from oddsmith.design import Design
from oddsmith.inference.held import likelihood_ratio, rough_objective
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.sample import Sample
from oddsmith.progress import patient_bar
from oddsmith.solve.linear import Cholesky
from oddsmith.solve.solver import working_on

_NO_VARIANCE = 1e-9  # as a share of the model's
_RANK = 1e-6


def term_tests(sample: Sample) -> pl.DataFrame:
    """Type II: each term against all the others, but for the interactions that contain it."""
    sample.state.need_errors("tests")
    encoding, tester = sample.state.encoding, Tester(sample)
    owners = np.repeat(np.arange(len(encoding.terms)), [s.stop - s.start for s in encoding.spans])
    owners = owners[sample.setup.positions]

    @cache
    def without(terms: tuple[int, ...]) -> tuple[float, int]:
        return tester.test(tester.dropping(np.isin(owners, terms)))

    results = np.empty((len(encoding.terms), 2))
    with patient_bar("Testing terms") as show:
        for t, term in enumerate(encoding.terms):
            own = set(term.factors)
            above = [u for u, other in enumerate(encoding.terms) if own < set(other.factors)]
            results[t] = np.subtract(without(tuple(sorted([t, *above]))), without(tuple(above)))
            show((t + 1) / len(results))
    return table_of_tests(list(map(encoding.label, encoding.terms)), results, tester.name)


def table_of_tests(terms: Sequence[str], results: Floats, name: str) -> pl.DataFrame:
    """`results` has a statistic and its degrees of freedom for each term."""
    statistic, df = results.T
    statistic = np.where(df > 0, np.maximum(statistic, 0.0), np.nan)
    failure = "too few clusters or rows" if "likelihood" not in name else "no convergence"
    names = np.where(np.isnan(statistic), f"none: {failure}", name)
    columns = [
        pl.Series("term", terms, dtype=pl.String),
        pl.Series("statistic", statistic, nan_to_null=True),
        pl.Series("df", df.astype(np.int64)),
        pl.Series("p_value", chdtrc(df, statistic), nan_to_null=True),
        pl.Series("test", np.where(df > 0, names, "none: aliased").tolist(), dtype=pl.String),
    ]
    return pl.DataFrame(columns)


def squared_distance(estimate: Floats, variance: Floats, by_model: Floats) -> float:
    """Wald's statistic; NaN if a sandwich `variance` has too few units to span the estimate."""
    try:
        cho_factor(variance - _NO_VARIANCE * by_model)
        return float(estimate @ cho_solve(cho_factor(variance), estimate))
    except np.linalg.LinAlgError:
        return np.nan


def design_gram(design: Design, centre: Floats) -> Floats:
    """Of a column of ones and the centred columns."""
    return design.gram(np.ones(design.n_rows), centre)


def regress(gram: Floats, basis: Array, others: Array) -> tuple[Floats, Floats]:
    """Other columns as combinations of a basis, and the share of each that this leaves over."""
    crossed = gram[np.ix_(basis, others)]
    combinations = Cholesky(gram[np.ix_(basis, basis)], jitter=0.0).solve(crossed)
    total = gram.diagonal()[others]
    left = total - (crossed * combinations).sum(axis=0)
    return combinations, left / np.where(total > 0, total, 1.0)


def complement(combinations: Floats, lengths: Floats, other_lengths: Floats) -> Floats:
    """Constraints that confine coefficients to the span of the combinations, in any units."""
    scaled = combinations * lengths[:, None] / np.where(other_lengths > 0, other_lengths, 1.0)
    # A unit entry, so that `rcond` judges absolute sizes.
    padded = np.pad(scaled, (0, 1))
    padded[-1, -1] = 1.0
    return np.asarray(null_space(padded.T, rcond=_RANK)[:-1].T * lengths)


class Tester:
    """Tests constraints on a fit's coefficients, in the way that is valid for its errors."""

    def __init__(self, sample: Sample) -> None:
        self._likelihood = likelihood = sample.likelihood
        self._robust = sample.robust_covariance
        self.name = "penalised " * likelihood.is_firth + "likelihood ratio"
        if self._robust is not None:
            self.name = "Wald"
        with working_on(likelihood.problem):
            self._rough = rough_objective(likelihood) if self._robust is None else None
        self._aliased = sample.optimum.aliased
        if self._aliased.size:
            whole, first = sample.setup.problem, int(not likelihood.lead)
            gram = whole.source.sum(lambda block: (design_gram(block.design, whole.centre),))[0]
            basis = np.append(0, likelihood.columns + 1)[first:]
            self._repeats = regress(gram, basis, self._aliased + 1)[0][1 - first :]
            self._lengths = np.sqrt(gram.diagonal()[1:])

    def dropping(self, dropped: Array) -> Floats:
        """The constraints that take out some design columns, net of aliased stand-ins."""
        columns = self._likelihood.columns
        gone, standing = np.flatnonzero(dropped[columns]), ~dropped[self._aliased]
        among = np.eye(len(gone))
        if standing.any():
            lengths = self._lengths[columns[gone]], self._lengths[self._aliased[standing]]
            among = complement(self._repeats[np.ix_(gone, standing)], *lengths)
        constraints = np.zeros((len(among), self._likelihood.lead + len(columns)))
        constraints[:, self._likelihood.lead + gone] = among
        return constraints

    def test(self, constraints: Floats) -> tuple[float, int]:
        """The statistic and its degrees of freedom. The constraints hold in every class."""
        likelihood = self._likelihood
        if (width := len(likelihood.classes)) > 1:
            constraints = np.asarray(np.kron(constraints, np.eye(width)), np.float64)
        if not (df := len(constraints)):
            return 0.0, 0
        if self._robust is None:
            with working_on(likelihood.problem):
                return likelihood_ratio(likelihood, constraints, np.zeros(df), self._rough), df
        return _wald(likelihood, constraints, self._robust), df


def _wald(likelihood: Likelihood, constraints: Floats, covariance: Floats) -> float:
    estimate = constraints @ likelihood.coordinates(likelihood.parameters)
    used = np.flatnonzero(constraints.any(axis=0))
    own, block = constraints[:, used], np.ix_(used, used)
    variances = (own @ each[block] @ own.T for each in (covariance, likelihood.inverse))
    return squared_distance(estimate, *variances)
