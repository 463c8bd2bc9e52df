import dask.dataframe as dd
import pytest
from large_tables import SMALL_LIMIT

import oddsmith
from oddsmith.shards import spill


@pytest.fixture(autouse=True)
def small_tables_stay_on_disk(monkeypatch):
    """Or they would be gathered in memory for the solver."""
    monkeypatch.setattr(spill, "_LEAST_SPARE", 0)


@pytest.fixture(params=["streamed", "cluster"])
def fit_at_scale(request, tmp_path):
    """`oddsmith.fit` on a Polars table, by way of files or of Dask's workers."""

    def streamed(formula, table, **options):
        for number, start in enumerate(range(0, table.height, 1500)):
            table[start : start + 1500].write_parquet(tmp_path / f"part-{number}.parquet")
        return oddsmith.fit(formula, tmp_path / "*.parquet", memory_limit=SMALL_LIMIT, **options)

    def on_cluster(formula, table, **options):
        return oddsmith.fit(formula, dd.from_pandas(table.to_pandas(), npartitions=5), **options)

    if request.param == "streamed":
        return streamed
    request.getfixturevalue("client")
    return on_cluster
