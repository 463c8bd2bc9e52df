"""A fitted model together with its training rows, in the engine's terms."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.inference.engine import Setup
from oddsmith.inference.likelihood import Likelihood
from oddsmith.inference.sandwich import sandwich
from oddsmith.model.state import ModelState, Profile
from oddsmith.solve import Solution
from oddsmith.tables.training import Training


@dataclass
class Sample:
    """`solution` is what the model predicts with, and `optimum` where its objective is least.

    They differ only where the intercept of a Firth fit was refitted.
    """

    state: ModelState
    training: Training
    setup: Setup
    solution: Solution
    optimum: Solution
    profiles: dict[float, Profile] = field(default_factory=dict)  # those made so far, by level

    def amend(self, **changes: Any) -> Self:
        """Change the state, while the fit is being made."""
        self.state = msgspec.structs.replace(self.state, **changes)
        return self

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.setup, self.optimum, self.state.method == "firth")

    @cached_property
    def robust_covariance(self) -> Floats | None:
        """In the likelihood's coordinates; None if the errors are the model's."""
        errors = self.state.errors
        return sandwich(self.likelihood, self.training, errors) if errors.is_robust else None

    @cached_property
    def parameters(self) -> Floats:
        """The optimum's, shaped as the problem's."""
        return self.optimum.parameters(self.setup.problem.lead)


def used_rows(training: Training) -> Array:
    """The places in the table of the rows that were fitted. They must be in memory."""
    source = training.response.rows.source
    return np.arange(training.n_rows) if source is None else source[np.diff(source, prepend=-1) > 0]
