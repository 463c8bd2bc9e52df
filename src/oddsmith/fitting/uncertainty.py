"""The errors and intervals that a fit carries: the model's, a sandwich's, or Firth's profiles."""

import msgspec
import numpy as np

from oddsmith.inference.profile import is_modest, profile
from oddsmith.inference.sample import Sample
from oddsmith.model.intervals import critical_value
from oddsmith.model.state import Profile

_ENOUGH_CLUSTERS = 40


def settle_uncertainty(sample: Sample) -> None:
    """Amend the sample's state."""
    state, errors = sample.state, sample.state.errors
    if state.penalty is not None:
        return
    if (robust := sample.robust_covariance) is not None:
        to_model = sample.likelihood.to_model
        covariance = to_model @ robust @ to_model.T
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0.0))
        packed = covariance[np.tri(len(covariance), dtype=bool)]
        notes = list(state.notes)
        if state.method == "firth":
            notes.append(
                "Sandwich errors collapse where a level has one class only, so with Firth's method "
                "they are never let fall below the model's."
            )
        if errors.cluster and errors.n_clusters < _ENOUGH_CLUSTERS:
            advice = ' covariance="HC3" corrects much of that.' * (errors.kind in ("HC0", "HC1"))
            notes.append(
                f"With only {errors.n_clusters} clusters, intervals tend to be too narrow.{advice}"
            )
        estimates = msgspec.structs.replace(state.estimates, covariance=packed)
        sample.amend(estimates=estimates, notes=tuple(notes))
    elif state.method == "firth" and is_modest(state.statistics.n_rows, sample.likelihood.size):
        sample.amend(profile=parameter_profile(sample, 0.95))


def parameter_profile(sample: Sample, level: float) -> Profile:
    """A refitted intercept is not at the profile's peak, so it keeps Wald's test and interval."""
    combinations, estimates = sample.likelihood.to_model.copy(), sample.state.estimates
    refitted = slice(
        0, 0 if sample.solution is sample.optimum else None, estimates.parameters.shape[1]
    )
    combinations[refitted] = 0.0
    result = profile(sample.likelihood, combinations, level)
    estimate, error = (
        estimates.parameters.flat[refitted],
        np.sqrt(estimates.variances.flat[refitted]),
    )
    margin = critical_value(level) * error
    result.low[refitted], result.high[refitted] = estimate - margin, estimate + margin
    result.statistic[refitted] = estimate / error
    return result
