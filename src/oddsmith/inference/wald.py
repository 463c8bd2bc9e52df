"""The table of coefficients, with Wald's tests and intervals."""

import itertools
import math
from statistics import NormalDist

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.model.state import ModelState


def intercept_names(state: ModelState) -> list[str]:
    if state.outcome.family == "ordinal":
        return [f"{low}|{high}" for low, high in itertools.pairwise(state.outcome.names)]
    return ["Intercept"] * state.encoding.intercept


def table_order(state: ModelState) -> np.ndarray:
    """The parameters as tables list them: class by class, and cut points last, as `polr` does."""
    order = np.arange(state.estimates.parameters.size)
    is_ordinal = state.outcome.family == "ordinal"
    return np.roll(order, -state.estimates.intercepts.size) if is_ordinal else order


def wald_table(state: ModelState, level: float) -> pl.DataFrame:
    """One row a parameter. What is aliased, or not defined under a penalty, is null."""
    if not 0 < level < 1:
        raise OddsmithError(f"`level` must lie between 0 and 1, as 0.95 does, not {level!r}.")
    estimates = state.estimates
    estimate, error = estimates.parameters.copy(), np.sqrt(estimates.variances)
    aliased = [estimates.intercepts.shape[1] + column for column in estimates.aliased]
    estimate[:, aliased] = error[:, aliased] = np.nan
    estimate, error = estimate.ravel(), error.ravel()
    with np.errstate(all="ignore"):
        statistic = estimate / error
    margin = NormalDist().inv_cdf((1 + level) / 2) * error
    numbers = {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": np.array([math.erfc(z) for z in (np.abs(statistic) / math.sqrt(2)).tolist()]),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }
    names = intercept_names(state) + state.encoding.column_names
    columns = [pl.Series("term", names * len(estimates.coefficients), dtype=pl.String)]
    columns += [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()]
    if state.outcome.family == "multinomial":
        levels = pl.Series("outcome", state.outcome.levels)
        columns.insert(0, levels.gather(np.repeat(state.modelled, len(names))))
    return pl.DataFrame(columns)[table_order(state)]
