"""Separation in the user's words: which columns and levels, and whether one looks like a leak."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array
from oddsmith.solve.separation import Separation
from oddsmith.tables.terms import Encoding, Matrix, Term
from oddsmith.tables.training import Response
from oddsmith.tables.wording import count, listing, quoted

_LEAK_SHARE = 0.2
_CHANCE = 1e-3  # a run of one class that is likelier than this is no sign of a leak


class Diagnosis(NamedTuple):
    cause: str
    warnings: tuple[str, ...]


class _Clue(NamedTuple):
    text: str
    label: str  # of the one term at fault, if there is one
    telling_rows: int


def diagnose(
    found: Sequence[Separation],
    positions: Array,
    encoding: Encoding,
    response: Response,
    values: list[Any],
) -> Diagnosis:
    """`positions` maps the solver's columns to the model's, and `values` are the factors'."""
    clues = list(_clues(found, positions, encoding, response, values))
    telling: dict[str, int] = {}
    for clue in clues:
        telling[clue.label] = telling.get(clue.label, 0) + clue.telling_rows
    n, outcome = response.rows.n, response.outcome.label
    warnings = tuple(
        f"{label!r} alone predicts {outcome!r} without error in {min(rows / n, 1):.0%} of the "
        "rows. It is probably a leak of the outcome: if it is known only afterwards, leave it out."
        for label, rows in telling.items()
        if label and rows >= _LEAK_SHARE * n
    )
    texts = list(dict.fromkeys(clue.text for clue in clues))
    more = f"; and {len(texts) - 6:,} more" * (len(texts) > 6)
    return Diagnosis("; ".join(texts[:6]) + more, warnings)


def _clues(
    found: Sequence[Separation],
    positions: Array,
    encoding: Encoding,
    response: Response,
    values: list[Any],
) -> Iterator[_Clue]:
    starts = [span.start for span in encoding.spans]
    shares = np.bincount(response.classes) / response.rows.n
    by_level: dict[int, list[_Clue]] = {}
    for separation in sorted(found, key=lambda each: -each.rows):
        columns = np.sort(positions[list(separation.columns)])
        terms = set((np.searchsorted(starts, columns, side="right") - 1).tolist())
        explained = False
        # The solver's columns cannot name a reference level, so count the classes in each level.
        for t in sorted(terms):
            if t not in by_level:
                by_level[t] = list(_lopsided_levels(encoding, encoding.terms[t], response, values))
                yield from by_level[t]
            explained = len(terms) == 1 and bool(by_level[t])
        if explained:
            continue
        names = [encoding.column_names[column] for column in columns]
        verb = "separates" if len(names) == 1 else "together separate"
        classes = quoted(response.outcome.names[k] for k in separation.classes)
        what = "the classes" if len(separation.classes) == len(shares) else f"{classes} from others"
        only = encoding.terms[min(terms)] if len(terms) == 1 else None
        label = encoding.label(only) if only and not isinstance(encoding.factors[0], Matrix) else ""
        yield _Clue(
            f"{listing(names)} {verb} {what} in {count(separation.rows, 'row')}",
            names[0] if len(names) == 1 else label,
            separation.rows * (shares.max() ** separation.rows < _CHANCE),
        )


def _lopsided_levels(
    encoding: Encoding, term: Term, response: Response, values: list[Any]
) -> Iterator[_Clue]:
    """The levels, or combinations of them, that lack the classes which a finite estimate needs."""
    factors = [factor for _, factor in encoding.categoricals(term)]
    if len(factors) < len(term.factors):
        return
    outcome, k = response.outcome, len(response.outcome.levels)
    cells, row_cells = np.unique(encoding.cells(term, values), return_inverse=True)
    counts = np.bincount(row_cells * k + response.classes, minlength=len(cells) * k).reshape(-1, k)
    sizes, shares = counts.sum(axis=1), counts.sum(axis=0) / response.rows.n
    lopsided = (counts == 0).any(axis=1)
    if outcome.family == "ordinal":
        lopsided = (counts[:, 0] == sizes) | (counts[:, -1] == sizes)
    for i in sorted(np.flatnonzero(lopsided), key=lambda i: -sizes[i]):
        levels = np.unravel_index(cells[i], [len(factor.levels) for factor in factors], order="F")
        name = ":".join(factor.names[level] for factor, level in zip(factors, levels, strict=True))
        present, rows = np.flatnonzero(counts[i]), count(sizes[i], "row")
        if len(present) == 1:
            text = f"{name} has only {outcome.names[present[0]]!r}, in {rows}"
        else:
            absent = quoted((outcome.names[c] for c in np.flatnonzero(counts[i] == 0)), most=3)
            text = f"{name} lacks {absent}, in {rows}"
        is_telling = len(present) == 1 and shares[present[0]] ** sizes[i] < _CHANCE
        yield _Clue(text, encoding.label(term), int(sizes[i] * is_telling))
