"""The histograms that a model keeps of its quantities."""

import math

import numpy as np
import pytest

from oddsmith.fitting.binning import _between, binned


@pytest.mark.parametrize("is_weighted", [False, True])
def test_quantities_are_binned_together_as_they_are_alone(is_weighted):
    rng = np.random.default_rng(0)
    z = rng.normal(size=300)
    gappy, wild = np.where(z < 0.8, np.nan, z), np.where(z > 1, np.inf, z)
    x = np.array([z, z.round(), z > 2, 0 * z, gappy, np.nan * z, wild, 1e9 + z])
    weight = rng.integers(4, size=300) * 0.5 if is_weighted else None
    spans = np.array([(-9.0, 9.0)] * 7 + [(0, 2e9)])
    for row, span, found in zip(x, spans, binned(x, weight, spans), strict=True):
        (alone,) = binned(row[None], weight, span[None])
        assert found.edges.tolist() == alone.edges.tolist() == sorted(set(found.edges))
        last = len(found.edges) + 2
        bins = np.where(np.isnan(row), last, found.edges.searchsorted(row, "right"))
        assert found.counts.tolist() == np.bincount(bins, weight, last + 1).tolist()


def test_edges_are_at_the_deciles():
    (found,) = binned(np.arange(200.0)[None], None, np.array([[0.0, 199.0]]))
    assert found.edges.tolist() == list(np.arange(19.5, 180, 20))


@pytest.mark.parametrize("scale", [1e-300, 1e-30, 0.05, 1, 250, 1e30, 1e300])
def test_edges_are_rounded_as_python_rounds(scale):
    low = np.arange(-200, 200) * scale
    high = low + scale * np.resize([1, 3, 7], 400)
    expected = [
        round(a / 2 + b / 2, -math.floor(math.log10(b - a) - 0.3))
        for a, b in zip(low.tolist(), high.tolist(), strict=True)
    ]
    with np.errstate(over="ignore"):
        assert _between(low, high).tolist() == expected
