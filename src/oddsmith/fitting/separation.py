"""Separation in the user's words: which columns and levels, and whether one looks like a leak.

The solver proves that separation exists, but in the design's columns, which cannot name a reference
level and may mix a culprit with bystanders. So each term is also looked at alone.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.solve import Separation
from oddsmith.tables.terms import Encoding, Matrix, Numeric, Term
from oddsmith.tables.training import Response
from oddsmith.tables.wording import count, listing, quoted

_LEAK_SHARE = 0.2
_CHANCE = 1e-3  # a run of one class that is likelier than this is no sign of a leak
_MOST_NAMED = 8


class Diagnosis(NamedTuple):
    cause: str
    warnings: tuple[str, ...]


class _Clue(NamedTuple):
    text: str
    label: str
    certain: Array  # by class, the rows whose class it gives away


def diagnose(
    found: Sequence[Separation],
    positions: Array,
    encoding: Encoding,
    response: Response,
    values: list[Any],
) -> Diagnosis:
    """`positions` maps the solver's columns to the model's, and `values` are the factors'."""
    clues, explained = [], np.zeros(encoding.n_columns, dtype=bool)
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        if own := list(_alone(encoding, term, response, values)):
            clues += own
            explained[span] = True
    jointly: dict[str, None] = {}
    for separation in found:
        columns = positions[list(separation.columns)]
        if explained[columns].any():
            continue
        names = [encoding.column_names[column] for column in columns]
        if len(names) == 1 and not jointly:
            clues.append(_solver_clue(names[0], separation, encoding, response))
        else:
            jointly.update(dict.fromkeys(names))

    texts = [clue.text for clue in sorted(clues, key=lambda clue: -clue.certain.sum())]
    if len(texts) > _MOST_NAMED + 1:
        texts[_MOST_NAMED:] = [f"{len(texts) - _MOST_NAMED:,} more like these"]
    if jointly:
        texts.append(f"{listing(jointly, most=5)} together tell classes apart without error")
    return Diagnosis("; ".join(texts), _leaks(clues, response))


def _leaks(clues: Sequence[_Clue], response: Response) -> tuple[str, ...]:
    n, telling = response.rows.n, Counter[str]()
    shares = np.bincount(response.classes) / n
    for clue in clues:
        if (shares**clue.certain).prod() < _CHANCE:
            telling[clue.label] += int(clue.certain.sum())
    leaks = [(label, rows) for label, rows in telling.most_common() if rows >= _LEAK_SHARE * n]
    if not leaks:
        return ()
    named = listing(f"{label!r} in {rows / n:.0%}" for label, rows in leaks)
    return (
        f"Probable leak of the outcome. One column alone gives {response.outcome.label!r} without "
        f"error: {named} of the rows. Leave out whatever is known only after the outcome.",
    )


def _alone(
    encoding: Encoding, term: Term, response: Response, values: list[Any]
) -> Iterator[_Clue]:
    if len(encoding.categoricals(term)) == len(term.factors):
        yield from _lopsided_levels(encoding, term, response, values)
    elif len(term.factors) == 1 and isinstance(encoding.factors[term.factors[0]], Numeric):
        yield from _threshold(encoding.label(term), values[term.factors[0]][0], response)


def _threshold(label: str, x: Floats, response: Response) -> Iterator[_Clue]:
    """A value of the column that has all of one class on one side, and all others on the other."""
    names, k = response.outcome.names, len(response.outcome.levels)
    low, high = np.full(k, np.inf), np.full(k, -np.inf)
    np.minimum.at(low, response.classes, x)
    np.maximum.at(high, response.classes, x)
    certain, sides = np.zeros(k, dtype=int), []
    for c in (0, k - 1) if response.outcome.family == "ordinal" else range(k):
        below, above = np.delete(low, c).min(), np.delete(high, c).max()
        if low[c] >= above and high[c] > above:
            beyond = x[x > above]
            side = f"from {beyond.min():.6g}"
        elif high[c] <= below and low[c] < below:
            beyond = x[x < below]
            side = f"up to {beyond.max():.6g}"
        else:
            continue
        certain[c] = len(beyond)
        if beyond.min() == beyond.max():
            side = f"= {beyond[0]:.6g}"
        sides.append(f"{side} has only {names[c]!r} ({count(certain[c], 'row')})")
    if sides:
        yield _Clue(f"{label} {listing(sides)}", label, certain)


def _lopsided_levels(
    encoding: Encoding, term: Term, response: Response, values: list[Any]
) -> Iterator[_Clue]:
    """The levels, or combinations of them, that lack the classes which a finite estimate needs."""
    factors = [factor for _, factor in encoding.categoricals(term)]
    outcome, k = response.outcome, len(response.outcome.levels)
    cells, row_cells = np.unique(encoding.cells(term, values), return_inverse=True)
    counts = np.bincount(row_cells * k + response.classes, minlength=len(cells) * k).reshape(-1, k)
    sizes = counts.sum(axis=1)
    lopsided = (counts == 0).any(axis=1)
    if outcome.family == "ordinal":
        lopsided = (counts[:, 0] == sizes) | (counts[:, -1] == sizes)
    for i in np.flatnonzero(lopsided):
        levels = np.unravel_index(cells[i], [len(factor.levels) for factor in factors], order="F")
        name = ":".join(factor.names[level] for factor, level in zip(factors, levels, strict=True))
        is_pure = counts[i].max() == sizes[i]
        absent = quoted((outcome.names[c] for c in np.flatnonzero(counts[i] == 0)), most=3)
        fact = f"has only {outcome.names[counts[i].argmax()]!r}" if is_pure else f"lacks {absent}"
        text = f"{name} {fact} ({count(sizes[i], 'row')})"
        yield _Clue(text, encoding.label(term), counts[i] * is_pure)


def _solver_clue(name: str, found: Separation, encoding: Encoding, response: Response) -> _Clue:
    """One column of a spline, an interaction or a sparse matrix."""
    names = response.outcome.names
    certain = np.zeros(len(names), dtype=int)
    if len(names) == 2 and isinstance(encoding.factors[0], Matrix):
        certain[found.classes[0]] = found.rows
    classes = quoted((names[k] for k in found.classes), most=3)
    return _Clue(f"{name} sets {classes} apart ({count(found.rows, 'row')})", name, certain)
