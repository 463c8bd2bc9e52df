"""A pytest plugin that runs scikit-learn's own tests of logistic regression on our classes.

    PYTHONPATH=tests pytest -p sklearn_swap -c /dev/null -p no:cacheprovider \
        --pyargs sklearn.linear_model.tests.test_logistic

The array-API cases are left out. Those listed here must fail, and every other one must pass.
"""

import re

import pytest
import sklearn.linear_model

import oddsmith

sklearn.linear_model.LogisticRegression = oddsmith.LogisticRegression
sklearn.linear_model.LogisticRegressionCV = oddsmith.LogisticRegressionCV
# Their tests expect their default layout of attributes. Ours is that of their version 1.9.
oddsmith.LogisticRegressionCV.__init__.__kwdefaults__["use_legacy_attributes"] = False

# By reason: tests' names, or patterns for some of their cases.
EXPECTED_FAILURES = {
    "specific to one of scikit-learn's solvers": [
        "test_check_solver_option",  # wants combinations refused
        "test_liblinear_multiclass_raises",
        "test_liblinear_with_large_values",
        r"test_large_sparse_matrix\[.*-(liblinear|newton-cd|sag|saga)\]",  # wants it refused
        "test_liblinear_dual_random_state",  # wants the seed to change the answer
        r"test_dtype_match\[.*-liblinear\]",  # wants float32 widened
        "test_newton_cholesky_fallback_to_lbfgs",
        "test_newton_cd_scipy_below_1_16_raises",
        "test_tags",  # wants liblinear limited to two classes
        "test_logistic_cv_mock_scorer",  # wants the penalties tried in the order given
    ],
    "the legacy layout, which here has no axis for the default l1_ratios": [
        r"test_logistic_cv\[.*True.*\]",
        r"test_multinomial_cv_iris.*",
        r"test_n_iter\[True-.*\]",
    ],
    "a deprecation message": [
        r"test_(C|Cs|dual|intercept_scaling|liblinear|use_legacy_attributes)_deprecated.*",
        "test_lr_scoring_warns",
    ],
    "a private function": [
        "test_logistic_cv_multinomial_score",  # _log_reg_scoring_path
        "test_logreg_predict_proba_multinomial",  # _predict_proba_lr
        "test_get_default_scorer",  # _get_scorer
    ],
    "a callback": [
        r"test_logistic_regression_(callback|fit_stopped_by_callback).*",
        "test_logistic_regression_passing_params_without_enabling_metadata_routing",
    ],
    "an iteration count": [
        "test_max_iter",  # wants each solver's own words after one to four iterations
        "test_warm_start_newton_solver",  # wants two iterations to equal one and then one more
        r"test_zero_max_iter\[(?!lbfgs).*\]",  # wants a zero intercept before the first
    ],
}


def _reason(item):
    for reason, patterns in EXPECTED_FAILURES.items():
        for pattern in patterns:
            if pattern == item.originalname or re.fullmatch(pattern, item.name):
                return reason
    return None


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if "array_api" in item.name])
    items[:] = [item for item in items if "array_api" not in item.name]
    for item in items:
        if reason := _reason(item):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
