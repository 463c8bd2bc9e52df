"""The table of coefficients, with Wald's tests and intervals or a profile's."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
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


def wald_numbers(
    estimate: Floats, error: Floats, level: float, profile: Profile | None = None
) -> dict[str, Floats]:
    """The usual six columns. A profile's tests and intervals replace Wald's."""
    margin = critical_value(level) * error
    with np.errstate(all="ignore"):
        statistic, low, high = estimate / error, estimate - margin, estimate + margin
    if profile is not None:
        statistic, low, high = profile.statistic, profile.low, profile.high
    return {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": np.array([math.erfc(z) for z in (np.abs(statistic) / math.sqrt(2)).tolist()]),
        "conf_low": low,
        "conf_high": high,
    }


def as_columns(numbers: Mapping[str, Array]) -> list[pl.Series]:
    """With null for NaN."""
    return [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()]


def rivals(state: ModelState) -> list[int]:
    """The classes that a multinomial model's odds ratios set against the reference."""
    return [k for k in range(len(state.outcome.levels)) if k != state.outcome.reference]


def outcome_column(state: ModelState, classes: Sequence[int], each: int) -> pl.Series:
    """The levels of some classes, with so many rows each."""
    return pl.Series("outcome", state.outcome.levels).gather(np.repeat(classes, each))


def parameter_numbers(state: ModelState, level: float) -> dict[str, Floats]:
    """For the flattened parameters, by the state's profile if it has one at this level.

    What is aliased, or not defined under a penalty, is NaN.
    """
    estimates = state.estimates
    estimate, error = estimates.parameters.copy(), np.sqrt(estimates.variances)
    aliased = [estimates.intercepts.shape[1] + column for column in estimates.aliased]
    estimate[:, aliased] = error[:, aliased] = np.nan
    profile = state.profile if is_profiled(state, level) else None
    return wald_numbers(estimate.ravel(), error.ravel(), level, profile)


def parameter_table(state: ModelState, numbers: Mapping[str, Array]) -> pl.DataFrame:
    """One row a parameter, with its name and any class."""
    names, order = intercept_names(state) + state.encoding.column_names, table_order(state)
    columns = [pl.Series("term", [names[j] for j in (order % len(names)).tolist()], pl.String)]
    if state.outcome.family == "multinomial":
        columns.insert(0, outcome_column(state, state.modelled, len(names)))
    return pl.DataFrame([*columns, *as_columns({name: x[order] for name, x in numbers.items()})])
