"""`oddsmith evaluate`: how well a saved model predicts rows whose outcome is known."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddsmith.cli.fit import Format
from oddsmith.cli.printing import print_as
from oddsmith.cli.reading import Data, MemoryLimit, Scheduler, reads_files

if TYPE_CHECKING:
    import polars as pl

    from oddsmith.assessment.evaluation import Evaluation


def _column(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"{help} Default: as in the fit.")


@reads_files
def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file saved by fit -o.")],
    data: Data,
    format: Annotated[
        Format, typer.Option(metavar="FORMAT", help="text, json, csv, markdown, latex or html.")
    ] = "text",
    level: Annotated[float, typer.Option(metavar="P", help="The intervals' confidence.")] = 0.95,
    weights: Annotated[str | None, _column("Each row counts this many times.")] = None,
    sampling_weights: Annotated[str | None, _column("Survey weights.")] = None,
    cluster: Annotated[str | None, _column("Rows that share it are not independent.")] = None,
    drift: Annotated[
        bool, typer.Option("--drift", help="Show how far each column has moved since training.")
    ] = False,
    memory_limit: MemoryLimit = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Measure a saved model's AUC, log loss, calibration, gains and cost on a file."""
    import msgspec
    import polars as pl

    from oddsmith.fitting.results import load
    from oddsmith.inference.layouts import printable
    from oddsmith.tables.files import write_batches

    result = load(model).evaluate(
        data,
        weights=weights,
        sampling_weights=sampling_weights,
        cluster=cluster,
        level=level,
        drift=drift,
        memory_limit=memory_limit,
        scheduler=scheduler,
        **reading,
    )
    if format == "json":
        encoded = msgspec.json.encode(result.to_dict())
        sys.stdout.buffer.write(msgspec.json.format(encoded, indent=1) + b"\n")
    elif format == "csv":
        for name, text in result.summaries()[0].preamble(repeat=True):
            print(f"{name}: {printable(text)}", file=sys.stderr)
        label = pl.lit(result.on_training_rows)
        write_batches([_every_figure(result).with_columns(on_training_rows=label)], None)
    else:
        print_as(result, format)


def _every_figure(result: "Evaluation") -> "pl.DataFrame":
    """One table has the metrics, any cost, and any drift."""
    import polars as pl

    more = [("cost", result.cost), ("cost_per_row", result.cost_per_row)] * (
        result.cost is not None
    )
    if result.drift is not None:
        more += [(f"psi[{name}]", psi) for name, psi in result.drift["column", "psi"].rows()]
    rows = pl.DataFrame(more, {"metric": pl.String, "estimate": pl.Float64}, orient="row")
    return pl.concat([result.metrics, rows], how="diagonal")
