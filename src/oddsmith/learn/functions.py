"""The function style: X is (features, samples) and Y is (1, samples).

No function changes its arguments. Weights and their gradient come back in the shape that
`w` came in, so that ``w - learning_rate * dw`` never broadcasts.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oddsmith.errors import OddsmithError
from oddsmith.learn.descent import descend, loss_and_gradient, signed_blocks
from oddsmith.learn.formulas import cross_entropy
from oddsmith.learn.inputs import (
    SAMPLES_IN_COLUMNS,
    Array,
    as_count,
    as_labels,
    as_numbers,
    as_positive,
    as_samples,
    as_vector,
)

STEPS_PER_COST = 100


def initialize_w_b(dim: int) -> tuple[Array, float]:
    """Return zero weights of shape (dim, 1) and a zero bias.

    Parameters
    ----------
    dim : int
        The number of features, ``X.shape[0]``.
    """
    return np.zeros((as_count(dim, "dim", minimum=1), 1)), 0.0


def propagate(
    w: ArrayLike, b: ArrayLike, X: ArrayLike, Y: ArrayLike
) -> tuple[dict[str, Any], float]:
    """Compute the cost and its gradient.

    Parameters
    ----------
    w : array-like of shape (features, 1)
    b : float
    X : array-like of shape (features, samples)
    Y : array-like of shape (1, samples)
        Labels, 0 or 1.

    Returns
    -------
    grads : dict
        ``"dw"`` is ``X (A - Y)ᵀ / m`` and ``"db"`` is ``sum(A - Y) / m``, for m samples.
    cost : float
        The mean cross-entropy.
    """
    theta, rows, y = _problem(w, b, X, Y)
    with np.errstate(all="ignore"):
        loss, gradient = loss_and_gradient(theta, signed_blocks(rows, y))
    return _unpack(gradient / len(y), np.shape(w), "dw", "db"), np.float64(loss / len(y))


def optimize(
    w: ArrayLike,
    b: ArrayLike,
    X: ArrayLike,
    Y: ArrayLike,
    num_iterations: int,
    learning_rate: float,
    print_cost: bool = False,
) -> tuple[dict[str, Any], dict[str, Any], list[float]]:
    """Run gradient descent from `w` and `b`.

    Parameters
    ----------
    w, b, X, Y
        As for `propagate`.
    num_iterations : int
        The number of steps.
    learning_rate : float
        If a step raises the cost, there is a warning and the descent goes on.
    print_cost : bool, default False
        Print each of `costs` as it is reached.

    Returns
    -------
    params : dict
        The final ``"w"`` and ``"b"``.
    grads : dict
        The ``"dw"`` and ``"db"`` that the last step followed; with no steps, those at the start.
    costs : list of float
        The cost after 0, 100, 200, ... steps.
    """
    theta, rows, y = _problem(w, b, X, Y)
    theta, gradient, losses = descend(
        theta,
        rows,
        y,
        as_positive(learning_rate, "learning_rate"),
        as_count(num_iterations, "num_iterations"),
        on_step=_print_cost if print_cost else None,
    )
    params = _unpack(theta, np.shape(w), "w", "b")
    return params, _unpack(gradient, np.shape(w), "dw", "db"), losses[::STEPS_PER_COST]


def predict(w: ArrayLike, b: ArrayLike, X: ArrayLike) -> NDArray[np.int64]:
    """Return 1 where the probability of class 1 is at least a half, and 0 elsewhere.

    Parameters
    ----------
    w, b, X
        As for `propagate`.

    Returns
    -------
    ndarray of shape (1, samples)
    """
    theta = _pack(w, b)
    return _classify(theta, as_samples(X, "X", SAMPLES_IN_COLUMNS, n_features=len(theta) - 1))


def model(
    X_train: ArrayLike,
    Y_train: ArrayLike,
    X_test: ArrayLike,
    Y_test: ArrayLike,
    num_iterations: int = 2000,
    learning_rate: float = 0.5,
    print_cost: bool = False,
) -> dict[str, Any]:
    """Train from zero weights, then predict the training and the test samples.

    Parameters
    ----------
    X_train, X_test : array-like of shape (features, samples)
    Y_train, Y_test : array-like of shape (1, samples)
    num_iterations, learning_rate, print_cost
        As for `optimize`.

    Returns
    -------
    dict
        ``"w"``, ``"b"``, ``"costs"``, ``"Y_prediction_train"``, ``"Y_prediction_test"``,
        ``"train_accuracy"`` and ``"test_accuracy"`` (from 0 to 1), ``"learning_rate"`` and
        ``"num_iterations"``.
    """
    y_train = as_labels(Y_train, "Y_train", both_classes=True)
    y_test = as_labels(Y_test, "Y_test")
    train = as_samples(X_train, "X_train", SAMPLES_IN_COLUMNS, n_samples=len(y_train))
    dim = train.shape[1]
    test = as_samples(X_test, "X_test", SAMPLES_IN_COLUMNS, n_samples=len(y_test), n_features=dim)
    rate = as_positive(learning_rate, "learning_rate")
    n_steps = as_count(num_iterations, "num_iterations")

    start = _pack(*initialize_w_b(dim))
    on_step = _print_cost if print_cost else None
    theta, _, losses = descend(start, train, y_train, rate, n_steps, on_step)

    predicted_train, predicted_test = _classify(theta, train), _classify(theta, test)
    return {
        **_unpack(theta, (dim, 1), "w", "b"),
        "costs": losses[::STEPS_PER_COST],
        "Y_prediction_train": predicted_train,
        "Y_prediction_test": predicted_test,
        "train_accuracy": float(np.mean(predicted_train == y_train)),
        "test_accuracy": float(np.mean(predicted_test == y_test)),
        "learning_rate": rate,
        "num_iterations": n_steps,
    }


def check_gradient(
    w: ArrayLike,
    b: ArrayLike,
    X: ArrayLike,
    Y: ArrayLike,
    grads: Mapping[str, ArrayLike] | None = None,
    epsilon: float = 1e-5,
) -> float:
    """Compare a gradient with the slopes found by nudging each parameter up and down.

    Parameters
    ----------
    w, b, X, Y
        As for `propagate`.
    grads : dict, optional
        Your own ``"dw"`` and ``"db"``. By default, those of `propagate`.
    epsilon : float, default 1e-5
        The most that a nudge moves any sample's z.

    Returns
    -------
    float
        The relative difference, from 0 to 1. A right gradient gives less than 1e-6.
    """
    theta, rows, y = _problem(w, b, X, Y)
    epsilon = as_positive(epsilon, "epsilon")
    grads = propagate(w, b, X, Y)[0] if grads is None else grads
    if not (isinstance(grads, Mapping) and {"dw", "db"} <= grads.keys()):
        raise OddsmithError("grads must be a dict with the keys 'dw' and 'db'.")
    claimed = _pack(grads["dw"], grads["db"], ("dw", "db"))
    if len(claimed) != len(theta):
        raise OddsmithError(f"dw has shape {np.shape(grads['dw'])}, but w has {np.shape(w)}.")

    z = rows @ theta[:-1] + theta[-1]
    measured = np.empty_like(theta)
    for j, feature in enumerate([*rows.T, np.ones_like(y)]):
        # Slopes are taken per largest value of the feature, so that its units do not matter.
        unit = np.abs(feature).max() or 1.0
        nudge = epsilon / unit * feature  # what adding epsilon / unit to theta[j] does to z
        up = cross_entropy(y, z + nudge, from_logits=True)
        down = cross_entropy(y, z - nudge, from_logits=True)
        measured[j] = (up - down) / (2 * epsilon)
        claimed[j] /= unit
    # At the minimum both are zero but for rounding, and their ratio would be noise.
    size = max(float(np.linalg.norm(claimed) + np.linalg.norm(measured)), 1e-3)
    return float(np.linalg.norm(claimed - measured)) / size


def _pack(w: ArrayLike, b: ArrayLike, names: tuple[str, str] = ("w", "b")) -> Array:
    weights = as_vector(as_numbers(w, names[0]), names[0], "number for each feature")
    bias = as_numbers(b, names[1])
    if bias.size != 1:
        raise OddsmithError(f"{names[1]} has shape {bias.shape}. It should be one number.")
    return np.concatenate([weights, bias.reshape(1)])


def _unpack(theta: Array, shape: tuple[int, ...], weights: str, bias: str) -> dict[str, Any]:
    return {weights: theta[:-1].reshape(shape), bias: theta[-1]}


def _problem(w: ArrayLike, b: ArrayLike, X: ArrayLike, Y: ArrayLike) -> tuple[Array, Array, Array]:
    theta, y = _pack(w, b), as_labels(Y, "Y")
    rows = as_samples(X, "X", SAMPLES_IN_COLUMNS, n_samples=len(y), n_features=len(theta) - 1)
    return theta, rows, y


def _classify(theta: Array, rows: Array) -> NDArray[np.int64]:
    z = rows @ theta[:-1] + theta[-1]
    return np.array([z >= 0], dtype=np.int64)


def _print_cost(step: int, cost: float) -> None:
    if step % STEPS_PER_COST == 0:
        print(f"Cost after iteration {step}: {cost:f}")
