"""Column names: made from a header, and found from what a user typed."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

from oddsmith.errors import OddsmithError
from oddsmith.tables.files.notes import Notes, quote
from oddsmith.tables.wording import quoted


def column_names(header: Sequence[str], notes: Notes) -> list[str]:
    """Trim the names, and give each blank or repeated one a name of its own."""
    given = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in header]
    taken, names = set(given), dict[str, None]()
    for position, name in enumerate(given, 1):
        if not name or name in names:
            name = f"{name or 'column'}_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
        names[name] = None
    for old, new in zip(given, names, strict=True):
        if old and old != new:
            notes.add("Repeated column names were given their position: {}.", quote(new))
    return list(names)


class Names:
    """Finds a table's columns, whatever the letter case, spaces and underscores of the name."""

    def __init__(self, columns: Sequence[str], table: str, advice: str = "") -> None:
        self._columns, self._table, self._advice = dict.fromkeys(columns), table, advice

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for column in self._columns:
            by_key.setdefault(_key(column), []).append(column)
        return by_key

    def matches(self, name: str) -> list[str]:
        return [name] if name in self._columns else self._by_key.get(_key(name), [])

    def find(self, name: str) -> str:
        if name in self._columns:
            return name
        matches = self.matches(name)
        if len(matches) == 1:
            return matches[0]
        close = difflib.get_close_matches(_key(name), self._by_key, n=1)
        if nearest := matches or (self._by_key[close[0]] if close else []):
            hint = f"Did you mean {' or '.join(map(quote, nearest))}?"
        else:
            hint = f"Its columns are {quoted(self._columns)}. {self._advice}".strip()
        raise OddsmithError(f"There is no column {quote(name)} in {self._table}. {hint}")


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())
