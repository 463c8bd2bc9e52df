"""The three likelihoods in plain NumPy, and seeded awkward problems to hold the engine to them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax

from oddsmith.design import as_design
from oddsmith.families import Binary, Multinomial, Ordinal
from oddsmith.solve import Penalty, Problem
from oddsmith.sources import Block, MemorySource


@dataclass
class Example:
    X: np.ndarray
    y: np.ndarray
    family: object
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    intercept: bool = True
    penalty: Penalty = Penalty()  # noqa: RUF009
    layout: str = "C"

    def problem(self):
        X = (
            sparse.csr_array(self.X)
            if self.layout == "sparse"
            else np.asarray(self.X, order=self.layout)
        )
        block = Block(as_design(X), self.y, self.weight, self.offset)
        return Problem(MemorySource(block), self.family, self.intercept)

    @property
    def lead(self):
        return self.family.n_intercepts * self.intercept

    def loss(self, parameters, X=None):
        """The negative log-likelihood and its gradient."""
        X = self.X.astype(float) if X is None else X
        lead, y, rows = self.lead, self.y, np.arange(len(self.y))
        weight = np.ones(len(y)) if self.weight is None else self.weight
        eta = X @ parameters[lead:] + (0 if self.offset is None else self.offset)
        if self.family.width > 1:
            logs = log_softmax(eta + parameters[:lead].sum(axis=0), axis=1)
            slopes = weight[:, None] * (np.exp(logs) - (y[:, None] == np.arange(self.family.width)))
            gradient = np.vstack([slopes.sum(axis=0)[None][:lead], X.T @ slopes])
            return -weight @ logs[rows, y], gradient
        cuts = np.r_[np.inf, parameters[:lead, 0] if lead else 0.0, -np.inf]
        upper, lower = eta[:, 0] + cuts[y], eta[:, 0] + cuts[y + 1]
        with np.errstate(invalid="ignore", divide="ignore"):
            width = np.diff(cuts)[y]
            logs = log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(width))
            barrier = 1 / np.expm1(-width)
        at_upper, at_lower = -weight * (expit(-upper) + barrier), weight * (expit(lower) + barrier)
        by_cut = np.bincount(y, at_upper, len(cuts)) + np.bincount(y + 1, at_lower, len(cuts))
        slopes = weight * (expit(lower) - expit(-upper))
        return -weight @ logs, np.r_[by_cut[1:-1][:lead], X.T @ slopes][:, None]

    def objective(self, parameters):
        penalty, w = self.penalty, parameters[self.lead :]
        factor = 1.0 if penalty.factor is None else penalty.factor[:, None]
        terms = (1 - penalty.l1_ratio) / 2 * w**2 + penalty.l1_ratio * abs(w)
        return self.loss(parameters)[0] + (factor * terms).sum() / penalty.C


def _columns(rng, n, p):
    X = rng.normal(size=(n, p))
    kind = rng.choice(["plain", "correlated", "mixed", "counts", "factors"])
    if kind == "correlated":
        X[:, 1:] = X[:, :1] + X[:, 1:] * rng.choice([0.3, 0.02])
    elif kind == "factors":
        X += rng.normal(size=(n, 3)) @ rng.normal(size=(3, p))
    elif kind == "counts":
        X = rng.poisson(3 / np.arange(1, p + 1) ** 0.7 * np.exp(0.5 * X[:, :1]), (n, p)) * 1.0
    elif kind == "mixed":
        X[:, 0::4] = rng.random(X[:, 0::4].shape) < 10 ** rng.uniform(-3, -0.3, X[0, 0::4].shape)
        X[:, 1::4] = np.exp(1.5 * X[:, 1::4])
    return X


def awkward_example(seed, rows, columns):
    """Random shape, family, weights, offset, units, layout and penalty."""
    rng = np.random.default_rng(seed)
    n, p = (int(np.exp(rng.uniform(*np.log(span)))) for span in (rows, columns))
    p = min(p, 6_000_000 // n)
    classes = int(rng.choice([3, 4, 9]))
    family = [Binary(), Binary(), Multinomial(classes), Ordinal(classes)][rng.integers(4)]
    X = _columns(rng, n, p)
    eta = (X - X.mean(axis=0)) / (X.std(axis=0) + 0.1) @ rng.laplace(size=(p, family.width))
    eta *= rng.choice([0.3, 1.5, 5]) / (eta.std() + 1e-9)
    offset = rng.normal(1, 1, eta.shape) if rng.random() < 0.15 else None
    eta += 0 if offset is None else offset
    if family.width > 1:
        y = np.argmax(eta + rng.normal(0, 1, family.width) + rng.gumbel(size=eta.shape), axis=1)
    else:
        latent = eta[:, 0] + rng.logistic(size=n)
        shares = np.sort(rng.uniform(0.02, 0.995, family.n_intercepts))
        y = np.searchsorted(np.quantile(latent, shares), latent)
    y[: 2 * family.n_classes] = np.arange(2 * family.n_classes) // 2
    intercept = isinstance(family, Ordinal) or rng.random() < 0.85
    if rng.random() < 0.4:
        X = (
            X + intercept * (rng.random(p) < 0.3) * 10 ** rng.uniform(0, 3, p)
        ) * 10 ** rng.uniform(-3, 4, p)
    if rng.random() < 0.15:
        X[rng.integers(n), rng.integers(p)] = 99999999
    if rng.random() < 0.3:
        order = np.argsort(y, kind="stable")
        X, y, offset = X[order], y[order], None if offset is None else offset[order]
    weight = rng.lognormal(rng.normal(0, 2), 1, n) if rng.random() < 0.25 else None
    C = np.inf if n > 30 * p * family.width and rng.random() < 0.4 else 10 ** rng.uniform(-3, 2)
    factor = rng.uniform(0.2, 3, p) if rng.random() < 0.15 else None
    bounds = (
        (np.zeros(p), np.full(p, np.inf))
        if family.width == 1 and rng.random() < 0.1
        else (None, None)
    )
    penalty = Penalty(C, rng.choice([0, 0, 0, 0.5, 1]), factor, None, *bounds)
    return Example(
        X,
        y,
        family,
        weight,
        offset,
        bool(intercept),
        penalty,
        rng.choice(["C", "C", "F", "sparse"]),
    )


def best_objective(example, start):
    """The least objective that SciPy's L-BFGS-B finds from `start`, on standardised columns.

    Coefficients are split into positive and negative parts, which makes the L1 term smooth.
    """
    from scipy.optimize import minimize

    penalty, lead, X = example.penalty, example.lead, example.X.astype(float)
    centre = np.median(X, axis=0) * (lead > 0)
    spread = np.quantile(abs(X - centre), 0.99, axis=0)
    spread = np.where(spread > 0, spread, np.where(X.std(axis=0) > 0, X.std(axis=0), 1.0))
    Z, scale = (X - centre) / spread, np.r_[np.ones(lead), spread][:, None]
    factor = np.ones(len(spread)) if penalty.factor is None else penalty.factor
    strength = np.r_[np.zeros(lead), factor / penalty.C][:, None]
    ridge, lasso = strength * (1 - penalty.l1_ratio) / scale**2, strength * penalty.l1_ratio / scale
    first = start * scale
    first[:lead] += centre @ start[lead:]

    def value(parts):
        rising, falling = parts.reshape(2, *start.shape)
        w = rising - falling
        loss, gradient = example.loss(w, Z)
        total = loss + (ridge * w**2 / 2 + lasso * (rising + falling)).sum()
        slopes = np.array([lasso + gradient + ridge * w, lasso - gradient - ridge * w]).ravel()
        return (total, slopes) if np.isfinite(total) else (1e300, 0 * parts)

    parts = np.maximum([first, -first], 0)
    upper = np.full(parts.shape, np.inf)
    if penalty.lower is not None:
        upper[1, lead:] = 0
    limits = np.column_stack([np.zeros(parts.size), upper.ravel()])
    options = {"ftol": 0, "gtol": 0, "maxfun": 80}
    return minimize(
        value, parts.ravel(), jac=True, method="L-BFGS-B", bounds=limits, options=options
    ).fun
