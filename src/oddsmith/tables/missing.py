"""The rows that missing values cost."""

from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.tables.expressions import Labels, Mask, as_labels, is_missing, level_name
from oddsmith.tables.learning import used_levels
from oddsmith.tables.rows import Rows, take
from oddsmith.tables.wording import count, listing, quoted

Policy = Literal["drop", "impute", "error"]

_IMPUTE = 'missing="impute" (--missing impute)'


def drop_incomplete(
    rows: Rows,
    incomplete: Collection[str],
    imputable: Collection[str],
    policy: Policy,
    classes: str | None,
) -> tuple[list[Rows], list[str]]:
    """The rows that are kept, then any that lack one of the `incomplete` columns; and a note.

    `imputable` are the predictors, which `policy` may save. `classes` is the outcome's column.
    """
    masks = {name: gaps for name in incomplete if (gaps := is_missing(rows.columns[name])).any()}
    for name, mask in masks.items():
        _check_column(rows, name, mask, policy)
    if policy == "impute":
        masks = {name: mask for name, mask in masks.items() if name not in imputable}
    if not masks:
        return [rows], []
    keep = ~np.logical_or.reduce(list(masks.values()))
    if optional := {name: mask for name, mask in masks.items() if name in imputable}:
        needed = [mask for name, mask in masks.items() if name not in imputable]
        usable = ~np.logical_or.reduce([np.zeros(rows.n, bool), *needed])
        if loss := _grave_loss(rows, usable, keep, classes):
            raise OddsmithError(
                f"Dropping the rows with missing values would lose {loss} (missing: "
                f"{_by_column(optional, most=8)}). Pass {_IMPUTE}, or leave those columns out."
            )
    if not keep.any():
        raise OddsmithError(f"No row has all of {quoted(masks)}, so there is nothing to fit.")
    note = (
        f"Dropped {rows.n - keep.sum():,} of {count(rows.n, 'row')} for missing values: "
        f"{_by_column(masks, most=len(masks))}."
    )
    return [rows.select(np.flatnonzero(mask)) for mask in (keep, ~keep)], [note]


def _check_column(rows: Rows, name: str, mask: Mask, policy: Policy) -> None:
    if mask.all():
        raise OddsmithError(f"Column {name!r} is missing in every row, so it cannot be used.")
    if policy == "error":
        raise OddsmithError(
            f"Column {name!r} is missing in {count(mask.sum(), 'row')}, first at "
            f'{rows.place(int(mask.argmax()))}. Fill them in, or pass missing="drop" or {_IMPUTE}.'
        )


def _by_column(masks: Mapping[str, Mask], most: int) -> str:
    counts = {name: int(mask.sum()) for name, mask in masks.items()}
    worst_first = sorted(counts, key=lambda name: -counts[name])
    return listing((f"{name!r} in {counts[name]:,}" for name in worst_first), most)


def _grave_loss(rows: Rows, usable: Mask, keep: Mask, classes: str | None) -> str | None:
    """Half of the rows that imputing would save, or a whole class."""
    if 2 * keep.sum() <= usable.sum():
        return f"{usable.sum() - keep.sum():,} of {count(usable.sum(), 'row')}"
    if classes is None:
        return None
    labels: Labels = as_labels(rows.columns[classes])
    before, after = (used_levels(take(labels, np.flatnonzero(mask)))[0] for mask in (usable, keep))
    if lost := set(before) - set(after):
        return f"every row where {classes!r} is {quoted(sorted(map(level_name, lost)))}"
    return None
