"""What would make a well-typed model file fail, or mislead, once it is used."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from oddsmith.model.drift import level_bins
from oddsmith.model.state import Histogram, ModelState, Population
from oddsmith.tables.expressions import OPERATIONS, TESTS, Apply, Expression, Name, Number, names_in
from oddsmith.tables.terms import Basis, Categorical, Encoding, Factor, Matrix

_MAX_DEPTH = 200  # above what the formula's limit on nesting allows
_BINARY = {"*", "/", "**", "fill", *TESTS} - {"not"}


def faults(state: ModelState) -> Iterator[str]:
    """Draw only the first, since each check relies on those before it."""
    encoding, outcome, estimates = state.encoding, state.outcome, state.estimates
    yield from _encoding_faults(encoding)
    k = len(outcome.levels)
    if k < 2 or (outcome.family == "binary") != (k == 2) or not 0 <= outcome.reference < k:
        yield "the outcome's levels do not suit its family"
    counts = state.statistics.class_counts
    if len(set(outcome.names)) != k or len(counts) != k or min(counts) <= 0:
        yield "the outcome's levels do not match their counts"
    if not outcome.pooled and len(set(map(type, outcome.levels))) > 1:
        yield "the outcome's levels are of mixed types"
    if not 0 <= state.threshold <= 1 or state.statistics.n_observations <= 0:
        yield "the threshold or the number of observations is out of range"
    if (state.penalty is None) != (state.method in ("ml", "firth")):
        yield "the penalty does not suit the method"

    m = len(state.modelled) if outcome.family == "multinomial" else 1
    n_intercepts = k - 1 if outcome.family == "ordinal" else int(encoding.intercept)
    p = encoding.n_columns
    if estimates.coefficients.shape != (m, p) or estimates.intercepts.shape != (m, n_intercepts):
        yield "the coefficients do not match the terms"
    if outcome.family == "ordinal" and (np.diff(estimates.intercepts) <= 0).any():
        yield "the cut points do not increase"
    if not all(0 <= column < p for column in estimates.aliased):
        yield "an aliased column does not exist"
    if state.penalty is not None and state.penalty.scales.shape != (p,):
        yield "the penalty's scales do not match the terms"
    if estimates.covariance is not None:
        size = estimates.parameters.size
        if estimates.covariance.shape != (size * (size + 1) // 2,):
            yield "the covariance does not match the coefficients"
        if (estimates.variances < 0).any():
            yield "a variance is negative"
    yield from _inference_faults(state)
    if state.costs is not None and (k != 2 or min(state.costs) <= 0):
        yield "the costs are not positive, or do not suit the outcome"
    if state.population is not None:
        yield from _population_faults(state.population, encoding)


def _population_faults(population: Population, encoding: Encoding) -> Iterator[str]:
    means = population.means, population.offset_means
    expected = [(encoding.n_columns,), (len(encoding.offsets),)]
    if [each.shape for each in means] != expected or np.isnan(np.hstack(means)).any():
        yield "the training means do not match the terms"
    if list(population.histograms) != [column.name for column in encoding.inputs]:
        yield "the histograms do not match the columns"
    for name, histogram in population.histograms.items():
        if not _is_histogram(histogram, level_bins(encoding, name)):
            yield f"the histogram of {name!r} is malformed"


def _is_histogram(histogram: Histogram, bins: Mapping[Any, int] | None) -> bool:
    """In Python's numbers, since the arrays are short and may be thousands."""
    if (edges := histogram.edges) is None:
        n_bins = None if bins is None else len(set(bins.values()))
    else:
        ends = [-math.inf, *edges.tolist()]
        are_sound = bins is None and edges.ndim == 1 and all(a < b for a, b in pairwise(ends))
        n_bins = len(ends) if are_sound else None
    if n_bins is None or histogram.counts.shape != (n_bins + 2,):
        return False
    return bool(min(counts := histogram.counts.tolist()) >= 0 and sum(counts) > 0)


