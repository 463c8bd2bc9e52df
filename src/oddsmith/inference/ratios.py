"""Which coefficients are log odds ratios, and against what."""

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.wald import parameter_numbers
from oddsmith.model.state import ModelState
from oddsmith.tables.expressions import Mask
from oddsmith.tables.terms import Basis, Categorical, Encoding, Term

RATIOS = ("odds_ratio", "odds_low", "odds_high")


@np.errstate(over="ignore")
def exponentiated(numbers: dict[str, Array], steps: Floats | float = 1.0) -> dict[str, Array]:
    """`log_ratio_numbers`, with ratios for these steps in place of logarithms."""
    return numbers | {name: np.exp(numbers[name] * steps) for name in RATIOS}


def log_ratio_numbers(state: ModelState, level: float) -> dict[str, Array]:
    """`parameter_numbers`, with the logarithms of the three `RATIOS`, and `is_reference`.

    Intercepts and the columns of a spline compare nothing, so they have no odds ratio.
    """
    encoding, estimates = state.encoding, state.estimates
    log_ratios = estimates.coefficients
    is_reference = np.zeros(log_ratios.shape, dtype=bool)
    if state.penalty is not None:
        log_ratios, is_reference = _against_reference(encoding, log_ratios)
        if state.outcome.family == "multinomial":
            log_ratios -= log_ratios[state.outcome.reference].copy()
            is_reference[state.outcome.reference] = True

    numbers, none = parameter_numbers(state, level), np.full(estimates.intercepts.shape, np.nan)
    log_ratio = np.hstack([none, np.where(_compares(encoding), log_ratios, np.nan)]).ravel()
    is_hidden = np.isnan(log_ratio + numbers["estimate"])
    ratios = np.where(is_hidden, np.nan, [log_ratio, numbers["conf_low"], numbers["conf_high"]])
    numbers |= zip(RATIOS, ratios, strict=True)
    return numbers | {"is_reference": np.hstack([none > 0, is_reference]).ravel()}


def is_curve(encoding: Encoding, term: Term) -> bool:
    """Whether the term has a spline or polynomial, whose columns mean nothing alone."""
    return any(isinstance(encoding.factors[f], Basis) for f in term.factors)


def _compares(encoding: Encoding) -> Mask:
    compares = np.zeros(encoding.n_columns, dtype=bool)
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        kinds = {type(encoding.factors[f]) for f in term.factors}
        stands_for_intercept = kinds == {Categorical} and not term.contrasts
        compares[span] = not (is_curve(encoding, term) or stands_for_intercept)
    return compares


def _against_reference(encoding: Encoding, coefficients: Floats) -> tuple[Floats, Mask]:
    """Recast one coefficient a level as differences from the reference level.

    What an interaction has at the reference level moves to the term beneath it, so the model's
    predictions would be unchanged.
    """
    result, is_reference = coefficients.copy(), np.zeros(coefficients.shape, dtype=bool)
    spans = dict(zip((term.factors for term in encoding.terms), encoding.spans, strict=True))
    for term in reversed(encoding.terms):
        for f, factor in encoding.categoricals(term):
            rest = tuple(other for other in term.factors if other != f)
            if f not in term.contrasts or (rest and rest not in spans):
                continue
            cells = _cells(encoding, term, spans[term.factors])
            axis = term.factors.index(f)
            at_reference = cells.take([factor.reference], axis=axis)
            baseline = result[:, at_reference]
            result[:, cells] -= baseline
            is_reference[:, at_reference] = True
            if rest:
                result[:, _cells(encoding, Term(rest), spans[rest])] += baseline.squeeze(axis + 1)
    return result, is_reference


def _cells(encoding: Encoding, term: Term, span: slice) -> np.ndarray:
    return np.arange(span.start, span.stop).reshape(encoding.shape(term), order="F")
