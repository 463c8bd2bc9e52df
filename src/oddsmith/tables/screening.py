"""The columns that `.` leaves out."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from oddsmith.tables.all_rows import AllRows
from oddsmith.tables.rows import Rows
from oddsmith.tables.wording import quoted

_MOST_MISSING = 0.3
_MOST_DISTINCT = 0.5
_DISTINCT = f"text that is over {_MOST_DISTINCT:.0%} distinct"
_COUNTER_NAME = re.compile(
    r"(?i:(.*[\W_])?id|index|row_?(names?|no|number)?|unnamed: \d+)|.*[a-z](Id|ID)"
    "|.*(번호|순번|编号|序号)"
)


def is_mostly_distinct(n_distinct: int, n_present: int) -> bool:
    return n_distinct > max(2, _MOST_DISTINCT * n_present)


def screen(
    candidates: Iterable[str],
    rows: AllRows,
    unreadable: Mapping[str, str],
    impute: bool,
    identifiers: Collection[str] = (),
) -> tuple[set[str], list[str]]:
    """The columns that `.` should not take, and a note for each reason.

    The `identifiers` are known to be mostly distinct, and `rows` tells only where they are missing.
    """
    left_out = defaultdict(list)
    for name in candidates:
        missing = rows.census.missing[name]
        if missing == rows.n:
            left_out["not numbers, dates or labels" if name in unreadable else "empty"].append(name)
        elif missing > _MOST_MISSING * rows.n and not impute:
            left_out[f"over {_MOST_MISSING:.0%} missing"].append(name)
        elif name in unreadable:
            continue  # its error says more than a note could
        elif name in identifiers:
            left_out[_DISTINCT].append(name)
        elif _is_constant(name, rows) and not (impute and missing):
            left_out["constant"].append(name)
        elif name in rows.census.labels:
            if is_mostly_distinct(rows.n_distinct(name), rows.n - missing):
                left_out[_DISTINCT].append(name)
        elif not missing and _is_counter(name, rows):
            left_out["a row counter"].append(name)
    notes = [
        f"Left out as {reason}: {quoted(names, most=len(names))}."
        for reason, names in left_out.items()
    ]
    return {name for names in left_out.values() for name in names}, notes


def _is_constant(name: str, rows: AllRows) -> bool:
    if name in rows.census.labels:
        return len(rows.census.labels[name].sizes) == 1
    low, high = rows.census.ranges[name]
    return low == high


def _is_counter(name: str, rows: AllRows) -> bool:
    """Whole numbers, each once: 1 to n in any order, a run of them, or any that are named so."""
    low, high = rows.census.ranges[name]
    if low % 1 or high - low + 1 < rows.n:
        return False
    is_run = high - low + 1 == rows.n and rows.n > 2
    # pandas writes its index as a first column without a name.
    is_index = name == "column_1" and "column_2" not in rows.names
    is_named = is_index or _COUNTER_NAME.fullmatch(name)
    if not (is_run or is_named) or rows.sum(lambda part: (int((part.columns[name] % 1).any()),))[0]:
        return False
    if low in (0, 1) or is_named:
        return rows.n_distinct(name) == rows.n

    def is_out_of_step(part: Rows, first: float) -> bool:
        return bool((part.columns[name] != first + np.arange(part.n)).any())

    firsts = (low + np.cumsum(rows.sizes) - rows.sizes).tolist()
    return not any(rows.shards.map(is_out_of_step, firsts).each(bool, is_narrow=True))
