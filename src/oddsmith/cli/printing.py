"""Results for people to read."""

import io
import sys


def print_as(result: object, format: str) -> None:
    """As text, or by the result's method for that format."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy code page may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    print(result if format == "text" else getattr(result, f"to_{format}")())
