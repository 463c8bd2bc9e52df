"""Levels, outcomes, missing values, and what `.` stands for."""

import numpy as np
import polars as pl
import pytest
from tables.designs import dense, learn

from oddsmith import OddsmithError

N = 40
X = np.random.default_rng(0).normal(size=N)
Y = [0, 1] * (N // 2)


def cycle(*values):
    return [values[i % len(values)] for i in range(N)]


def names(formula, data, **roles):
    return learn(formula, data, **roles).encoding.column_names


def outcome(values, left="y", **roles):
    return learn(f"{left} ~ x", {"y": values, "x": X}, **roles).response.outcome


def test_levels_sort_without_regard_to_case_unless_declared():
    data = {"y": Y, "g": cycle("cherry", "Banana", "apple")}
    assert names("y ~ g", data) == ["g[Banana]", "g[cherry]"]
    assert names("y ~ g", data, reference={"g": "banana"}) == ["g[apple]", "g[cherry]"]
    data["g"] = pl.Series(data["g"], dtype=pl.Enum(["unused", "cherry", "apple", "Banana"]))
    assert names("y ~ g", data) == ["g[apple]", "g[Banana]"]


@pytest.mark.parametrize("reference", [{"k": 10}, {"k": "10.0"}, {"C(k)": np.int64(10)}])
def test_numeric_codes_sort_as_numbers_and_take_a_reference(reference):
    data = {"y": Y, "k": cycle(10, 2, 1.5)}
    data["k"] = pl.Series(data["k"], strict=False)
    assert names("y ~ C(k)", data, reference=reference) == ["k[1.5]", "k[2]"]


def test_long_codes_stay_apart():
    data = {"y": Y, "k": cycle(2**60, 2**60 + 1, 2**60 + 2)}
    assert names("y ~ C(k)", data) == [f"k[{2**60 + 1}]", f"k[{2**60 + 2}]"]


def test_a_wrong_reference_is_named():
    data = {"y": Y, "g": cycle("white", "black"), "x": X}
    with pytest.raises(OddsmithError, match=r"no level 'whte'. Did you mean 'white'"):
        learn("y ~ g", data, reference={"g": "whte"})
    with pytest.raises(OddsmithError, match=r"C\(x\)"):
        learn("y ~ g + x", data, reference={"x": 1})


def test_the_dot_names_what_it_leaves_out():
    data = {
        "y": Y,
        "x": X,
        "row": np.random.default_rng(1).permutation(N) + 1,
        "patient_id": np.arange(N) * 7 + 100,
        "sorted_dose": np.arange(N) * 7 + 100,
        "same": ["a"] * N,
        "sparse": cycle(1.5, None, 2.5),
        "name": [f"n{i}" for i in range(N)],
        "w": cycle(1, 2, 3),
    }
    training = learn("y ~ .", data, weights="w")
    assert training.encoding.column_names == ["x", "sorted_dose"]
    assert training.notes == [
        "Left out as a row counter: 'row' and 'patient_id'.",
        "Left out as constant: 'same'.",
        "Left out as over 30% missing: 'sparse'.",
        "Left out as text that is over 50% distinct: 'name'.",
    ]
    assert "row" in names("y ~ . + row", data)
    assert "sparse[missing]" in names("y ~ .", data, missing="impute")
    assert not any("name" in note for note in learn("y ~ . - name", data).notes)


def test_the_dot_does_not_repeat_a_column_that_is_recoded():
    data = {"y": Y, "x": X, "k": cycle(1, 2, 3), "g": cycle("a", "b"), "base": X**2}
    assert names("y ~ . + C(k) + C(g) + offset(base)", data) == ["x", "g[b]", "k[2]", "k[3]"]


def test_a_dot_with_nothing_left_says_why():
    with pytest.raises(OddsmithError, match=r"No column is left.*'text'"):
        learn("y ~ .", {"y": Y, "text": [f"t{i}" for i in range(N)]})


def test_dropped_rows_are_counted_by_column():
    data = {"y": [None, *Y[1:]], "a": [1.0, None, None, *X[3:]], "unused": [None] * N}
    training = learn("y ~ a", data)
    assert training.n_rows == N - 3
    assert training.notes == ["Dropped 3 of 40 rows for missing values: 'a' in 2 and 'y' in 1."]
    with pytest.raises(OddsmithError, match="'y' is missing in 1 row, first at row 1"):
        learn("y ~ a", data, missing="error")


def test_a_gap_in_a_row_of_no_weight_is_not_missed():
    data = {"y": Y, "x": [None, *X[1:]], "w": [0] + [1] * (N - 1)}
    training = learn("y ~ x", data, weights="w", missing="error")
    assert training.notes == ["Dropped 1 row where 'w' is 0."]


def test_dropping_half_the_rows_or_a_class_is_refused():
    with pytest.raises(OddsmithError, match=r"20 of 40 rows.*impute"):
        learn("y ~ a", {"y": Y, "a": cycle(1.0, 2.0, None, None)})
    with pytest.raises(OddsmithError, match=r"every row where 'y' is 'c'.*impute"):
        learn("y ~ a", {"y": cycle("a", "b", "c"), "a": cycle(1.0, 2.0, None)})


def test_unlabelled_rows_are_dropped_however_many():
    assert learn("y ~ x", {"y": cycle(0, 1, None, None, None), "x": X}).n_rows == 16


def test_imputing_gives_a_median_an_indicator_and_a_level():
    data = {"y": [0, 1, 0, 1], "a": [1.0, None, 3.0, 11.0], "g": ["p", "q", None, "p"]}
    encoding = learn("y ~ a + I(a**2) + g", data, missing="impute").encoding
    assert encoding.column_names == ["a", "I(a**2)", "g[q]", "g[missing]", "a[missing]"]
    assert dense(encoding, data)[1:3].tolist() == [[3, 9, 1, 0, 1], [3, 9, 0, 1, 0]]


@pytest.mark.parametrize(
    ("values", "event"),
    [(("yes", "no"), "yes"), ((True, False), True), ((2, 1), 2), ((-1, 1), 1), ((0.0, 1.0), 1)],
)
def test_the_event_is_the_last_level(values, event):
    response = learn("y ~ x", {"y": cycle(*values), "x": X}).response
    assert response.outcome.levels[1] == event
    assert type(response.outcome.levels[1]) is type(event)
    assert response.classes.tolist() == [value == event for value in cycle(*values)]


def test_the_event_can_be_chosen():
    assert outcome(cycle("no", "yes"), event="NO").levels == ("yes", "no")
    assert outcome(cycle("no", "yes"), reference={"y": "yes"}).levels == ("yes", "no")
    assert outcome(cycle(True, False), event=0).levels == (True, False)
    response = learn("y ~ x", {"y": cycle("a", "b", "c"), "x": X}, event="b").response
    assert response.outcome.levels == ("not b", "b")
    assert response.classes.tolist() == cycle(0, 1, 0)


def test_an_order_is_given_and_never_guessed():
    values = cycle("low", "medium", "high")
    assert outcome(values).family == "multinomial"
    ordered = outcome(values, order=["none", "low", "medium", "high"])
    assert (ordered.family, ordered.levels) == ("ordinal", ("low", "medium", "high"))
    with pytest.raises(OddsmithError, match=r"leaves out 'medium'. No row has 'med'"):
        outcome(values, order=["low", "med", "high"])


def test_respelt_classes_in_a_frame_are_refused_but_genotypes_are_not():
    with pytest.raises(OddsmithError, match="'No' and 'no'"):
        outcome(cycle("No", "no", "yes"))
    assert len(outcome(cycle("No", "no", "yes"), exact_levels=True).levels) == 3
    assert outcome(cycle("aa", "Aa", "AA")).levels == ("AA", "Aa", "aa")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (X, "looks continuous"),
        (np.arange(N) * 3, "looks continuous"),
        (cycle(0.0, 0.25, 1.0), "trials"),
        ([f"id{i}" for i in range(N)], "identifier"),
        ([1] * N, "at least two classes"),
    ],
)
def test_an_unfit_outcome_is_refused(values, message):
    with pytest.raises(OddsmithError, match=message):
        outcome(values)


def test_many_numbered_classes_are_taken_when_marked_up_to_a_limit():
    assert len(outcome(np.arange(N) % 26, left="C(y)").levels) == 26
    with pytest.raises(OddsmithError, match="the limit is 1,000"):
        learn("C(y) ~ 1", {"y": np.arange(1001)})


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({"x": [np.inf, *X[1:]]}, {}, "'x' has inf at row 1"),
        ({"w": [1, -2, *Y[2:]]}, {"weights": "w"}, "-2 at row 2"),
        ({"w": [0] * N}, {"weights": "w"}, "0 in every row"),
        ({"w": cycle("a", "b")}, {"weights": "w"}, "must be numbers"),
        ({"y": cycle(1, 5), "n": [4] * N}, {"trials": "n"}, "row 2 has 5 out of 4"),
        ({"y": cycle(0.5, 1), "n": [4] * N}, {"trials": "n"}, "0.5 out of 4"),
    ],
)
def test_an_impossible_value_is_located(columns, roles, message):
    with pytest.raises(OddsmithError, match=message):
        learn("y ~ x", {"y": Y, "x": X} | columns, **roles)
