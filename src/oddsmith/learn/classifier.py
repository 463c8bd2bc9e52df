"""The class style: one sample a row, as in scikit-learn."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oddsmith.errors import OddsmithError
from oddsmith.learn.descent import descend
from oddsmith.learn.formulas import sigmoid
from oddsmith.learn.inputs import (
    SAMPLES_IN_ROWS,
    Array,
    as_count,
    as_labels,
    as_positive,
    as_samples,
    column_names,
)


class LogisticRegressionGD:
    """Logistic regression, trained by full-batch gradient descent.

    Parameters
    ----------
    eta : float, default 0.01
        The learning rate. If a step raises the loss, `fit` warns and goes on.
    n_iter : int, default 50
        The number of steps. Each uses every sample.
    random_state : int or None, default 1
        Seeds the initial weights, which are normal with a standard deviation of 0.01.

    Attributes
    ----------
    w_ : ndarray of shape (features,)
        The weights.
    b_ : float
        The bias.
    losses_ : list of float
        The mean cross-entropy before each step.
    feature_names_in_ : list of str or None
        The column names, if X was a table. Later tables are matched to them by name.
    """

    w_: Array
    b_: float
    losses_: list[float]
    feature_names_in_: list[str] | None = None

    def __init__(self, eta: float = 0.01, n_iter: int = 50, random_state: int | None = 1) -> None:
        self.eta = eta
        self.n_iter = n_iter
        self.random_state = random_state

    def __repr__(self) -> str:
        settings = f"eta={self.eta}, n_iter={self.n_iter}, random_state={self.random_state}"
        return f"{type(self).__name__}({settings})"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn `w_` and `b_`, starting afresh.

        Parameters
        ----------
        X : array-like of shape (samples, features)
        y : array-like of shape (samples,)
            Labels, 0 or 1.
        """
        eta, n_iter = as_positive(self.eta, "eta"), as_count(self.n_iter, "n_iter")
        labels = as_labels(y, "y", both_classes=True)
        rows = as_samples(X, "X", SAMPLES_IN_ROWS, n_samples=len(labels))

        seed = None if self.random_state is None else as_count(self.random_state, "random_state")
        w = np.random.RandomState(seed).normal(scale=0.01, size=rows.shape[1])
        theta, _, self.losses_ = descend(np.append(w, 0.0), rows, labels, eta, n_iter)

        self.w_, self.b_ = theta[:-1], theta[-1]
        self.feature_names_in_ = column_names(X)
        return self

    def net_input(self, X: ArrayLike) -> Array:
        """Return ``z = X w + b``, each sample's log odds of class 1."""
        return self._rows(X) @ self.w_ + self.b_

    def activation(self, z: ArrayLike) -> Array:
        """Return ``sigmoid(z)``, the probability of class 1."""
        return sigmoid(z)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probabilities of class 0 and class 1, with shape (samples, 2)."""
        z = self.net_input(X)
        return np.column_stack([self.activation(-z), self.activation(z)])

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """Return 1 where the probability of class 1 is at least a half, and 0 elsewhere."""
        return (self.net_input(X) >= 0).astype(np.int64)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Return the share of samples that `predict` gets right."""
        labels = as_labels(y, "y")
        return float(np.mean(self.predict(self._rows(X, len(labels))) == labels))

    def _rows(self, X: Any, n_samples: int | None = None) -> Array:
        if not hasattr(self, "w_"):
            raise OddsmithError("This model has no weights yet. Call fit(X, y) first.")
        names, given = self.feature_names_in_, column_names(X)
        if names and hasattr(X, "to_frame") and set(names) <= set(getattr(X, "index", ())):
            X = X[names]  # one row of a pandas table
        if names and given and names != given:
            if missing := [name for name in names if name not in given]:
                raise OddsmithError(f"X lacks the columns {missing}, which were used in fit.")
            X, given = np.column_stack([X[name] for name in names]), names
        return as_samples(
            X, "X", SAMPLES_IN_ROWS, n_samples=n_samples, n_features=len(self.w_), columns=given
        )
