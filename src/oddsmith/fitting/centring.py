"""One answer for the lasso, among those that fit alike and have the same penalty.

Every level has a coefficient, so an amount can move between a term's levels and the term without
that category, or the intercept. It is put in the middle of the range where the penalty is least.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array
from oddsmith.model.state import Estimates
from oddsmith.tables.terms import Encoding, Term

_ROUNDS = 50  # where interactions overlap, one move changes the range of another


class _Trade(NamedTuple):
    """The columns in each row of `levels` add up to that row's of `margin`, or to the intercept."""

    levels: Array  # -1 for a combination that no row has
    margin: Array | None


def median_centred(estimates: Estimates, encoding: Encoding, is_ordinal: bool) -> Estimates:
    intercepts = estimates.intercepts.copy()
    values = np.pad(estimates.coefficients, [(0, 0), (0, 1)], constant_values=np.nan)
    trades = list(_trades(encoding))
    for _ in range(_ROUNDS):
        largest = 0.0
        for levels, margin in trades:
            own = values[:, levels]
            if margin is None:
                middle = np.nanmedian(own, axis=2)
                intercepts += -middle if is_ordinal else middle
            else:
                middle = np.nanmedian(np.dstack([own, -values[:, margin]]), axis=2)
                values[:, margin] += middle
            values[:, levels] = own - middle[:, :, None]
            largest = max(largest, float(abs(middle).max()))
        if largest < 1e-12:
            break
    if len(intercepts) > 1 and intercepts.size:
        intercepts -= intercepts.mean()
    return Estimates(intercepts, values[:, :-1].copy())


def _trades(encoding: Encoding) -> Iterator[_Trade]:
    columns = {
        frozenset(term.factors): _columns(encoding, term, span)
        for term, span in zip(encoding.terms, encoding.spans, strict=True)
    }
    for term in reversed(encoding.terms):
        own, factors = columns[frozenset(term.factors)], sorted(term.factors)
        categories = [f for f, _ in encoding.categoricals(term)]
        for f in categories:
            if (margin := columns.get(frozenset(factors) - {f})) is not None:
                levels = np.moveaxis(own, factors.index(f), -1).reshape(margin.size, -1)
                yield _Trade(levels[margin.ravel() >= 0], margin[margin >= 0])
        if encoding.intercept and len(categories) == len(factors):
            yield _Trade(own.reshape(1, -1), None)


def _columns(encoding: Encoding, term: Term, span: slice) -> Array:
    """A term's columns, with an axis for each factor in ascending order."""
    shape, categories = encoding.shape(term), dict(encoding.categoricals(term))
    cells = [size if f in categories else 1 for f, size in zip(term.factors, shape, strict=True)]
    is_empty = np.isin(np.arange(np.prod(cells)), term.empty).reshape(cells, order="F")
    columns = np.where(is_empty, -1, np.arange(span.start, span.stop).reshape(shape, order="F"))
    return columns.transpose(np.argsort(term.factors))
