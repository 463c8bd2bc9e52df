"""`oddsmith fit`: from a file and a formula to a summary and a model file."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from oddsmith.cli.reading import Data, reads_files
from oddsmith.errors import OddsmithError

if TYPE_CHECKING:
    from oddsmith.fitting.results import Fit

Format = Literal["text", "json", "csv", "markdown", "latex"]


def _model(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="The model")


@reads_files
def fit(
    data: Data,
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help="Such as 'low ~ age + C(race)', or 'y ~ .'")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model as JSON.")
    ] = None,
    format: Annotated[
        Format, typer.Option(metavar="FORMAT", help="text, json, csv, markdown or latex.")
    ] = "text",
    level: Annotated[float, typer.Option(metavar="P", help="The intervals' confidence.")] = 0.95,
    event: Annotated[
        str | None, _model(metavar="LEVEL", help="The outcome to model. Default: the last level.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        _model(metavar="COLUMN=LEVEL", help="The level to compare others with. Repeatable."),
    ] = None,
    order: Annotated[
        list[str] | None,
        _model(metavar="LOW,...,HIGH", help="The outcome's levels: makes the model ordinal."),
    ] = None,
    method: Annotated[
        str, _model(metavar="NAME", help="auto, ml, firth, ridge, lasso or elastic-net.")
    ] = "auto",
    C: Annotated[
        float | None,
        _model("--C", "--c", metavar="X", help="Less shrinks more. Default: cross-validated."),
    ] = None,
    l1_ratio: Annotated[
        float | None, _model(metavar="X", help="The elastic net's share of L1. Default: 0.5.")
    ] = None,
    cv: Annotated[
        int | None, _model(metavar="N", help="The number of folds that choose C. Default: 5.")
    ] = None,
    weights: Annotated[
        str | None, _model(metavar="COLUMN", help="Each row counts this many times.")
    ] = None,
    trials: Annotated[
        str | None, _model(metavar="COLUMN", help="The outcome is successes out of this many.")
    ] = None,
    missing: Annotated[str, _model(metavar="POLICY", help="drop, impute or error.")] = "drop",
    **reading: Any,
) -> None:
    """Fit a model, and print its odds ratios."""
    if output is not None and not output.parent.is_dir():
        raise OddsmithError(f"There is no folder {str(output.parent)!r} to save the model in.")
    from oddsmith.fitting import api

    result = api.fit(
        formula,
        data,
        event=event,
        reference=dict(map(_pair, reference or [])),
        order=order[0].split(",") if order and len(order) == 1 else order,
        method=method,
        C=C,
        l1_ratio=l1_ratio,
        cv=cv,
        weights=weights,
        trials=trials,
        missing=missing,
        **reading,
    )
    if output is not None:
        result.save(output)
    _show(result, format, level)


def _pair(text: str) -> tuple[str, str]:
    column, equals, level = text.partition("=")
    if not equals:
        raise OddsmithError(f"--reference takes COLUMN=LEVEL, such as race=white, not {text!r}.")
    return column.strip(), level


def _show(result: "Fit", format: Format, level: float) -> None:
    if format in ("text", "markdown", "latex"):
        summary = result.summary(level)
        if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy code page may lack a name's letters
            sys.stdout.reconfigure(errors="backslashreplace")
        print(summary if format == "text" else getattr(summary, f"to_{format}")())
        return

    import msgspec

    from oddsmith.inference.layouts import printable
    from oddsmith.inference.ratios import ratio_table
    from oddsmith.tables.files import write_batches

    table = ratio_table(result.state, level).drop("is_reference")
    if format == "csv":
        for name, text in result.summary(level).preamble(repeat=True):
            print(f"{name}: {printable(text)}", file=sys.stderr)
        write_batches([table], None)
        return
    facts = ["formula", "method", "C", "event", "n_rows", "log_likelihood", "aic", "bic", "notes"]
    whole = {name: getattr(result, name) for name in facts} | {"coefficients": table.to_dicts()}
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(whole), indent=1) + b"\n")
