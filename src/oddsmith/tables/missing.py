"""The rows that missing values cost."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.tables.all_rows import AllRows
from oddsmith.tables.census import LevelCounts
from oddsmith.tables.expressions import Mask, is_missing, level_name
from oddsmith.tables.outcomes import MAX_CLASSES
from oddsmith.tables.rows import Rows, take
from oddsmith.tables.wording import count, listing, quoted

Policy = Literal["drop", "impute", "error"]

_IMPUTE = 'missing="impute" (--missing impute)'


def drop_incomplete(
    table: AllRows, imputable: Collection[str], policy: Policy, classes: str | None
) -> tuple[list[AllRows], list[str]]:
    """The rows that are kept, then any that have a missing value; and a note.

    `imputable` are the predictors, which `policy` may save. `classes` is the outcome's column.
    """
    gaps = {name: n for name in table.names if (n := table.census.missing[name])}
    for name in gaps:
        _check_column(table, name, policy)
    if policy == "impute":
        gaps = {name: n for name, n in gaps.items() if name not in imputable}
    if not gaps:
        return [table], []
    needed = [name for name in gaps if name not in imputable]
    if len(needed) < len(gaps) and (loss := _grave_loss(table, needed, gaps, classes)):
        optional = {name: n for name, n in gaps.items() if name in imputable}
        raise OddsmithError(
            f"Dropping the rows with missing values would lose {loss} (missing: "
            f"{_by_column(optional, most=8)}). Pass {_IMPUTE}, or leave those columns out."
        )
    kept, dropped = table.divide(lambda rows: _complete(rows, gaps))
    if not kept.n:
        raise OddsmithError(f"No row has all of {quoted(gaps)}, so there is nothing to fit.")
    note = (
        f"Dropped {table.n - kept.n:,} of {count(table.n, 'row')} for missing values: "
        f"{_by_column(gaps, most=len(gaps))}."
    )
    return [kept, dropped], [note]


def _complete(rows: Rows, names: Iterable[str]) -> Mask:
    complete = np.ones(rows.n, bool)
    for name in names:
        complete &= ~is_missing(rows.columns[name])
    return complete


def _check_column(table: AllRows, name: str, policy: Policy) -> None:
    if (n := table.census.missing[name]) == table.n:
        raise OddsmithError(f"Column {name!r} is missing in every row, so it cannot be used.")
    if policy == "error":
        place, _ = table.first(name, is_missing)
        raise OddsmithError(
            f"Column {name!r} is missing in {count(n, 'row')}, first at {place}. "
            f'Fill them in, or pass missing="drop" or {_IMPUTE}.'
        )


def _by_column(counts: Mapping[str, int], most: int) -> str:
    worst_first = sorted(counts, key=lambda name: -counts[name])
    return listing((f"{name!r} in {counts[name]:,}" for name in worst_first), most)


def _grave_loss(
    table: AllRows, needed: Collection[str], incomplete: Collection[str], classes: str | None
) -> str | None:
    """Half of the rows that imputing would save, or a whole class."""

    def visit(rows: Rows) -> tuple[LevelCounts, ...]:
        outcome = np.zeros(rows.n) if classes is None else rows.columns[classes]
        chosen = (np.flatnonzero(_complete(rows, names)) for names in (needed, incomplete))
        return (*(LevelCounts(take(outcome, each), most=MAX_CLASSES) for each in chosen),)

    before, after = table.sum(visit)
    if 2 * after.total <= before.total:
        return f"{before.total - after.total:,} of {count(before.total, 'row')}"
    if before.is_complete and (lost := before.sizes.keys() - after.sizes.keys()):
        return f"every row where {classes!r} is {quoted(sorted(map(level_name, lost)))}"
    return None
