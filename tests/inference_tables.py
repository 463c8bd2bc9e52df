"""A small table with an outcome of each family, and fits to it."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsmith

FAMILIES = {"binary": ("y", None), "multinomial": ("C(c)", None), "ordinal": ("c", [0, 1, 2])}
by_family = pytest.mark.parametrize("family", FAMILIES)


def table(n=300, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    latent = x + (g == "b") + rng.logistic(size=n)
    columns = {"x": x, "z": rng.uniform(1, 9, n), "g": g, "k": rng.choice([1, 2, 5], n)}
    columns |= {"w": rng.integers(1, 4, n), "id": rng.integers(0, n // 5, n)}
    return pl.DataFrame(columns).with_columns(y=latent > 0, c=np.searchsorted([-0.5, 1], latent))


def fit(family, terms, rows=None, **options):
    outcome, order = FAMILIES[family]
    rows = table() if rows is None else rows
    return oddsmith.fit(f"{outcome} ~ {terms}", rows, order=order, **options)


def same(one, other):
    assert_frame_equal(one, other, rel_tol=1e-6, abs_tol=1e-8)
