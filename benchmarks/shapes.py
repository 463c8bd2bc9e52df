"""Ridge fits of random shape and kind, beside scikit-learn: python -m benchmarks.shapes [SEED]

The race's cases are few and known. These show the shapes between them; a new seed gives new ones.
"""

import sys
import warnings

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression as Peer
from threadpoolctl import threadpool_limits

from benchmarks import generated
from benchmarks.objective import OBJECTIVES
from benchmarks.timing import best_of, header, row, shown
from oddsmith import LogisticRegression

COUNT, GAP = 120, 1e-7
KINDS = ["independent", "correlated", "factors", "embeddings", "text", "one-hot"]


def columns(rng, kind, n, p):
    if kind == "text":
        return generated.documents(n, p, 40)[0]
    if kind == "one-hot":
        counts = np.maximum(2, (rng.dirichlet(np.ones(8)) * p).astype(int))
        codes = (counts * rng.random((n, 8)) ** 2).astype(int) + counts.cumsum() - counts
        return sparse.csr_matrix((np.ones(8 * n), codes.ravel(), 8 * np.arange(n + 1)))
    X = generated.normal(rng, n, p, 0.7 * (kind == "correlated"))
    if kind == "factors":
        X += rng.normal(size=(n, 5)) @ rng.normal(0, 0.5, (5, p))
    if kind == "embeddings":
        rank = min(p, 600)
        X = (X[:, :rank] * np.arange(1, rank + 1) ** -0.6) @ rng.normal(size=(rank, p))
        X += rng.normal(size=p)
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X


def problem(rng):
    """Up to 50,000 rows, 6,000 dense or 100,000 sparse columns, and 12 classes."""
    kind, is_modest = rng.choice(KINDS), False
    while not is_modest:
        n, k = int(10 ** rng.uniform(2, 4.7)), rng.choice([2, 2, 2, 3, 5, 12])
        p = int(10 ** rng.uniform(*((3, 5) if kind == "text" else (0.7, 3.8))))
        is_modest = n > 25 * k and (max(5 * n, p) * k < 3e5 if kind == "text" else n * p * k < 2e7)
    X = columns(rng, kind, n, p)
    z = X @ rng.normal(size=(X.shape[1], k))
    y = np.argmax((z - z.mean(0)) / z.std() * rng.choice([1, 3]) + rng.gumbel(size=z.shape), axis=1)
    y[:k] = np.arange(k)
    C = float(rng.choice([0.1, 1, 1, 10] if kind in ("text", "embeddings") else [0.01, 0.1, 1, 1]))
    return X, y, C, f"{n:,} x {X.shape[1]:,}, {kind}, {k} classes, C={C:g}"


def timed(model, X, y):
    seconds, _ = best_of(lambda: model.fit(X, y), 1)
    seconds = min(seconds, best_of(lambda: model.fit(X, y), 2 if seconds > 0.03 else 7)[0])
    return seconds, OBJECTIVES["ridge"](X, y, model.coef_, model.intercept_, model.C).item()


def fastest_peer(X, y, C, optimum, limit):
    """Each solver at the loosest tolerance that reaches the gap, if it does within `limit`."""
    is_narrow = X.shape[1] * y.max() < 300
    for solver in ["lbfgs", "newton-cg"] + ["newton-cholesky"] * int(is_narrow):
        for tol in 10.0 ** -np.arange(3, 10):
            model = Peer(C=C, solver=solver, tol=tol, max_iter=2000)
            with threadpool_limits(1):
                seconds, value = timed(model, X, y)
            if value < optimum * (1 + GAP):
                limit = min(limit, seconds, timed(model, X, y)[0] if seconds < 2 * limit else limit)
            if value < optimum * (1 + GAP) or seconds > 2 * limit:
                break
    return limit


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    problems = [problem(rng) for _ in range(COUNT)]
    # All of ours come first, since BLAS's threads spin on after the peer's.
    ours = [timed(LogisticRegression(C=C), X, y) for X, y, C, _ in problems]
    results = sorted(
        (fastest_peer(X, y, C, optimum, 10 * seconds) / seconds, seconds, title)
        for (X, y, C, title), (seconds, optimum) in zip(problems, ours, strict=True)
    )
    ratios = np.array([ratio for ratio, _, _ in results])
    print(f"Median {np.median(ratios):.1f}x; {(ratios < 1).sum()} of {COUNT} behind, ", end="")
    print(f"{(ratios >= 2).sum()} at least twice as fast. The worst:\n")
    header("Work", "oddsmith", "Speed-up")
    for ratio, seconds, title in results[:8]:
        row(title, shown(seconds), f"{ratio:.2f}x")
