"""The worked example: telling two species of iris apart by their petals."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddsmith.learn.classifier import LogisticRegressionGD
from oddsmith.learn.inputs import Array
from oddsmith.learn.plots import plot_decision_regions, plot_losses

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEATURES = ("petal length", "petal width")
SPECIES = {0: "setosa", 1: "versicolor"}


class Split(NamedTuple):
    X_train: Array
    y_train: NDArray[np.int64]
    X_test: Array
    y_test: NDArray[np.int64]


def load_split() -> Split:
    """Return the setosa (0) and versicolor (1) flowers: 70 for training and 30 for testing.

    All three species are split, and standardised on the 105 training rows, before the third
    is left out.
    """
    from sklearn.datasets import load_iris
    from sklearn.model_selection import train_test_split

    X, y = load_iris(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(
        X[:, 2:], y, test_size=0.3, random_state=1, stratify=y
    )
    mean, deviation = X_train.mean(axis=0), X_train.std(axis=0)
    X_train, X_test = (X_train - mean) / deviation, (X_test - mean) / deviation
    train, test = y_train < 2, y_test < 2
    return Split(X_train[train], y_train[train], X_test[test], y_test[test])


def draw(classifier: LogisticRegressionGD, split: Split) -> Figure:
    """Return the decision regions beside the loss curve."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.8), layout="constrained")
    regions, curve = figure.subplots(1, 2)
    X, y = np.vstack([split.X_train, split.X_test]), np.append(split.y_train, split.y_test)
    test_idx = range(len(split.y_train), len(y))
    plot_decision_regions(X, y, classifier, test_idx, class_names=SPECIES, ax=regions)
    xlabel, ylabel = (f"{feature} (standardised)" for feature in FEATURES)
    regions.set(title="Decision regions", xlabel=xlabel, ylabel=ylabel)
    plot_losses(classifier, ax=curve)
    curve.set(title=f"Loss at a learning rate of {classifier.eta:g}", ylim=(0, None))
    return figure
