"""The errors and intervals that a fit carries: the model's, a sandwich's, or Firth's profiles."""

import itertools
from collections.abc import Iterator

import msgspec
import numpy as np

from oddsmith.inference.profile import is_modest, profile
from oddsmith.inference.sample import Sample
from oddsmith.inference.wald import intercept_names
from oddsmith.model.intervals import critical_value
from oddsmith.model.state import Estimates, ModelState, Profile
from oddsmith.tables.wording import quoted

_ENOUGH_CLUSTERS = 40
_COLLAPSED = 1 / 16  # of the model's variance


def settle_uncertainty(sample: Sample) -> None:
    """Amend the sample's state."""
    state = sample.state
    if state.penalty is not None:
        return
    if (robust := sample.robust_covariance) is not None:
        to_model = sample.likelihood.to_model
        covariance = to_model(to_model(robust).T)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))
        packed = covariance[np.tri(len(covariance), dtype=bool)]
        estimates = msgspec.structs.replace(state.estimates, covariance=packed)
        warnings = (*state.warnings, *_collapses(state, estimates))
        sample.amend(estimates=estimates, warnings=warnings)
    elif state.method == "firth" and is_modest(state.statistics.n_rows, sample.likelihood.size):
        sample.amend(profile=parameter_profile(sample, 0.95))
    sample.amend(notes=(*state.notes, *_notes(sample)))


def _collapses(state: ModelState, robust: Estimates) -> Iterator[str]:
    """A term that one cluster or row alone informs fits it exactly, and leaves no residual."""
    if state.errors.survey:  # weights that vary much leave the model's errors no guide
        return
    shrunk = np.any(robust.variances < _COLLAPSED * state.estimates.variances, axis=0).tolist()
    names = [*intercept_names(state), *state.encoding.column_names]
    if any(shrunk):
        yield (
            f"The sandwich errors of {quoted(itertools.compress(names, shrunk))} are under a "
            "quarter of the model's. That is usual when a term rests on one or two clusters or "
            "rows, and they are then far too small to trust."
        )


def _notes(sample: Sample) -> Iterator[str]:
    state, errors = sample.state, sample.state.errors
    if state.weights and sample.training.has_fractional_weights:
        yield (
            f"{state.weights!r} has fractions, but the errors take it as a count of observations. "
            "Survey or inverse-probability weights belong in `sampling_weights`."
        )
    if errors.is_robust and state.method == "firth":
        yield (
            "Sandwich errors collapse where a level has one class only, so with Firth's method "
            "they are kept at least as large as the model's."
        )
    if errors.cluster and errors.n_clusters < _ENOUGH_CLUSTERS:
        advice = ' covariance="HC3" corrects much of that.' * (errors.kind in ("HC0", "HC1"))
        yield f"With only {errors.n_clusters} clusters, intervals tend to be too narrow.{advice}"


def parameter_profile(sample: Sample, level: float) -> Profile:
    """A refitted intercept is not at the profile's peak, so it keeps Wald's test and interval."""
    likelihood, estimates = sample.likelihood, sample.state.estimates
    combinations = likelihood.to_model(np.eye(likelihood.size))
    refitted = slice(
        0, 0 if sample.solution is sample.optimum else None, estimates.parameters.shape[1]
    )
    combinations[refitted] = 0.0
    result = profile(likelihood, combinations, level)
    estimate, error = (
        estimates.parameters.flat[refitted],
        np.sqrt(estimates.variances.flat[refitted]),
    )
    margin = critical_value(level) * error
    result.low[refitted], result.high[refitted] = estimate - margin, estimate + margin
    result.statistic[refitted] = estimate / error
    return result
