"""An encoding's design times its coefficients, without the design ever being laid out."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.tables.terms import Encoding, Part


class Products:
    """`coefficients` is (predictors, columns)."""

    def __init__(self, encoding: Encoding, coefficients: Floats) -> None:
        self.encoding = encoding
        self._padded = np.hstack([coefficients, np.zeros((len(coefficients), 1))])

    def of(self, parts: Iterable[Part], n: int) -> Floats:
        """(predictors, rows)."""
        total = None
        for part, coefficients in zip(parts, self._by_part, strict=True):
            effect = _effect(part, coefficients)
            total = effect if total is None else np.add(total, effect, out=total)
        return np.zeros((len(self._padded), n)) if total is None else total

    def of_row(self, parts: Iterable[Part]) -> Floats:
        """The same to the last bit, for parts that hold one row's numbers in place of arrays."""
        positions, numbers = [-1], [0.0]
        for (code, number), places in zip(parts, self._places, strict=True):
            positions.append(places[code or 0])
            numbers.append(1.0 if number is None else number)
        return np.add.accumulate(self._padded.take(positions, axis=1) * numbers, axis=1)[:, -1:]

    @cached_property
    def _places(self) -> list[list[int]]:
        """Each part's coefficients, then a zero for the code -1 to pick."""
        return [[*each.tolist(), -1] for each in self.encoding.part_positions]

    @cached_property
    def _by_part(self) -> list[Floats]:
        positions = self.encoding.part_positions
        return [self._padded.take(np.append(each, -1), axis=1) for each in positions]


def _effect(part: Part, coefficients: Floats) -> Floats:
    if part.codes is not None:
        effect = coefficients.take(part.codes, axis=1)
        return effect if part.values is None else effect * part.values
    if part.values.ndim == 1:
        return np.asarray(coefficients[:, :1] * part.values)
    return np.asarray(part.values @ coefficients[:, :-1].T).T
