"""The engines that run the exports: three databases and onnxruntime."""

import os
import sqlite3
import uuid
from datetime import date

import duckdb
import numpy as np
import onnx
import polars as pl
import psycopg
import pytest

SERVER = "ODDSMITH_TEST_POSTGRES"


def quote(name):
    return '"' + name.replace('"', '""') + '"'


class Engine:
    tolerance = 1e-9

    def check(self, model, rows):
        """The export gives what `predict` gives, row for row. Returns the probabilities."""
        expected = model.predict(rows)
        wanted = expected.select(pl.selectors.starts_with("probability")).to_numpy()
        shares, labels = self.score(model, rows)
        assert shares.shape == wanted.shape
        differs = ~np.isclose(shares, wanted, rtol=0, atol=self.tolerance, equal_nan=True)
        first = differs.any(axis=1).argmax()
        assert not differs.any(), (model.formula, rows.row(first), shares[first], wanted[first])
        # In a near tie, rounding may decide.
        rivals = np.sort(wanted, axis=1)[:, -2] if wanted.shape[1] > 1 else model.threshold
        clear = ~(np.abs(wanted.max(axis=1) - rivals) < 1e-9)
        assert [x for x, ok in zip(labels, clear, strict=True) if ok] == (
            expected["prediction"].filter(clear).to_list()
        )
        return shares


class Database(Engine):
    def run(self, sql):
        cursor = self.connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()

    def score(self, model, rows, **options):
        self.load(rows)
        return self.results(model.to_sql(self.dialect, **options))

    def results(self, sql):
        names, found = self.run(sql)
        assert names[-1] == "prediction"
        assert not any(x != x for row in found for x in row)  # NULL, never NaN
        shares = np.array([row[:-1] for row in found], dtype=float).reshape(-1, len(names) - 1)
        return shares, [row[-1] for row in found]

    def create(self, rows, table):
        columns = (f"{quote(n)} {self.types[t.base_type()]}" for n, t in rows.schema.items())
        self.connection.execute(f"DROP TABLE IF EXISTS {quote(table)}")
        self.connection.execute(f"CREATE TABLE {quote(table)} ({', '.join(columns)})")

    types = {  # noqa: RUF012
        pl.Float64: "DOUBLE PRECISION",
        pl.Float32: "REAL",
        pl.Int64: "BIGINT",
        pl.Int32: "INTEGER",
        pl.Int16: "SMALLINT",
        pl.Boolean: "BOOLEAN",
        pl.String: "TEXT",
        pl.Date: "DATE",
        pl.Datetime: "TIMESTAMP",
    }


class SQLite(Database):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def load(self, rows, table="data"):
        self.create(rows, table)
        cells = [[str(x) if isinstance(x, date) else x for x in row] for row in rows.rows()]
        marks = ", ".join("?" * rows.width)
        self.connection.executemany(f"INSERT INTO {quote(table)} VALUES ({marks})", cells)


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self):
        self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})

    def load(self, rows, table="data"):
        self.connection.register("given", rows.to_arrow())
        self.connection.execute(f"CREATE OR REPLACE TABLE {quote(table)} AS FROM given")


class PostgreSQL(Database):
    dialect = "postgres"

    def __init__(self):
        if not os.environ.get(SERVER):
            reason = f"PostgreSQL was not tested: {SERVER} names no server. .ci/run starts one."
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        # One transaction that is never committed, so that the server is left as it was.
        self.connection = psycopg.connect(os.environ[SERVER], prepare_threshold=None)
        schema = f"oddsmith_{uuid.uuid4().hex}"
        self.connection.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}")
        self.connection.execute("SET statement_timeout = '60s'")

    def load(self, rows, table="data"):
        self.create(rows, table)
        with self.connection.cursor().copy(f"COPY {quote(table)} FROM STDIN") as copy:
            for row in rows.rows():
                copy.write_row(row)


class Runtime(Engine):
    dialect = "onnx"

    def __init__(self, folder, library):
        self.library = library
        self.path = folder / "model.onnx"

    def session(self, model, **options):
        model.to_onnx(self.path, **options)
        onnx.checker.check_model(self.path, full_check=True)
        return self.library.InferenceSession(self.path)

    def score(self, model, rows):
        session = self.session(model)
        rows = rows.with_columns(probability_input=rows.get_column("probability", default=None))
        feed = {each.name: self.vector(rows[each.name], each.type) for each in session.get_inputs()}
        shares, labels = session.run(None, feed)
        labels = [None if x == "" or x != x else x for x in labels.tolist()]
        return shares[:, None] if shares.ndim == 1 else shares, labels

    @staticmethod
    def vector(column, kind):
        if kind == "tensor(string)":
            return column.cast(pl.String).fill_null("").to_numpy()
        if column.dtype.is_temporal():
            return column.cast(pl.Datetime("us")).to_physical().to_numpy() / 86_400e6
        return column.cast(pl.Float64).to_numpy()


def _connected(kind):
    engine = kind()
    yield engine
    engine.connection.close()


@pytest.fixture
def sqlite():
    yield from _connected(SQLite)


@pytest.fixture
def duck():
    yield from _connected(DuckDB)


@pytest.fixture
def postgres():
    yield from _connected(PostgreSQL)


@pytest.fixture
def runtime(tmp_path, onnxruntime):
    return Runtime(tmp_path, onnxruntime)


@pytest.fixture(params=["sqlite", "duck", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "duck", "postgres", "runtime"])
def engine(request):
    return request.getfixturevalue(request.param)
