"""Pieces of sentences for notes and errors."""

import difflib
from collections.abc import Iterable, Sequence


def count(n: float, noun: str, plural: str | None = None) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{n:,.12g} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 8) -> str:
    """Such as "a, b and c", or "a, b and 20 more"."""
    words = list(items)
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(names: Iterable[str], most: int = 8) -> str:
    return listing((repr(name if len(name) <= 60 else name[:59] + "…") for name in names), most)


def suggestion(wanted: str, known: Sequence[str]) -> str:
    """A sentence that offers the nearest of `known`, or else lists them."""
    nearest = difflib.get_close_matches(wanted, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"It has {quoted(known)}."
