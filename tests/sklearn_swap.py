"""A pytest plugin that runs scikit-learn's own tests of logistic regression on our classes.

    PYTHONPATH=tests pytest -p sklearn_swap --pyargs sklearn.linear_model.tests.test_logistic
"""

import sklearn.linear_model

import oddsmith

sklearn.linear_model.LogisticRegression = oddsmith.LogisticRegression
sklearn.linear_model.LogisticRegressionCV = oddsmith.LogisticRegressionCV
