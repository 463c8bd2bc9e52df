"""Seeded data sets. Each function returns ``X, y``, with classes coded from 0."""

import numpy as np
from scipy import sparse
from scipy.special import expit


def tall(rows, columns, correlation=0.0, raw_units=False):
    """Normal columns, with ``correlation ** distance`` between any two."""
    rng = np.random.default_rng(0)
    X = normal(rng, rows, columns, correlation)
    y = _binary(rng, X @ rng.normal(size=columns), spread=2.0, intercept=-0.5)
    if raw_units:
        X += rng.uniform(0, 6, columns)
        X *= 10 ** rng.uniform(-1, 4, columns)
    return X, y


def rare_events(rows, columns):
    """Under 1% events, rows sorted by label, and four indicators that are almost never 1."""
    rng = np.random.default_rng(1)
    X = normal(rng, rows, columns, 0.5)
    X[:, 4:8] = np.exp(X[:, 4:8])
    X[:, :4] = rng.random((rows, 4)) < [2e-5, 5e-5, 2e-4, 1e-3]
    coef = np.r_[[4.0, 3.0, 3.0, 2.0], rng.normal(0, 0.1, 4), rng.normal(0, 0.3, columns - 8)]
    y = (rng.random(rows) < expit(X @ coef - 6.5)).astype(np.int64)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def nearly_separable(rows, columns):
    """About one label in 500 is on the wrong side of a plane."""
    rng = np.random.default_rng(6)
    X = normal(rng, rows, columns, 0.5)
    return X, _binary(rng, X @ rng.normal(size=columns), spread=300.0)


def very_rare_events(rows, columns):
    """One event in 10,000 rows."""
    rng = np.random.default_rng(7)
    X = normal(rng, rows, columns, 0.5)
    return X, _binary(rng, X @ rng.normal(size=columns), spread=1.5, intercept=-10.3)


def collinear(rows, columns):
    """Ten factors, and noise a thousand times smaller."""
    rng = np.random.default_rng(8)
    factors = rng.normal(size=(rows, 10))
    X = factors @ rng.normal(size=(10, columns)) + 1e-3 * rng.normal(size=(rows, columns))
    return X, _binary(rng, factors @ rng.normal(size=10), spread=2.0)


def many_classes(rows, columns, classes):
    """Overlapping clouds of unequal size."""
    rng = np.random.default_rng(9)
    shares = 1 / np.arange(20, classes + 20)
    y = rng.choice(classes, rows, p=shares / shares.sum())
    return normal(rng, rows, columns, 0.5) + rng.normal(0, 0.4, (classes, columns))[y], y


def one_hot(rows, levels):
    """Five numbers, and dense columns of 0 and 1 for categories of these numbers of levels."""
    rng = np.random.default_rng(10)
    columns = [rng.normal(size=(rows, 5))]
    for count in levels:
        shares = 1 / np.arange(2, count + 2)
        columns.append(np.eye(count)[rng.choice(count, rows, p=shares / shares.sum())])
    X = np.hstack(columns)
    return X, _binary(rng, X @ rng.normal(size=X.shape[1]), spread=2.0)


def wide(rows, columns, active=50):
    """Like gene expression: neighbours correlate, all share a few factors, few columns matter."""
    rng = np.random.default_rng(2)
    X = normal(rng, rows, columns, 0.6)
    X += rng.normal(size=(rows, 10)) @ rng.normal(0, 0.15, (10, columns))
    chosen = rng.choice(columns, active, replace=False)
    return X, _binary(rng, X[:, chosen] @ rng.normal(size=active), spread=4.0)


def embeddings(rows, columns, classes):
    """float32 vectors with a common offset, a power-law spectrum and overlapping classes."""
    rng = np.random.default_rng(3)
    shares = 1 / np.arange(3, classes + 3)
    y = rng.choice(classes, rows, p=shares / shares.sum())
    spectrum = np.arange(1, columns + 1) ** -0.6
    centres = rng.normal(0, 0.15, (classes, columns))
    latent = (rng.normal(size=(rows, columns)) + centres[y]) * spectrum
    rotation = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    X = 5 * latent @ rotation + rng.normal(0, 0.3, columns)
    return X.astype(np.float32), y


def documents(rows, columns, words_per_row):
    """tf-idf of documents of varied length, whose words follow Zipf's law."""
    rng = np.random.default_rng(4)
    lengths = np.ceil(rng.lognormal(np.log(words_per_row) - 0.18, 0.6, rows)).astype(np.int64)
    frequency = rng.permutation(1 / np.arange(10, columns + 10))
    words = rng.choice(columns, lengths.sum(), p=frequency / frequency.sum())
    starts = np.r_[0, np.cumsum(lengths)]
    counts = sparse.csr_matrix((np.ones(len(words)), words, starts), (rows, columns))
    counts.sum_duplicates()
    X = tfidf(counts)
    coef = rng.laplace(size=columns) * (rng.random(columns) < 0.1)
    return X, _binary(rng, X @ coef, spread=3.0)


def ordinal(rows, columns):
    """Five ordered classes with proportional odds."""
    rng = np.random.default_rng(5)
    X = normal(rng, rows, columns, 0.5)
    latent = X @ rng.normal(0, 0.4, columns) + rng.logistic(size=rows)
    return X, np.searchsorted([-2.0, -0.5, 1.0, 3.0], latent)


def tfidf(counts):
    """Counts times smoothed inverse document frequency, with rows of length 1."""
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer().fit_transform(counts)


def normal(rng, rows, columns, correlation):
    X = rng.normal(size=(columns, rows))
    for j in range(1, columns if correlation else 0):
        X[j] = correlation * X[j - 1] + np.sqrt(1 - correlation**2) * X[j]
    return np.ascontiguousarray(X.T)


def _binary(rng, signal, spread, intercept=0.0):
    predictor = intercept + spread * (signal - signal.mean()) / signal.std()
    return (rng.random(len(signal)) < expit(predictor)).astype(np.int64)
