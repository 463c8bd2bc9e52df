"""`oddsmith fit`: from a file and a formula to a summary and a model file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from oddsmith.cli.printing import print_as
from oddsmith.cli.reading import Data, MemoryLimit, Scheduler, reads_files
from oddsmith.cli.warming import load_engine_meanwhile, quieten_blas
from oddsmith.errors import OddsmithError

if TYPE_CHECKING:
    from oddsmith.fitting.results import Fit

Format = Literal["text", "json", "csv", "markdown", "latex", "html"]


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
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a report, as one HTML file.")
    ] = None,
    format: Annotated[
        Format, typer.Option(metavar="FORMAT", help="text, json, csv, markdown, latex or html.")
    ] = "text",
    level: Annotated[float, typer.Option(metavar="P", help="The intervals' confidence.")] = 0.95,
    interval: Annotated[str, typer.Option(metavar="KIND", help="auto, wald or profile.")] = "auto",
    odds_ratios: Annotated[
        bool, typer.Option("--odds-ratios", help="Print the table for a paper, with counts.")
    ] = False,
    per: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=STEP", help="That table, with this step. Repeatable."),
    ] = None,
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
    sampling_weights: Annotated[
        str | None, _model(metavar="COLUMN", help="Survey weights, with sandwich errors.")
    ] = None,
    trials: Annotated[
        str | None, _model(metavar="COLUMN", help="The outcome is successes out of this many.")
    ] = None,
    cluster: Annotated[
        str | None, _model(metavar="COLUMN", help="Rows with the same value are related.")
    ] = None,
    covariance: Annotated[
        str | None, _model(metavar="KIND", help="The errors: model, HC0, HC1, HC2 or HC3.")
    ] = None,
    missing: Annotated[str, _model(metavar="POLICY", help="drop, impute or error.")] = "drop",
    min_level_count: Annotated[
        int | None, _model(metavar="N", help="Pool the levels that have fewer observations.")
    ] = None,
    costs: Annotated[
        str | None,
        _model(metavar="FP,FN", help="What a false positive and a false negative cost, as in 1,5."),
    ] = None,
    threshold: Annotated[
        float | None,
        _model(metavar="P", help="Predict the event from here. Default: by --costs, else 0.5."),
    ] = None,
    memory_limit: MemoryLimit = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Fit a model, and print its odds ratios."""
    quieten_blas()
    if output is not None and not output.parent.is_dir():
        raise OddsmithError(f"There is no folder {str(output.parent)!r} to save the model in.")
    if report is not None:
        from oddsmith.report.naming import check_name

        check_name(report, output)
    steps = dict(map(_step, per or []))
    from oddsmith.fitting import api

    if scheduler is None:
        load_engine_meanwhile(data)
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
        sampling_weights=sampling_weights,
        trials=trials,
        cluster=cluster,
        covariance=covariance,
        missing=missing,
        min_level_count=min_level_count,
        costs=None if costs is None else _costs(costs),
        threshold=threshold,
        memory_limit=memory_limit,
        scheduler=scheduler,
        **reading,
    )
    if result.passes is not None:
        print(f"oddsmith: {result.passes} passes over the data", file=sys.stderr)
    if output is not None:
        result.save(output)
    _show(result, format, interval, level, steps if steps or odds_ratios else None)
    if report is not None:
        result.report(report, per=steps, interval=interval, level=level)
        print(f"oddsmith: the report is in {report}", file=sys.stderr)


def _pair(text: str) -> tuple[str, str]:
    column, equals, level = text.partition("=")
    if not equals:
        raise OddsmithError(f"--reference takes COLUMN=LEVEL, such as race=white, not {text!r}.")
    return column.strip(), level


def _costs(text: str) -> tuple[float, float]:
    try:
        false_positive, false_negative = map(float, text.split(","))
    except ValueError:
        raise OddsmithError(
            "--costs takes the cost of a false positive and that of a false negative, such as 1,5, "
            f"not {text!r}."
        ) from None
    return false_positive, false_negative


def _step(text: str) -> tuple[str, float]:
    column, _, step = text.rpartition("=")
    try:
        return column.strip(), float(step)
    except ValueError:
        raise OddsmithError(f"--per takes COLUMN=STEP, such as age=10, not {text!r}.") from None


def _show(
    result: "Fit", format: Format, interval: str, level: float, steps: dict[str, float] | None
) -> None:
    """With `steps`, even none, the table is that of odds ratios."""
    from oddsmith.inference.layouts import printable
    from oddsmith.inference.odds import odds_summary, odds_table
    from oddsmith.inference.ratios import exponentiated, log_ratio_numbers
    from oddsmith.inference.summary import summarise
    from oddsmith.inference.wald import parameter_table

    state = result._with_intervals(interval, level)
    if format not in ("csv", "json"):
        summary = summarise(state, level) if steps is None else odds_summary(state, level, steps)
        print_as(summary, format)
        return

    import msgspec

    from oddsmith.tables.files import write_batches

    numbers = exponentiated(log_ratio_numbers(state, level))
    tables = {"coefficients": parameter_table(state, numbers).drop("is_reference")}
    if steps is not None:
        tables["odds_ratios"] = odds_table(state, level, steps)
    if format == "csv":
        for name, text in summarise(state, level).preamble(repeat=True):
            print(f"{name}: {printable(text)}", file=sys.stderr)
        write_batches([tables.popitem()[1]], None)
        return
    facts = ["formula", "method", "C", "event", "n_rows", "log_likelihood", "aic", "bic"]
    facts += ["deviance", "null_deviance", "mcfadden_r2", "threshold", "notes"]
    whole = {name: getattr(result, name) for name in facts}
    whole["interval"] = None if state.penalty else "profile" if state.profile else "wald"
    whole["errors"] = None if state.penalty else state.errors.words or "model"
    whole |= {name: table.to_dicts() for name, table in tables.items()}
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(whole), indent=1) + b"\n")
