"""Errors and warnings say what is wrong, and where."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimators.plain import ESTIMATORS, LAYOUTS, draw
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from oddsmith import (
    AliasWarning,
    FirthLogisticRegression,
    LogisticRegression,
    LogisticRegressionCV,
    OddsmithError,
    OrdinalLogisticRegression,
    SeparationWarning,
    logistic_path,
)

X, Y = draw("binary", 100)
THREE = draw("multinomial", 100)[1]
WORDS = np.array(["low", "medium", "high"])
FRAME = pd.DataFrame(X, columns=["age", "dose", "weight", "height"])
FITS = {kind.__name__: lambda *a, kind=kind, **k: kind().fit(*a, **k) for kind in ESTIMATORS}
FITS["logistic_path"] = logistic_path

each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


def refused(text):
    return pytest.raises(OddsmithError, match=re.escape(text))


def spoilt(values, value, place=70, dtype=float):
    values = np.array(values, dtype)
    values[place] = value
    return values


@each_fit
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("rows", [100, 200_000])
def test_a_value_that_is_not_finite_is_found_by_row_and_column(fit, layout, value, word, rows):
    X, y = np.vstack([FRAME] * (rows // 100)), np.tile(Y, rows // 100)
    X[[rows - 30, rows - 2], [2, 0]] = value
    with refused(f"X contains {word} at row {rows - 30}, column 2 "):
        fit(LAYOUTS[layout](X), y)


@pytest.mark.parametrize("arguments", [{"l1_ratio": 1, "C": 1e-6}, {"C": np.inf}, {"max_iter": 0}])
def test_it_is_found_in_a_row_without_weight_and_an_unused_column(arguments):
    wide = spoilt(draw("binary", 100, 1000)[0], np.nan, (70, 999))
    with refused("NaN at row 70, column 999 "):
        LogisticRegression(**arguments).fit(wide, Y, spoilt(np.ones(100), 0))


BAD_DATA = [
    ({"X": FRAME.assign(dose=spoilt(X[:, 1], np.nan))}, "NaN at row 70, column 'dose'"),
    ({"X": FRAME.assign(n=pd.array([1] * 99 + [None]))}, "NaN at row 99, column 'n'"),
    ({"X": pl.DataFrame({"n": [None, *range(99)]})}, "NaN at row 0, column 'n'"),
    ({"X": np.ma.masked_equal(spoilt(X, -99, (70, 3)), -99)}, "NaN at row 70, column 3"),
    ({"X": FRAME.assign(sex="f")}, "Column 'sex' holds text"),
    ({"X": pl.DataFrame({"age": X[:, 0], "sex": ["f"] * 100})}, "Column 'sex' holds text"),
    ({"X": FRAME.assign(seen=pd.Timestamp("2020"))}, "Column 'seen' holds dates or times"),
    ({"X": pl.DataFrame(X).lazy()}, "Pass X.collect()"),
    ({"X": X[:0], "y": Y[:0]}, "0 sample(s)"),
    ({"X": X[:, :0]}, "0 feature(s)"),
    ({"X": X[:, 0]}, "Expected 2D array"),
    ({"y": None}, "the target y is None"),
    ({"y": Y[:99]}, "X has 100 rows and y has 99"),
    ({"y": np.eye(2)[Y]}, "Give one label for each row"),
    ({"y": ["yes"] * 100}, "only one class: 'yes'"),
    ({"y": spoilt(Y, np.nan)}, "y contains NaN, a missing label, at row 70"),
    ({"y": spoilt(Y, np.nan, 0)}, "y contains NaN, a missing label, at row 0"),
    ({"y": spoilt(Y, np.inf)}, "y contains infinity at row 70"),
    ({"y": spoilt(WORDS[Y], None, dtype=object)}, "missing label, at row 70"),
    ({"y": spoilt(WORDS[Y], np.nan, dtype=object).tolist()}, "missing label, at row 70"),
    ({"y": pd.Series(spoilt(Y > 0, None, dtype=object), dtype="boolean")}, "label, at row 70"),
    ({"y": np.ma.masked_equal(spoilt(Y, 9, dtype=int), 9)}, "missing label, at row 70"),
    ({"y": spoilt(Y, "NaT", dtype="M8[D]")}, "missing label, at row 70"),
    ({"y": ["a", 1] * 50}, "y mixes labels of the types int and str"),
    ({"y": X[:, 0]}, "continuous. y has 100 different values"),
    ({"y": X[:, 0].astype(object)}, "continuous. y has 100 different values"),
    ({"X": np.ones((1001, 1)), "y": np.arange(1001)}, "1,001 classes, and the limit is 1,000"),
    ({"sample_weight": spoilt(np.ones(100), -2)}, "sample_weight: -2.0 at row 70"),
    ({"sample_weight": spoilt(np.ones(100), np.nan)}, "sample_weight contains NaN at row 70"),
    ({"sample_weight": np.ones(99)}, "sample_weight.shape == (99,), expected (100,)"),
    ({"sample_weight": np.zeros(100)}, "Every sample_weight is zero"),
    ({"sample_weight": ["heavy"] * 100}, "sample_weight must hold numbers only"),
    ({"sample_weight": Y}, "Only one class has rows with any weight"),
    ({"sample_weight": np.full(100, 1e308)}, "so large that their sum overflows"),
    ({"offset": spoilt(np.zeros(100), np.inf)}, "offset contains infinity at row 70"),
    ({"offset": np.zeros(99)}, "offset.shape == (99,), expected (100,)"),
]


@each_fit
@pytest.mark.parametrize(("given", "message"), BAD_DATA, ids=[text for _, text in BAD_DATA])
def test_bad_data(fit, given, message):
    with refused(message):
        fit(**{"X": X, "y": Y} | given)


BAD_ARGUMENTS = [
    (LogisticRegression(C=0), "'C' parameter of LogisticRegression must be a number above 0"),
    (LogisticRegression(C=np.nan), "Got nan instead"),
    (LogisticRegression(l1_ratio=1.5), "'l1_ratio' parameter"),
    (LogisticRegression(penalty="none"), "'l1', 'l2', 'elasticnet' or None. Got 'none'"),
    (LogisticRegression(penalty="elasticnet", l1_ratio=None), "l1_ratio must be specified"),
    (LogisticRegression(tol=-1), "'tol' parameter"),
    (LogisticRegression(max_iter=1e3), "'max_iter' parameter"),
    (LogisticRegression(solver="adam"), "may be left out"),
    (LogisticRegression(fit_intercept="no"), "True or False. Got 'no'"),
    (LogisticRegression(class_weight="auto"), "'class_weight' parameter"),
    (LogisticRegression(class_weight={"1": 2}), "its keys ['1'] are not classes of y"),
    (LogisticRegression(class_weight={1: -2}), "finite weights, 0 or more"),
    (LogisticRegression(class_weight={1: "2"}), "finite weights, 0 or more"),
    (LogisticRegression(penalty_factor=[1, 2]), "one for each of the 4 columns. Got [1, 2]"),
    (LogisticRegression(penalty_factor=[1, 1, -1, 1]), "penalty_factor is -1.0 for column 2"),
    (LogisticRegression(bounds=0), "bounds must be a tuple (lower, upper)"),
    (LogisticRegression(bounds=([0, 0], None)), "The lower bound must be a number, or one for"),
    (LogisticRegression(bounds=(0, [1, -1, 1, 1])), "bounds for column 1 are (0.0, -1.0)"),
    (LogisticRegressionCV(Cs=[1, 0]), "'Cs' parameter of LogisticRegressionCV"),
    (LogisticRegressionCV(l1_ratios=0.5), "a list of numbers from 0 to 1"),
    (LogisticRegressionCV(scoring="auc"), "get_scorer_names"),
    (LogisticRegressionCV(penalty=None), "nothing to cross-validate"),
    (LogisticRegressionCV(penalty="elasticnet"), "l1_ratios must be specified"),
    (LogisticRegressionCV(cv=1), "cv cannot split these rows"),
    (LogisticRegressionCV(cv=[([0, 400], [1])]), "index 400 is out of bounds"),
    (LogisticRegressionCV(cv=iter([])), "cv gave no folds"),
    (LogisticRegressionCV(cv=[(np.arange(100), [])]), "No fold could be scored"),
    (OrdinalLogisticRegression(order={0, 1}), "a list of the classes, from low to high"),
    (OrdinalLogisticRegression(order=[0, 1, 0]), "order names a class twice"),
    (OrdinalLogisticRegression(order=[0, 2]), "y has the class 1, which order=[0, 2] lacks"),
]


@pytest.mark.parametrize(("model", "message"), BAD_ARGUMENTS, ids=[t for _, t in BAD_ARGUMENTS])
def test_bad_arguments(model, message):
    with refused(message):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_what_a_model_cannot_take():
    with refused("bounds apply to two classes or to ordered ones"):
        LogisticRegression(bounds=(0, None)).fit(X, THREE)
    with refused("expected (100, 3): one value for each row of X and each class"):
        LogisticRegression().fit(X, THREE, offset=np.zeros(100))
    with refused("Passing ['group'] to fit is only supported if enable_metadata_routing"):
        LogisticRegressionCV().fit(X, Y, group=Y)
    with refused("'Cs' parameter of logistic_path"):
        logistic_path(X, Y, Cs=0)
    with refused("this model has 20,001. Use fewer columns"):
        FirthLogisticRegression().fit(np.ones((100, 20_000)), Y)


@pytest.mark.parametrize("y", [WORDS[THREE], WORDS[2 * Y], pd.Categorical(WORDS[THREE])])
def test_an_order_is_never_guessed_from_the_alphabet(y):
    with refused("List them from low to high in order=[...]"):
        OrdinalLogisticRegression().fit(X, y)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba"])
def test_bad_rows_to_predict(kind, method):
    predict = getattr(kind().fit(X, Y), method)
    with refused("X has 3 features, but"):
        predict(X[:, :3])
    with refused("infinity at row 70, column 1"):
        predict(spoilt(X, np.inf, (70, 1)))
    with refused("NaN at row 0, column 'dose'"):
        getattr(kind().fit(FRAME, Y), method)(FRAME.assign(dose=np.nan))
    with refused("fitted with an offset, so it needs one to predict"):
        getattr(kind().fit(X, Y, offset=X[:, 0]), method)(X)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_refused_fit_leaves_the_last_one_whole(kind):
    model = kind().fit(FRAME, Y)
    before = model.predict(FRAME)
    with refused("NaN"):
        model.fit(spoilt(np.c_[X, X], np.nan), THREE + 5, offset=0)
    assert_array_equal(model.predict(FRAME), before)


UNPENALISED = {
    "single": LogisticRegression(C=np.inf).fit,
    "cross-validated": LogisticRegressionCV(Cs=[np.inf]).fit,
    "averaged": LogisticRegressionCV(Cs=[np.inf], refit=False).fit,
    "ordinal": OrdinalLogisticRegression().fit,
    "firth": FirthLogisticRegression().fit,
    "path": lambda X, y: logistic_path(X, y, 5, penalty_factor=[0, 0, 1, 1, 0]),
}


@pytest.mark.parametrize("fit", UNPENALISED.values(), ids=UNPENALISED)
def test_an_alias_is_named_once_at_the_callers_line(fit):
    with pytest.warns(AliasWarning, match="column 'total'\\.") as caught:
        fit(FRAME.assign(total=FRAME["age"] - 2 * FRAME["dose"] + 7), Y)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(C=np.inf),
        LogisticRegression(penalty_factor=[1, 1, 1, 1, 0], l1_ratio=1),
        OrdinalLogisticRegression(order=WORDS),
    ],
    ids=str,
)
def test_separation_is_named_by_column_and_class(model):
    marker = (THREE == 2) & (np.cumsum(THREE == 2) <= 5)
    with pytest.warns(SeparationWarning, match=r"by column 'marker' \(class 'high'; 5 rows\)"):
        model.fit(FRAME.assign(marker=marker), WORDS[THREE])


def test_separation_by_two_columns_together_names_both_and_no_other():
    with pytest.warns(SeparationWarning, match="by columns 'age', 'weight' \\("):
        LogisticRegression(C=np.inf).fit(FRAME, FRAME["age"] > FRAME["weight"])


def test_a_bound_can_make_a_separated_fit_finite():
    model = LogisticRegression(C=np.inf, bounds=[(None, 4)]).fit(X[:, :1], X[:, 0] > 0)
    assert model.coef_ == 4


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_unfinished_fit_warns(kind):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        kind(max_iter=0).fit(X, Y)
    assert len(caught) <= 1 + (kind is LogisticRegressionCV)  # the folds, and the refit


def test_arguments_that_penalty_overrules_are_pointed_out():
    with pytest.warns(UserWarning, match="penalty=None will ignore the C"):
        LogisticRegression(penalty=None, C=3).fit(X, Y)
    with pytest.warns(UserWarning, match="penalty=l2 with l1_ratio=0.5"):
        LogisticRegression(penalty="l2", l1_ratio=0.5).fit(X, Y)
