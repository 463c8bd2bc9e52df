"""`oddsmith export`: write a saved model as SQL or as an ONNX graph."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from oddsmith.errors import OddsmithError


class Target(StrEnum):
    sql = "sql"
    onnx = "onnx"


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file saved by fit -o.")],
    to: Annotated[Target, typer.Option(case_sensitive=False, help="What to write.")],
    dialect: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="sqlite (the default), duckdb or postgres. Others are translated, and not tested.",
        ),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The table or view that the SQL reads. Default: data."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Have the SQL copy a column, such as an id. Repeatable."
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write here. Default for SQL: printed."
        ),
    ] = None,
) -> None:
    """Write a saved model as SQL or ONNX, to score rows without oddsmith."""
    from oddsmith.export.lowering import lower
    from oddsmith.model.storage import read_model
    from oddsmith.tables.files import atomic_write

    output = None if output == "-" else output
    if output and (named := Path(output).suffix[1:].lower()) in set(Target) - {to}:
        raise OddsmithError(f"{output} would hold {to.upper()}. Pass --to {named}, or rename it.")
    if to == Target.onnx:
        if dialect or table or keep:
            raise OddsmithError("--dialect, --table and --keep are for --to sql. Leave them out.")
        if output is None:
            raise OddsmithError("An ONNX graph is not text. Name its file, as in -o model.onnx.")
        from oddsmith.export.graph import write_onnx

        write_onnx(lower(read_model(model)), output, [model])
        return

    from oddsmith.export.sql import write_sql

    sql = write_sql(lower(read_model(model)), dialect or "sqlite", table or "data", keep or ())
    if output is not None:
        with atomic_write(output, [model]) as draft:
            draft.write_bytes(f"{sql}\n".encode())
    elif sys.stdout.isatty():
        from oddsmith.inference.layouts import printable

        print(*map(printable, sql.split("\n")), sep="\n")
    else:
        sys.stdout.buffer.write(f"{sql}\n".encode())
