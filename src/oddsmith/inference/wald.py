"""The table of coefficients, with Wald's tests and intervals or a profile's."""

import itertools
import math

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.model.intervals import critical_value
from oddsmith.model.state import ModelState, Profile


def intercept_names(state: ModelState) -> list[str]:
    if state.outcome.family == "ordinal":
        return [f"{low}|{high}" for low, high in itertools.pairwise(state.outcome.names)]
    return ["Intercept"] * state.encoding.intercept


def table_order(state: ModelState) -> np.ndarray:
    """The parameters as tables list them: class by class, and cut points last, as `polr` does."""
    order = np.arange(state.estimates.parameters.size)
    is_ordinal = state.outcome.family == "ordinal"
    return np.roll(order, -state.estimates.intercepts.size) if is_ordinal else order


def is_profiled(state: ModelState, level: float) -> bool:
    return state.profile is not None and state.profile.level == level


def wald_columns(
    estimate: Floats, error: Floats, level: float, profile: Profile | None = None
) -> list[pl.Series]:
    """The usual six columns, null for NaN. A profile's tests and intervals replace Wald's."""
    margin = critical_value(level) * error
    with np.errstate(all="ignore"):
        statistic, low, high = estimate / error, estimate - margin, estimate + margin
    if profile is not None:
        statistic, low, high = profile.statistic, profile.low, profile.high
    numbers = {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": np.array([math.erfc(z) for z in (np.abs(statistic) / math.sqrt(2)).tolist()]),
        "conf_low": low,
        "conf_high": high,
    }
    return [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()]


def wald_table(state: ModelState, level: float) -> pl.DataFrame:
    """One row a parameter, by the state's profile if it has one at this level.

    What is aliased, or not defined under a penalty, is null.
    """
    estimates = state.estimates
    estimate, error = estimates.parameters.copy(), np.sqrt(estimates.variances)
    aliased = [estimates.intercepts.shape[1] + column for column in estimates.aliased]
    estimate[:, aliased] = error[:, aliased] = np.nan
    profile = state.profile if is_profiled(state, level) else None
    names = intercept_names(state) + state.encoding.column_names
    columns = [pl.Series("term", names * len(estimates.coefficients), dtype=pl.String)]
    columns += wald_columns(estimate.ravel(), error.ravel(), level, profile)
    if state.outcome.family == "multinomial":
        levels = pl.Series("outcome", state.outcome.levels)
        columns.insert(0, levels.gather(np.repeat(state.modelled, len(names))))
    return pl.DataFrame(columns)[table_order(state)]
