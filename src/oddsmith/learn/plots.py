"""The two pictures of a fit. Matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oddsmith.errors import OddsmithError
from oddsmith.learn.functions import STEPS_PER_COST, predict
from oddsmith.learn.inputs import (
    SAMPLES_IN_COLUMNS,
    SAMPLES_IN_ROWS,
    Array,
    as_count,
    as_numbers,
    as_samples,
    as_vector,
    column_names,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID_POINTS = 500
MARKERS = "os^vD"


def plot_decision_regions(
    X: ArrayLike,
    y: ArrayLike,
    classifier: Any,
    test_idx: ArrayLike | None = None,
    *,
    class_names: Mapping[Any, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Shade the plane by predicted class, and draw the samples on it.

    Parameters
    ----------
    X : array-like
        Samples with two features, in the layout that `classifier` was trained on.
    y : array-like
        Their labels.
    classifier : object or dict
        Anything fitted that has a ``predict`` method, or a dict with ``"w"`` and ``"b"``
        from `optimize` or `model`.
    test_idx : array-like, optional
        Positions of samples to ring as test samples.
    class_names : dict, optional
        The legend's name for each label.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
    """
    labels = as_vector(np.asarray(y), "y", "label for each sample")
    layout = SAMPLES_IN_COLUMNS if isinstance(classifier, Mapping) else SAMPLES_IN_ROWS
    points = as_samples(X, "X", layout, n_samples=len(labels))
    if points.shape[1] != 2:
        raise OddsmithError(
            f"Decision regions are drawn for two features, but X has {points.shape[1]}. "
            "Fit a model to two of them."
        )
    ringed = _test_points(points, [] if test_idx is None else test_idx)
    names = column_names(X) if layout is SAMPLES_IN_ROWS else None
    across, up = np.meshgrid(_grid_line(points[:, 0]), _grid_line(points[:, 1]))
    predicted = _predict_grid(classifier, across.ravel(), up.ravel(), X).reshape(across.shape)

    ax = _axes(ax)
    legend = []
    for i, label in enumerate(np.unique(np.concatenate([labels, np.unique(predicted)]))):
        colour, marker = f"C{i}", MARKERS[i % len(MARKERS)]
        region = predicted == label
        ax.contourf(across, up, region, levels=[0.5, 1.5], colors=[colour], alpha=0.2, zorder=0)
        members, name = points[labels == label], (class_names or {}).get(label, _class_name(label))
        legend.append(ax.scatter(*members.T, color=colour, marker=marker, ec="white", label=name))
    if len(ringed):
        legend.append(ax.scatter(*ringed.T, sizes=[120], fc="none", ec="0.2", lw=0.7, label="test"))
    for axis, name in zip((ax.xaxis, ax.yaxis), names or ["feature 1", "feature 2"], strict=True):
        axis.set_label_text(name, parse_math=False)
    for text in ax.legend(handles=legend, loc="best").get_texts():
        text.set_parse_math(False)
    return ax


def plot_losses(losses: Any, every: int = 1, *, ax: Axes | None = None) -> Axes:
    """Draw the loss against the number of steps taken.

    Parameters
    ----------
    losses : array-like, LogisticRegressionGD or dict
        The losses, a fitted classifier, or the result of `model`.
    every : int, default 1
        Steps between one loss and the next: 100 for the `costs` of `optimize`.
        It is set for you with the result of `model`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, pyplot's current axes.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if isinstance(losses, Mapping) and "costs" in losses:
        losses, every = losses["costs"], STEPS_PER_COST
    elif hasattr(losses, "fit"):
        if not hasattr(losses, "losses_"):
            raise OddsmithError("This model has no losses_. Pass a fitted LogisticRegressionGD.")
        losses = losses.losses_
    values = as_vector(as_numbers(losses, "losses"), "losses", "number for each recorded step")
    steps = as_count(every, "every", minimum=1) * np.arange(len(values))

    ax = _axes(ax)
    ax.plot(steps, values, marker="o" if len(values) <= 30 else None)
    ax.set(xlabel="steps taken", ylabel="mean cross-entropy")
    ax.locator_params(axis="x", integer=True)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.gca()


def _grid_line(values: Array) -> Array:
    padding = 0.1 * np.ptp(values) or 1.0
    return np.linspace(values.min() - padding, values.max() + padding, GRID_POINTS)


def _predict_grid(classifier: Any, across: Array, up: Array, X: Any) -> NDArray[Any]:
    if isinstance(classifier, Mapping) and {"w", "b"} <= classifier.keys():
        return predict(classifier["w"], classifier["b"], [across, up])
    if not hasattr(classifier, "predict"):
        raise OddsmithError(
            "classifier must have a predict method, or be a dict with the keys 'w' and 'b'."
        )
    if names := column_names(X):
        # A classifier that was fitted to a table looks for its columns by name.
        make_table = getattr(type(X), "from_pydict", type(X))
        return np.asarray(classifier.predict(make_table({names[0]: across, names[1]: up})))
    return np.asarray(classifier.predict(np.column_stack([across, up])))


def _test_points(points: Array, test_idx: ArrayLike) -> Array:
    positions = np.asarray(test_idx).reshape(-1)
    try:
        return points[positions] if positions.size else points[:0]
    except IndexError:
        raise OddsmithError(
            f"test_idx must hold positions of samples in X, from 0 to {len(points) - 1}."
        ) from None


def _class_name(label: Any) -> str:
    return str(label) if isinstance(label, str) else f"class {float(label):g}"
