"""The work of a fit must not depend on the columns' units."""

import numpy as np
from scipy import sparse

from oddsmith.design import as_design
from oddsmith.families import Binary
from oddsmith.solve import Options, Penalty, Problem, solve
from oddsmith.sources import Block, MemorySource


def test_a_penalty_on_standardised_sparse_columns_takes_no_more_steps():
    rng = np.random.default_rng(0)
    X = sparse.random(4000, 6000, 0.004, format="csr", random_state=0)
    y, scale = rng.integers(0, 2, 4000), 10 ** rng.uniform(-4, 0, 6000)

    def steps(matrix, penalty):
        gaps = []
        problem = Problem(MemorySource(Block(as_design(matrix), y)), Binary())
        solve(problem, penalty, Options(report=gaps.append))
        return len(gaps)

    assert steps(X.multiply(scale).tocsr(), Penalty(1.0, scale=scale)) < 2 * steps(X, Penalty(1.0))
