"""An estimator's predictions: by NumPy for a few rows, else by one kernel on all the cores."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, frozen
from oddsmith.design import Design
from oddsmith.design.base import NO_OFFSET, NOWHERE
from oddsmith.design.sparse import SparseDesign
from oddsmith.estimators.inputs import design_of
from oddsmith.families import Family, Ordinal
from oddsmith.kernels.predicting import LIKELIEST, PREDICTORS, PROBABILITIES, predict
from oddsmith.solve import NotFiniteError
from oddsmith.threads import ordered_sum

# Up to so many multiplications, NumPy is done before a kernel would have started.
_SMALL_PRODUCT = 10_000
# In the units of `Design.pass_cost`.
_WORTH_THREADS, _BLOCK_COST = 150_000, 1_000_000
_NO_CLASSES = np.empty(0, np.intp)


class Predictor(NamedTuple):
    """`coefficients` is (predictors, columns), and `intercepts` is shaped as the family's."""

    family: Family
    coefficients: Array
    intercepts: Floats

    def answer(self, kind: int, matrix: Any, offset: Floats | None) -> Array:
        """One of the kernel's answers, for an array, a CSR matrix or a design."""
        if (products := self._few_products(matrix)) is None:
            return self._by_kernel(kind, matrix, offset)
        if offset is not None:
            products += offset
        if kind == PREDICTORS or (kind == LIKELIEST and not isinstance(self.family, Ordinal)):
            products += self.intercepts
            if kind == PREDICTORS:
                return products
            return (
                products.argmax(axis=1)
                if products.shape[1] > 1
                else (products[:, 0] > 0).view(np.uint8)
            )
        if kind not in (PROBABILITIES, LIKELIEST):
            return self.family.log_probabilities(products, self.intercepts)
        probabilities = self.family.probabilities(products, self.intercepts)
        return probabilities.argmax(axis=1) if kind == LIKELIEST else probabilities

    def _few_products(self, matrix: Any) -> Floats | None:
        if type(matrix) is np.ndarray:
            values, coefficients = matrix, self.coefficients
        elif getattr(matrix, "format", None) == "csr" and matrix.shape[0] == 1:
            values, coefficients = matrix.data[None], self.coefficients[:, matrix.indices]
        else:
            return None
        if values.size * len(coefficients) < _SMALL_PRODUCT and np.isfinite(values).all():
            return np.asarray(values @ coefficients.T.astype(np.float64, copy=False), np.float64)
        return None

    def _design(self, matrix: Any) -> tuple[Design, Array]:
        """With its (columns, predictors). A few sparse rows should not pay to convert them all."""
        design, coefficients = design_of(matrix), self.coefficients.T
        is_ready = coefficients.flags.c_contiguous and coefficients.dtype == np.float64
        if is_ready or not isinstance(design, SparseDesign) or matrix.nnz > design.n_columns / 2:
            return design, coefficients
        own = np.arange(len(matrix.indices), dtype=design.storage.indices.dtype)
        compact = SparseDesign(design.storage._replace(indices=frozen(own)), len(own))
        return compact, coefficients[matrix.indices]

    def _by_kernel(self, kind: int, matrix: Any, offset: Floats | None) -> Array:
        design, coefficients = self._design(matrix)
        n, width, n_classes = design.n_rows, self.family.width, self.family.n_classes
        out, likeliest = NOWHERE, _NO_CLASSES
        if kind == LIKELIEST:
            likeliest = np.empty(n, np.intp)
        else:
            out = np.empty((n, width if kind == PREDICTORS else n_classes))
        arranged, batch = design.arranged(coefficients)
        shift = NO_OFFSET if offset is None else frozen(np.ascontiguousarray(offset))
        intercepts, cuts = self.intercepts[0].copy(), NOWHERE
        if isinstance(self.family, Ordinal):
            intercepts, cuts = np.zeros(1), self.family.by_class(self.intercepts)
        given: Any = arranged, intercepts, shift, cuts, kind, out, likeliest

        def fill(rows: tuple[int, int]) -> tuple[int]:
            room: Any = np.empty((n_classes + 3, batch)), np.empty(width)
            return (int(not predict(design.storage, *rows, *given, *room)),)

        cost = design.pass_cost(width)
        if cost < _WORTH_THREADS:
            (n_doubtful,) = fill((0, n))
        else:
            count = 2 + int(cost / _BLOCK_COST) // 2 * 2
            (n_doubtful,) = ordered_sum(fill, [*pairwise(n * i // count for i in range(count + 1))])
        if n_doubtful and (found := design_of(matrix).first_not_finite()):
            raise NotFiniteError(*found)
        return likeliest if kind == LIKELIEST else out
