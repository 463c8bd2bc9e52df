"""Which character parts the cells of a text file."""

import re
from collections import Counter

from oddsmith.tables.files.cells import looks_like_value
from oddsmith.tables.files.records import split_records

_NO_SEPARATOR = "\x1f"


def detect_separator(head: bytes) -> str:
    """Choose the separator that gives most lines the same number of cells.

    `csv.Sniffer` is not used: a title, a decimal comma or a column of dates misleads it.
    """
    if declared := re.match(rb'"?sep=([ -~\t])', head, re.IGNORECASE):
        return declared[1].decode()
    head = re.sub(rb"(?m)^(\s*|#+ .*)\n", b"", head) or head
    # Commas come last, since a tie means that they are decimal marks or part of the text.
    shares = {separator: _regular_share(head, separator) for separator in "\t;|,"}
    best = max(shares, key=shares.__getitem__)
    only_padded = shares[best] > 0.8 and f"{best} ".encode() in head
    if not only_padded and _regular_share(head, " ") > max(shares[best], 0.6) and _is_spaced(head):
        return " "
    name, *values = head.strip().split(b"\n")
    if values and b"," not in name and all(re.fullmatch(rb"-?\d*,?\d*", v) for v in values):
        return _NO_SEPARATOR  # one column, with decimal commas
    return best if shares[best] else _NO_SEPARATOR


def _regular_share(head: bytes, separator: str) -> float:
    if separator.encode() not in head:
        return 0
    records = next(split_records(iter([(head, True)]), separator))
    widths = records.widths.tolist()
    split = Counter(width for width in widths if width > 1)
    # In a short file, a title and a footnote can be half of the lines.
    if split.total() < (len(widths) / 2 if len(widths) > 10 else min(2, len(widths))) or not split:
        return 0
    return max(split.values()) / len(widths)


def _is_spaced(head: bytes) -> bool:
    """Tell columns parted by spaces from one column of names such as "New York"."""
    rows = [line.split() for line in head.decode().split("\n") if line.strip()]
    return len(rows[-1]) > 2 or (len(rows[0]) > 1 and any(map(looks_like_value, rows[-1])))
