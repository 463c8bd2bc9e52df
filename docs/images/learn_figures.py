"""Draw the figures of docs/learn.md: python docs/images/learn_figures.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

from oddsmith import LogisticRegression
from oddsmith.learn import LogisticRegressionGD, cross_entropy, plot_decision_regions, sigmoid


def draw_sigmoid(left, right):
    z = np.linspace(-6, 6, 200)
    left.plot(z, sigmoid(z), color="black")
    left.set(title="The sigmoid", xlabel="z (log odds)", ylabel="a (probability of class 1)")
    for y in (0, 1):
        losses = [cross_entropy(y, value, from_logits=True) for value in z]
        right.plot(z, losses, label=f"y = {y}")
    right.set(title="The loss of one sample", xlabel="z (log odds)", ylabel="cross-entropy")
    right.legend(loc="upper center")
    for ax in (left, right):
        ax.grid(alpha=0.3)


def draw_arrival(left, right):
    iris = load_iris()
    X, y = scale(iris.data[50:, 2:]), iris.target[50:] == 2
    engine = LogisticRegression(C=np.inf).fit(X, y)
    plot_decision_regions(X, y, engine, class_names={0: "versicolor", 1: "virginica"}, ax=left)
    left.set(
        title="No line separates these species",
        xlabel="petal length (standardised)",
        ylabel="petal width (standardised)",
    )

    steps = np.unique(np.geomspace(1, 10_000, 40).round())
    path = np.array([LogisticRegressionGD(2, n_iter).fit(X, y).w_ for n_iter in steps])
    for j, (name, colour) in enumerate([("petal length", "C2"), ("petal width", "C4")]):
        right.semilogx(steps, path[:, j], color=colour, label=name)
        right.axhline(engine.coef_[0, j], color=colour, linestyle="--", linewidth=1)
    right.set(title="Weights reach the engine's (dashed)", xlabel="steps taken", ylabel="weight")
    right.legend(loc="lower right")


if __name__ == "__main__":
    for name, draw, height in [("sigmoid", draw_sigmoid, 3), ("arrival", draw_arrival, 3.8)]:
        figure = Figure(figsize=(9, height), layout="constrained")
        draw(*figure.subplots(1, 2))
        figure.savefig(Path(__file__).with_name(f"learn-{name}.png"), dpi=100)
