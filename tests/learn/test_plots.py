import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from oddsmith import OddsmithError
from oddsmith.learn import LogisticRegressionGD, model, plot_decision_regions, plot_losses
from oddsmith.learn.iris import load_split

X, y, _, _ = load_split()
fitted = LogisticRegressionGD(0.3, 200).fit(X, y)


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_each_class_lies_in_its_region(ax, X, y):
    for i, label in enumerate(np.unique(y)):
        region, markers = ax.collections[2 * i : 2 * i + 2]
        assert_array_equal(markers.get_offsets(), X[y == label])
        assert_array_equal(region.get_paths()[0].contains_points(X), y == label)


def test_regions_of_the_class_style(ax):
    assert plot_decision_regions(X, y, fitted, test_idx=range(60, 70), ax=ax) is ax
    assert_each_class_lies_in_its_region(ax, X, y)
    assert_array_equal(ax.collections[-1].get_offsets(), X[60:])
    assert legend(ax) == ["class 0", "class 1", "test"]


def test_regions_of_the_function_style_with_boolean_labels(ax):
    plot_decision_regions(X.T, [y == 1], model(X.T, y, X.T, y, 100), ax=ax)
    assert_each_class_lies_in_its_region(ax, X, y)
    assert legend(ax) == ["class 0", "class 1"]


@pytest.mark.parametrize("make_table", [pd.DataFrame, pl.DataFrame])
def test_regions_of_another_classifier_on_a_table_in_raw_units(ax, make_table):
    points = np.array([[1e6, 1], [2e6, 3], [3e6, 2]])
    table = make_table({r"$\cost$": points[:, 0], "rooms": points[:, 1]})
    labels = np.array(["_other", "flat", r"$\house$"])
    neighbours = KNeighborsClassifier(1).fit(table, labels)
    plot_decision_regions(table, labels, neighbours, ax=ax)
    assert_each_class_lies_in_its_region(ax, points, labels)
    assert legend(ax) == sorted(labels)
    assert ax.get_xlabel() == r"$\cost$"
    ax.figure.savefig(io.BytesIO())  # fails if a name is read as TeX


def test_losses_are_drawn_against_steps(ax):
    result = model(X.T, y, X.T, y, 300)
    for arguments in [(fitted,), (fitted.losses_,), (result,), (result["costs"], 100)]:
        plot_losses(*arguments, ax=ax)
    each_step = [[step, loss] for step, loss in enumerate(fitted.losses_)]
    each_100 = [[100 * i, cost] for i, cost in enumerate(result["costs"])]
    assert [line.get_xydata().tolist() for line in ax.lines] == [each_step] * 2 + [each_100] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot_decision_regions(np.c_[X, X], y, fitted), "two features, but X has 4"),
        (lambda: plot_decision_regions(X.T, y, fitted), r"pass X\.T"),
        (lambda: plot_decision_regions(X, y, LogisticRegressionGD()), "Call fit"),
        (lambda: plot_decision_regions(X, y, fitted.w_), "predict method"),
        (lambda: plot_decision_regions(X, y, fitted, range(105, 150)), "from 0 to 69"),
        (lambda: plot_losses(LogisticRegressionGD()), "no losses_"),
        (lambda: plot_losses([]), r"shape \(0,\)"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(OddsmithError, match=message):
        call()
