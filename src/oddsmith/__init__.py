"""Logistic regression that is right by default and fast."""

from importlib import import_module
from typing import Any

from oddsmith.errors import OddsmithError, SeparationError

# Loaded on first use, so that the command starts without Numba or scikit-learn.
_HOMES: dict[str, str] = {
    "AliasWarning": "oddsmith.estimators",
    "SeparationWarning": "oddsmith.estimators",
    "FirthLogisticRegression": "oddsmith.estimators",
    "LogisticRegression": "oddsmith.estimators",
    "LogisticRegressionCV": "oddsmith.estimators",
    "OrdinalLogisticRegression": "oddsmith.estimators",
    "logistic_path": "oddsmith.estimators",
    "Fit": "oddsmith.fitting.results",
    "Model": "oddsmith.fitting.results",
    "fit": "oddsmith.fitting.api",
    "load": "oddsmith.fitting.results",
}

__all__ = [
    "AliasWarning",
    "FirthLogisticRegression",
    "Fit",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Model",
    "OddsmithError",
    "OrdinalLogisticRegression",
    "SeparationError",
    "SeparationWarning",
    "fit",
    "load",
    "logistic_path",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddsmith' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
