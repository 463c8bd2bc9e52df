"""scikit-learn estimators. Nothing else in the engine imports scikit-learn."""

from oddsmith.estimators.cross_validated import LogisticRegressionCV
from oddsmith.estimators.findings import AliasWarning, SeparationWarning
from oddsmith.estimators.firth import FirthLogisticRegression
from oddsmith.estimators.logistic import LogisticRegression
from oddsmith.estimators.ordinal import OrdinalLogisticRegression
from oddsmith.estimators.path import Path, logistic_path

__all__ = [
    "AliasWarning",
    "FirthLogisticRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "OrdinalLogisticRegression",
    "Path",
    "SeparationWarning",
    "logistic_path",
]
