"""A row's linear predictors, less their training means, shared out among the raw columns.

An interaction is shared by the Shapley value, with an absent factor at its training mean. Unlike an
even split of the product, that does not depend on reference levels or on where a number's zero is.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.model.products import Products
from oddsmith.model.state import Population
from oddsmith.tables.expressions import Expression, names_in
from oddsmith.tables.terms import Categorical, Encoding, Matrix, Term

MOST_FACTORS = 6  # the work doubles with each, so larger interactions are split evenly

Shares = dict[int, float]  # by position among the raw columns


class _Piece(NamedTuple):
    """A term of the model, or what is left of one when some factors are at their means."""

    products: Products
    shares: Shares


class Attribution:
    """`constants` is (columns, predictors): each column's part of the predictors' training mean."""

    def __init__(self, encoding: Encoding, coefficients: Floats, population: Population) -> None:
        self._encoding, self._means = encoding, population.means
        self._places = {column.name: j for j, column in enumerate(encoding.inputs)}
        self.constants = np.zeros((len(self._places), len(coefficients)))
        self._pieces: list[_Piece] = []
        self._offset_shares = [self._own(offset.expression) for offset in encoding.offsets]
        for term, span in zip(encoding.terms, encoding.spans, strict=True):
            self._pieces += self._split(term, coefficients[:, span])
            even = self._blend(dict.fromkeys(term.factors, 1 / len(term.factors)))
            _share_out(self.constants, even, coefficients[:, span] @ population.means[span])
        for shares, mean in zip(self._offset_shares, population.offset_means, strict=True):
            _share_out(self.constants, shares, mean)

    def effects(
        self, values: Sequence[Any], offsets: Sequence[Floats], n: int
    ) -> Iterator[tuple[Shares, Floats]]:
        """Amounts of shape (predictors, rows), each with the columns' shares of it."""
        for products, shares in self._pieces:
            yield shares, products.of(products.encoding.parts(values), n)
        for shares, offset in zip(self._offset_shares, offsets, strict=True):
            yield shares, offset[None]

    def _own(self, expression: Expression) -> Shares:
        names = names_in(expression)
        return {self._places[name]: 1 / len(names) for name in names}

    def _blend(self, by_factor: dict[int, float]) -> Shares:
        shares: Shares = {}
        for f, weight in by_factor.items():
            factor = self._encoding.factors[f]
            assert not isinstance(factor, Matrix)
            for column, share in self._own(factor.expression).items():
                shares[column] = shares.get(column, 0.0) + weight * share
        return shares

    def _split(self, term: Term, coefficients: Floats) -> Iterator[_Piece]:
        q, shape = len(term.factors), self._encoding.shape(term)
        if q == 1 or q > MOST_FACTORS:
            yield self._piece(term, coefficients, dict.fromkeys(term.factors, 1 / q))
            return
        centres = [self._centre(f, size) for f, size in zip(term.factors, shape, strict=True)]
        for size in range(1, q + 1):
            joining = 1 / (size * math.comb(q, size))
            leaving = -joining * size / max(q - size, 1)
            for kept in itertools.combinations(term.factors, size):
                tensor = coefficients.reshape([len(coefficients), *shape], order="F")
                for axis in reversed(range(q)):
                    if term.factors[axis] not in kept:
                        tensor = np.tensordot(tensor, centres[axis], (axis + 1, 0))
                yield self._piece(
                    Term(kept, tuple(f for f in term.contrasts if f in kept)),
                    tensor.reshape(len(coefficients), -1, order="F"),
                    {f: joining if f in kept else leaving for f in term.factors},
                )

    def _piece(self, term: Term, coefficients: Floats, by_factor: dict[int, float]) -> _Piece:
        alone = msgspec.structs.replace(self._encoding, terms=(term,))
        return _Piece(Products(alone, coefficients), self._blend(by_factor))

    def _centre(self, f: int, size: int) -> Floats:
        """The means of a factor's `size` columns, from a term that holds it alone or by level.

        Without such a term, levels count alike and a number is taken about zero, as the formula
        takes it.
        """
        encoding, factor = self._encoding, self._encoding.factors[f]
        is_category = isinstance(factor, Categorical)
        means = np.full(len(factor.names), 1 / len(factor.names) if is_category else 0.0)
        for term, span in zip(encoding.terms, encoding.spans, strict=True):
            if f not in term.factors:
                continue
            shape = dict(zip(term.factors, encoding.shape(term), strict=True))
            whole = {g for g, other in encoding.categoricals(term) if shape[g] == len(other.levels)}
            if whole | {f} == set(term.factors):
                tensor = self._means[span].reshape([*shape.values()], order="F")
                means = tensor.sum(axis=tuple(i for i, g in enumerate(term.factors) if g != f))
                break
        if not isinstance(factor, Categorical) or len(means) == size:
            return means
        if len(means) > size:
            return np.delete(means, factor.reference)
        return np.insert(means, factor.reference, 1 - means.sum())


def _share_out(totals: Floats, shares: Shares, amount: Floats) -> None:
    for column, share in shares.items():
        totals[column] += share * amount
