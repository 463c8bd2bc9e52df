"""A table of drift, set out for reading."""

import polars as pl

from oddsmith.inference.layouts import Row, Section, Summary
from oddsmith.model.drift import LARGE, MODERATE
from oddsmith.tables.wording import count

_MOST_SHOWN = 40


def drift_summary(table: pl.DataFrame) -> Summary:
    """`table` is as `Drift.table` gives it."""
    rows = [
        Row(name, "", [f"{psi:.3f}", shift, bin_name, f"{before:.1%}", f"{after:.1%}"])
        for name, psi, shift, bin_name, before, after in table.head(_MOST_SHOWN).iter_rows()
    ]
    footnotes = [
        f"PSI is the population stability index: moderate from {MODERATE}, large from {LARGE}."
    ]
    if hidden := len(table) - len(rows):
        footnotes.append(f"Not shown: {count(hidden, 'column')} with a lower index.")
    header = ["Column", "PSI", "Shift", "Most moved bin", "Training", "Now"]
    return Summary("Drift since training", [], [], [], header, [Section(None, rows)], footnotes)
