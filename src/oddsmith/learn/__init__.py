"""Logistic regression by gradient descent, in plain NumPy that is written to be read.

Start with `formulas.py`, then `descent.py`. `classifier.py` (a class, one sample a row) and
`functions.py` (functions, one sample a column) are two ways to call the same descent.
"""

from oddsmith.learn.classifier import LogisticRegressionGD
from oddsmith.learn.descent import LearningRateWarning
from oddsmith.learn.formulas import cross_entropy, logit, odds, sigmoid
from oddsmith.learn.functions import (
    check_gradient,
    initialize_w_b,
    model,
    optimize,
    predict,
    propagate,
)
from oddsmith.learn.plots import plot_decision_regions, plot_losses

__all__ = [
    "LearningRateWarning",
    "LogisticRegressionGD",
    "check_gradient",
    "cross_entropy",
    "initialize_w_b",
    "logit",
    "model",
    "odds",
    "optimize",
    "plot_decision_regions",
    "plot_losses",
    "predict",
    "propagate",
    "sigmoid",
]
