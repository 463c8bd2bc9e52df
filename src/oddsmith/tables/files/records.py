"""Delimited text cut into records, each with its line number and its count of cells.

Polars parses the cells, but cannot say on which line a row began, or whether it was short. Text
with well-formed quotes is measured here in a few NumPy passes. Other text is first rewritten.
"""

import csv
import io
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]  # one for each byte of some text

_QUOTE, _LINE_FEED = b'"\n'
_LONGEST_CELL_LINES = 1000
_BYTES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Records:
    """Whole records of well-formed CSV."""

    text: bytes
    separator: str
    starts: NDArray[np.int64]  # offsets into `text`, with its length at the end
    lines: NDArray[np.int64]
    widths: NDArray[np.int64]
    last: bool

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, index: int) -> list[str]:
        record = self.text[self.starts[index] : self.starts[index + 1] - 1].decode()
        if '"' not in record:
            return record.split(self.separator)
        # csv refuses a huge cell, and only a cell's start matters to those who ask.
        return next(csv.reader([record[: csv.field_size_limit()]], delimiter=self.separator))

    def from_line(self, line: int) -> Records:
        if not (skip := int(np.searchsorted(self.lines, line))):
            return self
        start = self.starts[skip]
        starts, lines, widths = self.starts[skip:] - start, self.lines[skip:], self.widths[skip:]
        return Records(self.text[start:], self.separator, starts, lines, widths, self.last)


def split_records(blocks: Iterator[tuple[bytes, bool]], separator: str) -> Generator[Records]:
    """Cut blocks of lines into records. A space as the separator means any run of blanks."""
    rest, line = b"", 1
    for block, last in blocks:
        block = rest + block
        if separator == " ":
            block = block.replace(b"\t", b" ")
        padded = separator == " " and (
            block.startswith(b" ") or any(pair in block for pair in (b"  ", b" \n", b"\n "))
        )
        measured = None if padded else _measure(block, separator, line, last)
        records, rest, line = measured or _rewrite(block, separator, line, last)
        yield records


def _measure(
    block: bytes, separator: str, line: int, last: bool
) -> tuple[Records, bytes, int] | None:
    """Return the records, the unfinished rest and its line; None if a quote is out of place."""
    data = np.frombuffer(block, np.uint8)
    ends = np.concatenate([start + np.flatnonzero(x) for start, x in _matches(data, _LINE_FEED)])
    divides = _bits(data, ord(separator))
    end_lines = np.arange(len(ends))
    if b'"' in block:
        quotes = _bits(data, _QUOTE)
        outside, edges = _after_even_count(quotes), divides | quotes | _bits(data, _LINE_FEED)
        after_edge = edges << 1 | np.append(np.uint64(1), edges[:-1] >> 63)
        before_edge = edges >> 1 | np.append(edges[1:] << 63, np.uint64(0))
        if (quotes & ~(outside & before_edge | ~outside & after_edge)).any():
            return None
        divides &= outside
        end_lines = np.flatnonzero(_count_before(quotes, ends) & 1 == 0)
        if not len(end_lines) or len(ends) - end_lines[-1] > (1 if last else _LONGEST_CELL_LINES):
            return None
        ends = ends[end_lines]
    starts, lines = np.append(0, ends + 1), line + np.append(0, end_lines + 1)
    widths = np.diff(_count_before(divides, ends), prepend=0) + 1
    records = Records(block[: starts[-1]], separator, starts, lines[:-1], widths, last)
    return records, block[starts[-1] :], int(lines[-1])


def _matches(data: NDArray[np.uint8], byte: int) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    """Slice by slice, since a whole mask would take fresh pages from the system."""
    for start in range(0, len(data), _BYTES_AT_ONCE):
        yield start, data[start : start + _BYTES_AT_ONCE] == byte


def _bits(data: NDArray[np.uint8], byte: int) -> Bits:
    packed = [np.packbits(mask, bitorder="little") for _, mask in _matches(data, byte)]
    return np.concatenate([*packed, np.zeros(-len(packed[-1]) % 8, np.uint8)]).view("<u8")


def _count_before(bits: Bits, places: NDArray[np.intp]) -> NDArray[np.int64]:
    words = places >> 6
    later = np.bitwise_count(bits[words] >> (places & 63).astype(np.uint64))
    return np.asarray(np.bitwise_count(bits).cumsum(dtype=np.int64)[words] - later)


def _after_even_count(bits: Bits) -> Bits:
    """Whether an even number are set up to each place: a running XOR."""
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits ^ bits << np.uint64(shift)
    bits[1:] ^= -np.bitwise_xor.accumulate(bits[:-1] >> 63)
    return ~bits


def _rewrite(block: bytes, separator: str, line: int, last: bool) -> tuple[Records, bytes, int]:
    """Like `_measure`, for padded columns and for quotes that are part of a cell (5" disk)."""
    lines = block.decode().split("\n")[:-1]
    # Lines that a cell begun near the end might need are left for the next block.
    stop = len(lines) if last else len(lines) - _LONGEST_CELL_LINES
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
    texts, numbers, widths, index = [], [], [], 0
    while index < stop:
        cells, used = _next_record(lines, index, separator)
        writer.writerow(cells)
        texts.append(buffer.getvalue().encode())
        buffer.seek(0)
        buffer.truncate()
        numbers.append(line + index)
        widths.append(len(cells) or 1)
        index += used
    starts = np.array([0, *accumulate(map(len, texts))])
    records = Records(b"".join(texts), separator, starts, np.array(numbers), np.array(widths), last)
    return records, "".join(f"{text}\n" for text in lines[index:]).encode(), line + index


def _next_record(lines: list[str], index: int, separator: str) -> tuple[list[str], int]:
    """Return the cells of the record that starts at a line, and how many lines it takes."""
    first = lines[index]
    if '"' in first:
        following = range(index, min(index + _LONGEST_CELL_LINES, len(lines)))
        reader = csv.reader(
            (_close_up(lines[i], separator) + "\n" for i in following),
            delimiter=separator,
            skipinitialspace=True,
            strict=True,
        )
        try:
            return next(reader), reader.line_num
        except csv.Error:
            pass  # The quote was never closed, so it is an ordinary character.
    return first.split(None if separator == " " else separator), 1


def _close_up(line: str, separator: str) -> str:
    """Remove the spaces after closing quotes, which `csv` would refuse."""
    line = line.rstrip(" ")
    return line if separator == " " else re.sub(f'" +(?={re.escape(separator)})', '"', line)
