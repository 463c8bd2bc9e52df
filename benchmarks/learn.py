"""Race `oddsmith.learn` against the tutorials' loops with their mistakes corrected.

    python benchmarks/learn.py

Our times include checking the input; the loops check nothing. Both sides take the same steps
from the same start, and the race stops if their weights or losses differ.
"""

import time
from functools import partial

import numpy as np

from oddsmith.learn import LogisticRegressionGD, initialize_w_b, optimize

RATE = 0.1
# rows, features, steps, repeats
CASES = [(100, 2, 1000, 50), (100, 20, 1000, 50), (1_000_000, 2, 50, 5), (1_000_000, 20, 50, 5)]


def class_loop(X, y, steps):
    n, n_features = X.shape
    w, b, losses = np.random.RandomState(1).normal(0, 0.01, n_features), 0.0, []
    for _ in range(steps):
        a = 1 / (1 + np.exp(-np.clip(X.dot(w) + b, -250, 250)))
        shortfall = y - a
        w += RATE * X.T.dot(shortfall) / n
        b += RATE * shortfall.mean()
        losses.append(-(y.dot(np.log(a)) + (1 - y).dot(np.log(1 - a))) / n)
    return np.r_[w, b, losses]


def function_loop(X, Y, steps):
    n_features, n = X.shape
    w, b, costs = np.zeros((n_features, 1)), 0.0, []
    for _ in range(steps):
        A = 1 / (1 + np.exp(-(w.T.dot(X) + b)))
        costs.append(-np.sum(Y * np.log(A) + (1 - Y) * np.log(1 - A)) / n)
        w = w - RATE * X.dot((A - Y).T) / n
        b = b - RATE * np.sum(A - Y) / n
    return np.r_[w[:, 0], b, costs[::100]]


def our_class(X, y, steps):
    fitted = LogisticRegressionGD(RATE, steps).fit(X, y)
    return np.r_[fitted.w_, fitted.b_, fitted.losses_]


def our_functions(X, Y, steps):
    params, _, costs = optimize(*initialize_w_b(len(X)), X, Y, steps, RATE)
    return np.r_[params["w"][:, 0], params["b"], costs]


def race(loop, ours, repeats):
    """Return each side's best time, taking turns so that a busy moment slows both."""
    np.testing.assert_allclose(ours(), loop(), rtol=1e-9, atol=1e-12)
    times = np.empty((repeats, 2))
    for repeat in range(repeats):
        for side, run in enumerate((loop, ours)):
            start = time.perf_counter()
            run()
            times[repeat, side] = time.perf_counter() - start
    return times.min(axis=0)


def main():
    print("| Style | Rows | Features | Steps | Corrected loop | oddsmith | Speed-up |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    rng = np.random.default_rng(0)
    for n, n_features, steps, repeats in CASES:
        X = rng.normal(size=(n, n_features))
        y = (X[:, 0] - X[:, 1] + rng.logistic(size=n) > 0).astype(float)
        for style, loop, ours, data in [
            ("class", class_loop, our_class, (X, y)),
            ("function", function_loop, our_functions, (np.ascontiguousarray(X.T), y[None])),
        ]:
            theirs, mine = race(partial(loop, *data, steps), partial(ours, *data, steps), repeats)
            print(
                f"| {style} | {n:,} | {n_features} | {steps:,} "
                f"| {theirs * 1e3:.1f} ms | {mine * 1e3:.1f} ms | {theirs / mine:.1f}x |"
            )


if __name__ == "__main__":
    main()
