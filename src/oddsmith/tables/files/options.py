"""What a user can say about a file to settle what its contents leave open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, Self

from oddsmith.errors import OddsmithError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Each field is a keyword of `fit` and `predict`, and a flag.

    Parameters
    ----------
    sheet
        A workbook's sheet, by name or by number from 1. Default: the only one with a table.
    separator
        One character, or "tab" or "space" (any run of spaces). Default: detected.
    decimal
        The decimal mark, "." or ",". Default: detected.
    encoding
        A text encoding such as "cp949". Default: detected.
    header_line
        The line (or a sheet's row) that holds the column names, from 1; 0 if there is none.
        Default: detected.
    missing_values
        Cells to read as missing, beside blanks and the usual marks.
    exact_levels
        Take labels as they are spelt: merge no letter cases, and keep "NA" as a label.
    date_order
        "dmy", "mdy" or "ymd", for dates such as 01/02/03. Default: what the dates allow.
    categories
        Columns to read as labels, whatever they look like.
    numbers
        Columns to read as numbers, even 007. Their other cells are read as missing.
    """

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    missing_values: Sequence[str] = ()
    exact_levels: bool = False
    date_order: str | None = None
    categories: Sequence[str] = ()
    numbers: Sequence[str] = ()

    @classmethod
    def of(cls, keywords: Mapping[str, Any], others: Sequence[str] = ()) -> Self:
        """From the keywords that a function has left over. `others` are those that it took."""
        known = [field.name for field in fields(cls)]
        for name in (name for name in keywords if name not in known):
            nearest = get_close_matches(name, [*others, *known], n=1)
            hint = f" Did you mean `{nearest[0]}`?" if nearest else ""
            raise OddsmithError(f"There is no argument `{name}`.{hint}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        for field in ("missing_values", "categories", "numbers"):
            given = getattr(self, field)
            values = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, field, tuple(map(str, () if values is None else values)))
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator.encode()) != 1 or separator in '"\r\n':
                raise OddsmithError(
                    f"--separator takes one ASCII character, 'tab' or 'space', not {separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise OddsmithError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise OddsmithError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}.")
        if self.header_line is not None and self.header_line < 0:
            raise OddsmithError("--header-line takes a line number from 1, or 0 for no header.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise OddsmithError(
                    f"--encoding {self.encoding!r} is not known. "
                    "Usual ones are utf-8, utf-16, cp1252, cp949, gb18030 and shift_jis."
                ) from None
