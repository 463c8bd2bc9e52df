"""The `oddsmith` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import sys

import typer

from oddsmith.cli.evaluate import evaluate
from oddsmith.cli.export import export
from oddsmith.cli.fit import fit
from oddsmith.cli.learn import learn
from oddsmith.cli.predict import predict
from oddsmith.errors import OddsmithError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(fit)
app.command()(predict)
app.command()(evaluate)
app.command()(export)
app.command()(learn)


@app.callback()
def describe() -> None:
    """Logistic regression, from a file to an answer."""


def main() -> None:
    # Collecting among the imports' objects, then and again at exit, is a quarter of a small run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (OddsmithError, OSError) as error:
        sys.exit(f"oddsmith: {error}")
