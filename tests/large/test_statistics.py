"""What is learned from rows must not depend on how they are split."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oddsmith.design import table_design
from oddsmith.shards import Held
from oddsmith.solve import folds
from oddsmith.sources import Block
from oddsmith.tables import quantiles


def cuts(rng, n):
    return np.sort(rng.integers(0, n + 1, rng.integers(0, 12)))


@pytest.mark.parametrize("seed", range(40))
def test_quantiles_are_numpys_of_the_repeated_rows(seed, monkeypatch):
    monkeypatch.setattr(quantiles, "_MOST_POINTS", 64)
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 2, 30, 20_000]))
    x = [
        rng.normal(size=n),
        np.sort(rng.lognormal(sigma=8, size=n)),
        rng.integers(0, 3, n) * 1.0,
        np.where(rng.random(n) < 0.5, rng.integers(0, 2, n), rng.random(n)),
    ][seed % 4]
    x[1:][rng.random(n - 1) < 0.1] = np.nan
    weight = rng.integers(1, [1, 5, 50][seed % 3] + 1, n)
    shares, places = np.linspace(0, 1, 8), cuts(rng, n)
    shards = Held(list(zip(np.split(x, places), np.split(weight * 1.0, places), strict=True)))
    variable = (lambda part: part) if seed % 3 else (lambda part: (part[0], None))
    found = quantiles.quantiles(shards, [variable], shares)[0]
    assert_allclose(found, np.nanquantile(x.repeat(weight), shares), rtol=1e-10)


def blocks(outcome, weight, places):
    whole = Block(table_design([], len(outcome)), outcome, weight)
    return Held([whole.rows(rows) for rows in np.split(np.arange(len(outcome)), places)])


@pytest.mark.parametrize("seed", range(10))
def test_folds_are_stratified_shuffled_and_the_same_however_split(seed):
    rng = np.random.default_rng(seed)
    outcome = np.sort(rng.choice(3, n := int(rng.integers(500, 3000)), p=[0.9, 0.09, 0.01]))
    dealt = (folds.stratified_folds(blocks(outcome, None, x), 3, 5) for x in ([], cuts(rng, n)))
    whole, split = (Block.joined(each.blocks.items).fold for each in dealt)
    assert_array_equal(whole, split)
    counts = np.bincount(outcome * 5 + whole, minlength=15).reshape(3, 5)
    assert np.ptp(counts, axis=1).max() <= 1
    assert np.ptp(counts.sum(axis=0)) <= 1
    for lag in (1, 2, 5):  # rows share a fold with their neighbours by chance alone
        assert np.mean(whole[lag:] == whole[:-lag]) == pytest.approx(0.2, abs=0.07)


@pytest.mark.parametrize("repeats", [3, 40, 10**6])
def test_repeated_rows_are_shared_out_like_a_multinomial(repeats):
    outcome, weight = np.zeros(4000, int), np.full(4000, float(repeats))
    dealt = (folds.repeated_folds(blocks(outcome, weight, x), 4) for x in ([], [10, 999]))
    whole, split = (Block.joined(each.blocks.items) for each in dealt)
    assert_array_equal(whole.weight, split.weight)
    assert whole.weight.sum() == weight.sum()
    for fold in range(4):
        shares = whole.weight[whole.fold == fold]
        shares = np.pad(shares, (0, 4000 - len(shares)))
        assert shares.mean() == pytest.approx(repeats / 4, rel=0.05)
        assert shares.var() == pytest.approx(repeats * 3 / 16, rel=0.1)
