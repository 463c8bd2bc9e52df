"""Rows that lie among or below a table's data, and are not data."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from oddsmith.tables.files.cells import looks_like_value
from oddsmith.tables.files.layout import RULE, Layout
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.files.numbers import readings

NO_DATA = f"^(# |{RULE}$)"  # a cell of a comment or of a drawn line
_FOOTER_ROWS = 40
_TOTAL = (
    r"(?i)^((.* )?(sub-?)?totals?( .*)?|sum|all|overall|mean|average|avg|median|count"
    r"|totale|totaal|summe|gesamt\w*|somme|suma|soma|razem|итого|всего"
    r"|合计|总计|合計|總計|総計|합계|총계|평균):?$"
)
_SURE_REMARK = re.compile(r"(sources?|notes?) ?:|[*†‡]+ ?\w+ \w", re.IGNORECASE)
_REMARK = re.compile(r"[*#†‡©`(\[]|(sources?|notes?|n ?=)\b|[^\W\d][\w ]*: ", re.IGNORECASE)


def may_be_footer(cells: list[str]) -> bool:
    """Say whether a table's last row needs a closer look."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return 2 * len(filled) <= len(cells) or bool(
        re.match(_TOTAL, filled[0]) or _SURE_REMARK.match(filled[0])
    )


def data_rows(
    grid: pl.DataFrame,
    lines: pl.Series,
    layout: Layout,
    last: bool,
    place: Callable[[int], str],
    notes: Notes,
) -> pl.Series:
    """Say which rows of a grid of text are data. If it is the `last` one, it may have a footer."""
    grid = grid.select(pl.all().fill_null("").str.strip_chars())
    first, filled = pl.coalesce(pl.all().replace("", None)), pl.sum_horizontal(pl.all() != "")
    named = [pl.nth(i) == name for i, name in enumerate(layout.header) if name]
    rows = grid.select(
        first=first,
        empty=filled == 0,
        drawn=pl.all_horizontal(pl.all().str.contains(f"^({RULE})?$")),
        comment=(filled == 1) & first.str.starts_with("# ").fill_null(False),
        header=pl.all_horizontal(named) if len(named) > 1 else pl.lit(False),
    )
    if len(layout.columns) == 1:
        return pl.repeat(True, grid.height, eager=True)  # here a blank line is a missing value
    keep = ~(rows["drawn"] | rows["comment"] | rows["header"]).to_numpy()
    footer = _footer(grid, keep, rows["first"]) if last else []
    keep[footer] = False
    end = int(np.flatnonzero(keep).max(initial=0)) if last else grid.height
    for sentence, skipped in (
        ("Skipped empty rows: {}.", rows["empty"][:end]),
        ("Skipped comments: {}.", rows["comment"]),
        ("Skipped repeats of the header: {}.", rows["header"]),
    ):
        notes.add_rows(sentence, lines.gather(skipped.arg_true()), place)
    for position in layout.unnamed:
        filled_cells = lines.filter(keep & (grid.to_series(position) != "").to_numpy())
        notes.add_rows("Ignored cells in columns without a name: {}.", filled_cells, place)
    for row in sorted(footer):
        item = f"{place(lines[row])} ({quote(rows['first'][row])})"
        notes.add("Skipped totals or footnotes: {}.", item)
    return pl.Series(keep)


def _footer(grid: pl.DataFrame, keep: np.ndarray, first: pl.Series) -> list[int]:
    """Return the rows of totals and remarks at the end, and the subtotals that look like them."""
    kept = np.flatnonzero(keep).tolist()
    labelled = first.str.contains(_TOTAL).fill_null(False).to_numpy()
    blank = grid.select(pl.all() == "").to_numpy()
    remarked = first.str.contains(f"(?i)^({_SURE_REMARK.pattern})").fill_null(False).to_numpy()
    # Rows to compare with: those that are surely data.
    sure = keep & ~labelled & ~remarked & (2 * (~blank).sum(axis=1) > (~blank).any(axis=0).sum())
    body = grid.filter(sure)
    footer: list[int] = []
    for row in kept[: -_FOOTER_ROWS - 1 : -1] if body.height else []:
        cells = list(grid.row(row))
        column = cells.index(first[row])
        among_values = all(map(looks_like_value, filter(None, body[:50, column])))
        if labelled[row]:
            gaps = blank[row] & ~blank[sure].any(axis=0)
            # "Total" can be a label like any other. A row of totals has gaps or sums.
            alike = keep & labelled & (blank == blank[row]).all(axis=1)
            unique = (first.filter(keep) == first[row]).sum() == 1
            if not (among_values or (unique and (gaps.any() or _has_sum(body, cells)))):
                break
            footer += np.flatnonzero(alike).tolist() if gaps.any() else [row]
        elif remarked[row] or (
            not sure[row] and _is_remark(cells, among_values, not keep[row - 1])
        ):
            footer.append(row)
        else:
            break
    return list(set(footer))


def _is_remark(cells: list[str], among_values: bool, after_gap: bool) -> bool:
    first, *others = filter(None, cells)
    if looks_like_value(first):
        return False
    alone = not others and (after_gap or first.count(" ") > (0 if among_values else 2))
    return alone or _REMARK.match(first) is not None


def _has_sum(body: pl.DataFrame, cells: list[str]) -> bool:
    """Whether a cell reaches the sum of its column (of which `body` may be only the end)."""
    for column, cell in zip(body, cells, strict=True):
        if looks_like_value(cell):
            both = readings(pl.concat([column, pl.Series([cell])]))
            values = both["point"].fill_null(both["comma"]).fill_null(0).to_numpy()
            if values[-1] > values[:-1].max() > 0 and values[-1] >= 0.99 * values[:-1].sum() > 0:
                return True
    return False
