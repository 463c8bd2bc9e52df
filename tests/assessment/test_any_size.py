"""Rows on disk or on a cluster give the figures of the rows in memory, however they are split."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from dask import delayed
from polars.testing import assert_frame_equal

import oddsmith
from oddsmith import OddsmithError
from oddsmith.assessment import stretches

TABLES = ["metrics", "by_class", "calibration_curve", "roc_curve", "gains", "cost_table", "drift"]


def simulated(seed, n=1500):
    """`tied` has one value in most rows. Every cluster is spread over the whole table."""
    rng = np.random.default_rng(seed)
    x, trials = rng.normal(size=n), rng.integers(1, 5, n)
    grade = (np.outer(x, np.arange(4)) + rng.gumbel(size=(n, 4))).argmax(axis=1)
    columns = {
        "x": x,
        "tied": x.round() * (rng.random(n) < 0.4),
        "grade": grade,
        "y": (grade > 1).astype(int),
        "trials": trials,
        "successes": rng.binomial(trials, 1 / (1 + np.exp(-x))),
        "copies": rng.integers(0, 4, n),
        "w": rng.lognormal(size=n),
        "even": np.full(n, 0.1),
        "site": [f"s{i}" for i in rng.integers(40, size=n)],
        "pair": np.arange(n) % (n // 2) * 16,
    }
    return pl.DataFrame(columns)


TRAINING = simulated(0)
ROWS = simulated(1).with_columns(x=pl.when(pl.col("w") < 8).then("x")).sort("grade")
ORDER = {"order": [0, 1, 2, 3]}
CASES = [
    ("y ~ x", {"costs": (1, 4)}, {}),
    ("y ~ tied", {}, {"weights": "copies", "cluster": "site"}),
    ("y ~ x", {}, {"sampling_weights": "even"}),
    ("y ~ 1", {}, {"cluster": "pair"}),
    ("successes ~ x", {"trials": "trials"}, {"sampling_weights": "w"}),
    ("grade ~ x + tied", {}, {"weights": "copies"}),
    ("grade ~ tied", {}, {"sampling_weights": "w", "cluster": "site"}),
    ("grade ~ x", ORDER, {"cluster": "pair"}),
    ("grade ~ tied", ORDER, {"weights": "w"}),
]


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(stretches, "_LEAST_SCORES", 400)


def assert_same(found, expected, tolerance=1e-9):
    for name in [*TABLES, "confusion_matrix"]:
        if (table := getattr(expected, name)) is None:
            assert getattr(found, name) is None
        else:
            assert_frame_equal(getattr(found, name), table, rel_tol=tolerance, abs_tol=tolerance)
    assert found.notes == expected.notes
    assert found.summaries()[0].facts == expected.summaries()[0].facts
    assert found.on_training_rows == expected.on_training_rows


def partitioned(rows):
    """An empty partition, one of one class, one of one row, and two others."""
    parts = [rows[a:b].to_pandas() for a, b in [(0, 0), (0, 90), (90, 91), (91, 800), (800, None)]]
    return dd.from_delayed(list(map(delayed, parts)), meta=parts[1][:0])


@pytest.mark.parametrize(("formula", "options", "sampling"), CASES)
def test_streamed(formula, options, sampling, small_shards):
    fit = oddsmith.fit(formula, TRAINING, **options)
    streamed = fit.evaluate(ROWS.lazy(), drift=True, memory_limit="1kB", **sampling)
    assert_same(streamed, fit.evaluate(ROWS.reverse(), drift=True, **sampling))


@pytest.mark.parametrize(("formula", "options", "sampling"), [CASES[i] for i in (1, 4, 5, 7)])
def test_on_a_cluster(formula, options, sampling, client):
    fit = oddsmith.fit(formula, TRAINING, **options)
    remote = fit.evaluate(partitioned(ROWS), drift=True, **sampling)
    assert_same(remote, fit.evaluate(ROWS, drift=True, **sampling))


@pytest.mark.parametrize(("formula", "options", "sampling"), [CASES[i] for i in (1, 4, 6, 7)])
def test_the_training_rows_of_a_streamed_fit(formula, options, sampling, small_shards):
    rows = TRAINING.sort("grade")
    fit = oddsmith.fit(formula, rows, **options, **sampling)
    streamed = oddsmith.fit(formula, rows.lazy(), memory_limit="40kB", **options, **sampling)
    assert not streamed._sample.setup.pieces.is_held
    assert_same(streamed.evaluate(), fit.evaluate(), 1e-6)
    assert_same(fit.evaluate(memory_limit="1kB"), fit.evaluate())


def test_the_training_rows_of_a_fit_on_a_cluster(client):
    rows = TRAINING.sort("grade")
    remote = oddsmith.fit("y ~ x", partitioned(rows), cluster="site")
    assert remote._sample.setup.pieces.is_remote
    assert_same(remote.evaluate(), oddsmith.fit("y ~ x", rows, cluster="site").evaluate(), 1e-6)


def test_files_that_a_scheduler_s_workers_read(cluster_client, tmp_path):
    for i, part in enumerate(TRAINING.sort("y").iter_slices(600)):
        part.write_parquet(tmp_path / f"{i}.parquet")
    fit = oddsmith.fit("y ~ x", TRAINING)
    remote = fit.evaluate(tmp_path / "*.parquet", scheduler=cluster_client.scheduler.address)
    assert remote.on_training_rows
    assert_same(remote, fit.evaluate())


@pytest.mark.parametrize(
    ("formula", "rows"),
    [
        ("y ~ x", pl.col("y") == 0),
        ("y ~ x", (pl.col("x") > 0) == (pl.col("y") == 1)),
        ("grade ~ x", pl.col("grade") != 1),
    ],
)
def test_what_is_undefined_is_so_at_any_size(formula, rows, small_shards):
    fit, rows = oddsmith.fit(formula, TRAINING), ROWS.filter(rows)
    assert_same(fit.evaluate(rows, memory_limit="1kB"), fit.evaluate(rows))


def test_the_slope_of_a_model_that_predicts_next_to_nothing(monkeypatch):
    monkeypatch.setattr(stretches, "_LEAST_SCORES", 20_000)
    rng, n = np.random.default_rng(0), 150_000
    first, second = ({"x": rng.normal(size=n), "y": rng.integers(3, size=n)} for _ in range(2))
    fit = oddsmith.fit("y ~ x", first, order=[0, 1, 2])
    assert_same(fit.evaluate(second, memory_limit="10kB"), fit.evaluate(second), 1e-7)


def test_a_common_score_is_shared_among_stretches(small_shards, monkeypatch):
    sizes, ranking = [], stretches.Ranking
    monkeypatch.setattr(
        stretches, "Ranking", lambda x, own: sizes.append(len(x[own])) or ranking(x, own)
    )
    oddsmith.fit("y ~ 1", TRAINING).evaluate(ROWS, memory_limit="1kB")
    assert 0 < max(sizes) <= 400


def test_a_mistake_is_placed(small_shards, client):
    fit = oddsmith.fit("y ~ x", TRAINING)
    rows = ROWS.with_columns(ROWS["w"].scatter(999, -2))
    with pytest.raises(OddsmithError, match="-2 in data row 1,000, but"):
        fit.evaluate(rows, weights="w", memory_limit="1kB")
    with pytest.raises(OddsmithError, match="-2 in data row 200 of partition 4, but"):
        fit.evaluate(partitioned(rows), weights="w")


def test_what_is_too_large_to_sort_is_refused(small_shards, monkeypatch, client):
    monkeypatch.setattr(stretches, "_MOST_STRETCHES", 8)
    monkeypatch.setattr(stretches, "_MOST_TASKS", 16)
    fit = oddsmith.fit("grade ~ x", TRAINING)
    with pytest.raises(OddsmithError, match=r"each of 4 classes, and can take 800 rows.*memory"):
        fit.evaluate(ROWS, memory_limit="1kB")
    with pytest.raises(OddsmithError, match="Use 4 partitions at most"):
        fit.evaluate(partitioned(ROWS))
