"""The columns that `.` leaves out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from oddsmith.tables.expressions import Labels
from oddsmith.tables.learning import used_levels
from oddsmith.tables.rows import Rows
from oddsmith.tables.wording import quoted

_MOST_MISSING = 0.3
_MOST_DISTINCT = 0.5
_COUNTER_NAME = re.compile(
    r"(?i:(.*[\W_])?id|index|row_?(names?|no|number)?|unnamed: \d+)|.*[a-z](Id|ID)"
    "|.*(번호|순번|编号|序号)"
)


def screen(
    candidates: Iterable[str],
    rows: Rows,
    n_missing: Mapping[str, int],
    unreadable: Mapping[str, str],
    impute: bool,
) -> tuple[set[str], list[str]]:
    """The columns that `.` should not take, and a note for each reason."""
    left_out = defaultdict(list)
    for name in candidates:
        missing, values = n_missing[name], rows.columns[name]
        if missing == rows.n:
            left_out["not numbers, dates or labels" if name in unreadable else "empty"].append(name)
        elif missing > _MOST_MISSING * rows.n and not impute:
            left_out[f"over {_MOST_MISSING:.0%} missing"].append(name)
        elif name in unreadable:
            continue  # its error says more than a note could
        elif _is_constant(name, rows) and not (impute and missing):
            left_out["constant"].append(name)
        elif isinstance(values, Labels):
            if len(used_levels(values)[0]) > max(2, _MOST_DISTINCT * (rows.n - missing)):
                left_out[f"text that is over {_MOST_DISTINCT:.0%} distinct"].append(name)
        elif not missing and _is_counter(name, rows):
            left_out["a row counter"].append(name)
    notes = [
        f"Left out as {reason}: {quoted(names, most=len(names))}."
        for reason, names in left_out.items()
    ]
    return {name for names in left_out.values() for name in names}, notes


def _is_constant(name: str, rows: Rows) -> bool:
    if isinstance(values := rows.columns[name], Labels):
        return len(used_levels(values)[0]) == 1
    low, high = rows.ranges[name]
    return low == high


def _is_counter(name: str, rows: Rows) -> bool:
    """Whole numbers, each once: 1 to n in any order, a run of them, or any that are named so."""
    values, (low, high) = rows.columns[name], rows.ranges[name]
    is_run = high - low + 1 == rows.n and rows.n > 2
    # pandas writes its index as a first column without a name.
    is_index = name == "column_1" and "column_2" not in rows.columns
    is_named = is_index or _COUNTER_NAME.fullmatch(name)
    if not (is_run or is_named) or (values != np.floor(values)).any():
        return False
    if low not in (0, 1) and not is_named:
        return bool((np.diff(values) == 1).all())
    return len(np.unique(values)) == rows.n
