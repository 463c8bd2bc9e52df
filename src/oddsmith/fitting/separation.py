"""Separation in the user's words: which columns and levels, and whether one looks like a leak.

The solver proves that separation exists, but in the design's columns, which cannot name a reference
level and may mix a culprit with bystanders. So each term is also looked at alone.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.engine import Piece, Setup
from oddsmith.shards import Least, Most
from oddsmith.solve import Separation
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.terms import Encoding, Term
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


def diagnose(found: Sequence[Separation], setup: Setup) -> Diagnosis:
    encoding, outcome, positions = setup.encoding, setup.outcome, setup.positions
    k = len(outcome.levels)
    (sizes,) = setup.pieces.sum(lambda x: (np.bincount(x.block.outcome, minlength=k),), True)
    alone = _lopsided_terms(setup) | _thresholds(setup)
    clues, explained = [], np.zeros(encoding.n_columns, dtype=bool)
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        if own := alone.get(term):
            clues += own
            explained[span] = True
    jointly: dict[str, None] = {}
    for separation in found:
        columns = positions[list(separation.columns)]
        if explained[columns].any():
            continue
        names = [encoding.column_names[column] for column in columns]
        if len(names) == 1 and not jointly:
            clues.append(_solver_clue(names[0], separation, encoding, outcome))
        else:
            jointly.update(dict.fromkeys(names))

    texts = [clue.text for clue in sorted(clues, key=lambda clue: -clue.certain.sum())]
    if len(texts) > _MOST_NAMED + 1:
        texts[_MOST_NAMED:] = [f"{len(texts) - _MOST_NAMED:,} more like these"]
    if jointly:
        texts.append(f"{listing(jointly, most=5)} together tell classes apart without error")
    return Diagnosis("; ".join(texts), _leaks(clues, outcome, sizes))


def _leaks(clues: Sequence[_Clue], outcome: Outcome, sizes: Array) -> tuple[str, ...]:
    n, telling = int(sizes.sum()), Counter[str]()
    shares = sizes / n
    for clue in clues:
        if (shares**clue.certain).prod() < _CHANCE:
            telling[clue.label] += int(clue.certain.sum())
    leaks = [(label, rows) for label, rows in telling.most_common() if rows >= _LEAK_SHARE * n]
    if not leaks:
        return ()
    named = listing(f"{label!r} in {rows / n:.0%}" for label, rows in leaks)
    return (
        f"Probable leak of the outcome. One column alone gives {outcome.label!r} without "
        f"error: {named} of the rows. Leave out whatever is known only after the outcome.",
    )


def _thresholds(setup: Setup) -> dict[Term, list[_Clue]]:
    """Values of lone numbers that have one class on one side, and all others on the other."""
    encoding, k = setup.encoding, len(setup.outcome.levels)
    terms = list(filter(encoding.is_lone_number, encoding.terms))

    def extremes(piece: Piece) -> tuple[Least, Most]:
        low, high = np.full((len(terms), k), np.inf), np.full((len(terms), k), -np.inf)
        for t, term in enumerate(terms):
            np.minimum.at(low[t], piece.block.outcome, piece.values[term.factors[0]][0])
            np.maximum.at(high[t], piece.block.outcome, piece.values[term.factors[0]][0])
        return Least(low), Most(high)

    low, high = setup.pieces.sum(extremes)
    return {
        term: list(_threshold(setup, term, *ends))
        for term, *ends in zip(terms, low.value, high.value, strict=True)
    }


def _threshold(setup: Setup, term: Term, low: Floats, high: Floats) -> Iterator[_Clue]:
    names, k, label = setup.outcome.names, len(low), setup.encoding.label(term)
    certain, sides = np.zeros(k, dtype=int), []
    for c in (0, k - 1) if setup.outcome.family == "ordinal" else range(k):
        below, above = np.delete(low, c).min(), np.delete(high, c).max()
        if low[c] >= above and high[c] > above:
            certain[c], least, most = _between(setup, term, above, np.inf)
            side = f"from {least:.6g}"
        elif high[c] <= below and low[c] < below:
            certain[c], least, most = _between(setup, term, -np.inf, below)
            side = f"up to {most:.6g}"
        else:
            continue
        side = f"= {least:.6g}" if least == most else side
        sides.append(f"{side} has only {names[c]!r} ({count(certain[c], 'row')})")
    if sides:
        yield _Clue(f"{label} {listing(sides)}", label, certain)


def _between(setup: Setup, term: Term, low: float, high: float) -> tuple[int, float, float]:
    """How many of a number's values lie strictly between two, and their least and greatest."""

    def visit(piece: Piece) -> tuple[int, Least, Most]:
        x = piece.values[term.factors[0]][0]
        x = x[(low < x) & (x < high)]
        return len(x), Least(x.min(initial=np.inf)), Most(x.max(initial=-np.inf))

    n, least, most = setup.pieces.sum(visit, is_narrow=True)
    return n, least.value, most.value


def _lopsided_terms(setup: Setup) -> dict[Term, list[_Clue]]:
    encoding = setup.encoding
    terms = [t for t in encoding.terms if len(encoding.categoricals(t)) == len(t.factors)]
    return {
        term: list(_lopsided_levels(encoding, term, setup.outcome, counts.astype(int)))
        for term, counts in zip(terms, setup.cell_counts(terms, lambda _: None), strict=True)
    }


def _lopsided_levels(
    encoding: Encoding, term: Term, outcome: Outcome, counts: Array
) -> Iterator[_Clue]:
    """The levels, or combinations of them, that lack the classes which a finite estimate needs."""
    factors = [factor for _, factor in encoding.categoricals(term)]
    sizes = counts.sum(axis=1)
    lopsided = (counts == 0).any(axis=1)
    if outcome.family == "ordinal":
        lopsided = (counts[:, 0] == sizes) | (counts[:, -1] == sizes)
    for i in np.flatnonzero(lopsided & (sizes > 0)):
        levels = np.unravel_index(i, [len(factor.levels) for factor in factors], order="F")
        name = ":".join(factor.names[level] for factor, level in zip(factors, levels, strict=True))
        is_pure = counts[i].max() == sizes[i]
        absent = quoted((outcome.names[c] for c in np.flatnonzero(counts[i] == 0)), most=3)
        fact = f"has only {outcome.names[counts[i].argmax()]!r}" if is_pure else f"lacks {absent}"
        text = f"{name} {fact} ({count(sizes[i], 'row')})"
        yield _Clue(text, encoding.label(term), counts[i] * is_pure)


def _solver_clue(name: str, found: Separation, encoding: Encoding, outcome: Outcome) -> _Clue:
    """One column of a spline, an interaction or a sparse matrix."""
    names = outcome.names
    certain = np.zeros(len(names), dtype=int)
    if len(names) == 2 and encoding.matrix:
        certain[found.classes[0]] = found.rows
    classes = quoted((names[k] for k in found.classes), most=3)
    return _Clue(f"{name} sets {classes} apart ({count(found.rows, 'row')})", name, certain)
