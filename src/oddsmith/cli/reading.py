"""The flags that say how to read a file, shared by every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, Parquet, Arrow, Excel, Stata, SPSS, JSON Lines or LIBSVM; "
        "a quoted glob; or - for standard input.",
    ),
]
MemoryLimit = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE",
        help="Such as 2GB. Larger data is streamed. Default: half of what may be used.",
        rich_help_panel="Large data",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="A Dask scheduler, whose workers read the files.",
        rich_help_panel="Large data",
    ),
]

# For each field of ReadOptions: its type, its placeholder in --help, and what it does.
_FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "sheet": (str, "NAME", "A workbook's sheet, by name or by number from 1."),
    "separator": (str, "CHAR", "One character, or 'tab' or 'space'."),
    "decimal": (str, "MARK", "The decimal mark: '.' or ','."),
    "encoding": (str, "NAME", "A text encoding, such as cp949."),
    "header_line": (int, "N", "The line that holds the column names; 0 for none."),
    "missing_values": (list[str], "TEXT", "A cell to read as missing. Repeatable."),
    "exact_levels": (bool, None, "Take labels as they are spelt: merge no letter cases."),
    "date_order": (str, "ORDER", "dmy, mdy or ymd, for dates such as 01/02/03."),
    "categories": (list[str], "COLUMN", "A column to read as labels. Repeatable."),
    "numbers": (list[str], "COLUMN", "A column to read as numbers, and the rest as missing."),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these flags. Those that the user sets arrive as its `**reading`."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    for name, (kind, metavar, text) in _FLAGS.items():
        option = typer.Option(
            f"--{name.replace('_', '-')}",
            metavar=metavar,
            help=text,
            rich_help_panel="Reading the file (detected unless given)",
        )
        parameters.append(
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, option],
            )
        )

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(**{k: v for k, v in given.items() if v is not None or k not in _FLAGS})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