def _inference_faults(state: ModelState) -> Iterator[str]:
    encoding, estimates, penalty = state.encoding, state.estimates, state.penalty
    needed = [estimates.parameters, *state.tallies.values()]
    needed += [] if estimates.covariance is None else [estimates.covariance]
    needed += [] if penalty is None else [penalty.scales]
    for factor in encoding.factors:
        if isinstance(factor, Basis):
            needed += msgspec.structs.astuple(factor.pieces)
    if any(np.isnan(array).any() for array in needed):
        yield "a number is missing"
    if (estimates.covariance is None) != (penalty is not None):
        yield "the covariance does not suit the method"
    if penalty and penalty.tried is not None and penalty.tried.shape[:-1] != (3,):
        yield "the record of cross-validation is malformed"
    if (profile := state.profile) is not None:
        shapes = {array.shape for array in (profile.low, profile.high, profile.statistic)}
        if shapes != {(estimates.parameters.size,)} or not 0 < profile.level < 1:
            yield "the profile intervals do not match the coefficients"
    n_cells = {"": 1} if state.errors.survey else {}
    for term in encoding.terms:
        sizes = [len(factor.levels) for _, factor in encoding.categoricals(term)]
        if len(sizes) == len(term.factors):
            n_cells[encoding.label(term)] = math.prod(sizes)
    expected = {label: (n, len(state.outcome.levels)) for label, n in n_cells.items()}
    if {label: counts.shape for label, counts in state.tallies.items()} != expected:
        yield "the counts do not match the terms"


def _encoding_faults(encoding: Encoding) -> Iterator[str]:
    is_text = {column.name: column.type.kind == "text" for column in encoding.inputs}
    if any(c.range is not None and is_text[c.name] for c in encoding.inputs):
        yield "a column of text has a range"
    for factor in (*encoding.factors, *encoding.offsets):
        if not _is_sound(factor, is_text):
            yield f"the factor {factor.label!r} cannot be evaluated"
    if any(isinstance(f, Matrix) for f in encoding.factors) and (
        len(encoding.factors) > 1 or encoding.inputs
    ):
        yield "sparse features are mixed with other factors"
    for term in encoding.terms:
        exist = all(0 <= f < len(encoding.factors) for f in term.factors)
        if not (exist and 0 < len(term.factors) == len(set(term.factors))):
            yield "a term names a factor that does not exist"
        sizes = {f: len(factor.levels) for f, factor in encoding.categoricals(term)}
        n_cells = math.prod(sizes.values()) if sizes else 0
        if set(term.contrasts) - set(sizes) or not all(0 <= c < n_cells for c in term.empty):
            yield f"the coding of {encoding.label(term)!r} does not match its factors"


def _is_sound(factor: Factor, is_text: Mapping[str, bool]) -> bool:
    if isinstance(factor, Matrix):
        return factor.n_columns >= 0 and factor.first_index in (0, 1)
    names = names_in(factor.expression)
    if not names or not is_text.keys() >= set(names):
        return False
    is_number = _is_number(factor.expression, is_text, 0)
    if isinstance(factor, Categorical):
        if set(factor.levels).intersection(factor.pooled) != set(factor.pooled[:1]):
            return False
        is_label = isinstance(factor.expression, Name) and not is_number
        typed = all(
            isinstance(level, str) == is_label for level in factor.codes if level is not None
        )
        distinct = 0 <= factor.reference < len(factor.levels) == len(set(factor.levels))
        return (is_label or is_number) and typed and distinct and not (is_label and factor.dates)
    if isinstance(factor, Basis):
        pieces = factor.pieces
        shapes = pieces.knots.shape, pieces.origins.shape, pieces.coefficients.shape[2:]
        n = pieces.knots.size
        increasing = bool((np.diff(pieces.knots) > 0).all())
        return is_number and shapes == ((n,), (n + 1,), (n + 1,)) and increasing
    return is_number


def _is_number(node: Expression, is_text: Mapping[str, bool], depth: int) -> bool:
    """Whether a node evaluates to numbers."""
    if not isinstance(node, Apply):
        return isinstance(node, Number) or (isinstance(node, Name) and not is_text[node.name])
    arity = len(node.args) or 1 if node.op == "+" else 1 + (node.op in _BINARY)
    if node.op not in OPERATIONS or len(node.args) != arity or depth > _MAX_DEPTH:
        return False
    numbers = [_is_number(arg, is_text, depth + 1) for arg in node.args]
    if node.op in ("same_text", "missing"):
        leaves = not any(isinstance(arg, Apply) for arg in node.args) and bool(names_in(node))
        return leaves and (node.op == "missing" or not any(numbers))
    return all(numbers)
