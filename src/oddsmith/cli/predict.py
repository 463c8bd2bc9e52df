"""`oddsmith predict`: score a file of any size with a saved model."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from oddsmith.cli.reading import Data, reads_files

_MOST_FINDINGS = 20


@reads_files
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file saved by fit -o.")],
    data: Data,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write here, in the format that the name ends in. Default: CSV, printed.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy a column, such as an id. Repeatable."),
    ] = None,
    reasons: Annotated[
        int,
        typer.Option(metavar="N", help="Add the N columns that moved each row's log-odds most."),
    ] = 0,
    drift: Annotated[
        bool,
        typer.Option("--drift", help="Also report how far each column has moved since training."),
    ] = False,
    interval: Annotated[
        bool, typer.Option("--interval", help="Add each probability's confidence interval.")
    ] = False,
    level: Annotated[float, typer.Option(metavar="P", help="The intervals' confidence.")] = 0.95,
    **reading: Any,
) -> None:
    """Give each row of a file its probability, from a saved model."""
    import polars as pl

    from oddsmith.inference.layouts import printable
    from oddsmith.inference.shifts import drift_summary
    from oddsmith.model.feeding import Feed, one_ahead, score_rows
    from oddsmith.model.predictor import DriftTally
    from oddsmith.model.scoring import Scorer
    from oddsmith.model.storage import read_model
    from oddsmith.tables.files import ReadOptions, open_table, write_batches
    from oddsmith.tables.wording import count

    state = read_model(model)
    scorer = Scorer(state, level if interval else None, reasons)
    tally = DriftTally(state) if drift else None
    reader = open_table(data, ReadOptions(**reading))
    found: Counter[str] = Counter()
    unscored = 0

    def tables() -> Iterator[pl.DataFrame]:
        nonlocal unscored
        for rows in one_ahead((tally or Feed(state.encoding)).read(reader, keep or ())):
            table, findings = score_rows(scorer, rows)
            found.update({finding.message: len(finding.rows) for finding in findings})
            unscored += table["prediction"].null_count()
            yield table

    n = write_batches(tables(), output, inputs=(model, *reader.paths))
    lines = list(reader.notes)
    if unscored:
        lines.append(f"{unscored:,} of {count(n, 'row')} could not be scored.")
    lines += [f"In {count(k, 'row')}, {text}." for text, k in found.most_common(_MOST_FINDINGS)]
    if found:
        lines.append("The column 'problem' has the details.")
    for line in lines:
        print(f"oddsmith: {printable(line)}", file=sys.stderr)
    if tally is not None and n:
        print(drift_summary(tally.table()), file=sys.stderr)
