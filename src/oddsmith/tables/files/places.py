"""Where rows came from, in a form that is small enough to go wherever they go."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Span:
    """Consecutive rows of one source. Their positions go up by one, except at the `jumps`."""

    noun: str
    within: str
    height: int
    first: int  # the first row's position
    jumps: Any = None  # an array of rows and their positions, each sorted
    labels: Any = None  # these rows of a pandas index

    @classmethod
    def of(cls, noun: str, within: str, positions: pl.Series | range) -> Self:
        height = len(positions)
        first = positions[0] if height else 1
        if not height or positions[-1] - first == height - 1:
            return cls(noun, within, height, first)
        numbers = np.asarray(positions)
        rows = np.flatnonzero(np.diff(numbers) != 1) + 1
        return cls(noun, within, height, first, np.stack([rows, numbers[rows]]))

    def position(self, row: int) -> int:
        passed = 0 if self.jumps is None else np.searchsorted(self.jumps[0], row, "right")
        start, position = self.jumps[:, passed - 1] if passed else (0, self.first)
        return int(position + row - start)

    def cut(self, start: int, stop: int) -> Self:
        jumps = self.jumps
        if jumps is not None:
            low, high = np.searchsorted(jumps[0], [start + 1, stop])
            jumps = jumps[:, low:high] - [[start], [0]]
        labels = None if self.labels is None else self.labels[start:stop]
        first = self.position(start)
        return replace(self, height=stop - start, first=first, jumps=jumps, labels=labels)


@dataclass(frozen=True)
class Place:
    """Turns a row's index into words for a message."""

    spans: tuple[Span, ...] = ()

    @classmethod
    def joined(cls, places: Iterable[Place]) -> Self:
        return cls(tuple(span for place in places for span in place.spans))

    def __call__(self, row: int) -> str:
        for span in self.spans:
            if row < span.height:
                label = "" if span.labels is None else f" (index {span.labels[row]})"
                return f"{span.noun} {span.position(row)}{span.within}{label}"
            row -= span.height
        raise IndexError(row)

    def cut(self, start: int, stop: int) -> Place:
        spans = []
        for span in self.spans:
            if (low := max(start, 0)) < (high := min(stop, span.height)):
                spans.append(span.cut(low, high))
            start, stop = start - span.height, stop - span.height
        return Place(tuple(spans))

    def after(self, rows: int) -> Place:
        """For a partition of a frame: count its rows on from those of the partitions before it."""
        return Place(tuple(replace(s, first=s.first + rows, within="") for s in self.spans))
