"""What the solver may ask of a family."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.links import Link
from oddsmith.sources import Block

# Weights by row to the Gram matrix of a column of ones and the centred design.
Gram = Callable[[Floats], Floats]
# A matrix of that size to its quadratic form in each row.
Forms = Callable[[Floats], Floats]

# A log-odds whose probability rounds to zero.
NEVER = -1000.0


class Margins(NamedTuple):
    """Quantities that a row's likelihood rises with. A row has one for each rival to its class.

    A margin is predictor `gaining` less predictor `losing`, each with the intercept in row
    `intercept` of the parameters. The number -1 stands for no predictor.
    """

    rows: Array
    gaining: Array
    losing: Array
    intercept: Array


class Family(ABC):
    """A *memo* is what the loss link notes of each row: (`memo_rows`, rows)."""

    n_classes: int
    width = 1
    n_intercepts = 1
    memo_rows = 1
    n_grams = 1  # Gram matrices in a Hessian

    @abstractmethod
    def probabilities(self, products: Floats, intercepts: Floats) -> Floats:
        """(rows, classes), from the design's products with the coefficients, plus any offset."""

    @abstractmethod
    def log_probabilities(self, products: Floats, intercepts: Floats) -> Floats: ...

    @abstractmethod
    def null_intercepts(self, totals: Floats) -> Floats:
        """The intercepts that fit the classes' total weights."""

    @abstractmethod
    def loss_link(self, block: Block, intercepts: Floats, memo: Floats) -> Link: ...

    def intercept_terms(
        self, intercepts: Floats, totals: Floats
    ) -> tuple[float, Floats, Floats] | None:
        """Any part of the loss that needs no rows, with its gradient and Hessian."""
        return None

    @abstractmethod
    def curvatures(self, block: Block, memo: Floats) -> Floats:
        """The second derivative in each predictor alone: (predictors, rows)."""

    def intercept_curvatures(self, block: Block, memo: Floats) -> Floats:
        """The rows' share of the second derivative in each intercept alone, flattened."""
        return np.asarray(self.curvatures(block, memo).sum(axis=1))

    @abstractmethod
    def hessian_parts(
        self, block: Block, memo: Floats, gram: Gram, centre: Floats, factors: Floats | float
    ) -> tuple[Floats, ...]:
        """Sums over the rows, each counted `factors` times, from which `hessian` is made."""

    @abstractmethod
    def hessian(self, *parts: Floats) -> Floats:
        """Second derivatives in the flattened parameters of the centred design."""

    def determinant_link(self, block: Block, memo: Floats, forms: Forms, inverse: Floats) -> Link:
        """Its gradient is that of the Hessian's log-determinant, given the Hessian's inverse."""
        raise NotImplementedError

    @abstractmethod
    def margins(self, outcome: Array) -> Margins: ...

    def restricted(self, n_classes: int) -> Family:
        """The family for fewer classes."""
        return self

    def widen(self, parameters: Floats, lead: int, present: Array) -> Floats:
        """Parameters of the restricted family, as ones that give absent classes no probability."""
        return parameters
