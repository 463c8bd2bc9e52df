"""Files read into typed columns, beside pandas: python -m benchmarks.reading [CASE...]

pandas is told what oddsmith works out: the separator, the decimal mark and the dates' format. It
also counts each column's labels, as oddsmith does to find their spellings.
"""

import gzip
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.timing import best, header, row, shown
from oddsmith.tables.files import open_table


def numbers(n, rng, width=10):
    return pl.DataFrame(rng.normal(size=(n, width)).round(4))


def counts(n, rng, width=10):
    return pl.DataFrame(rng.integers(3, size=(n, width)))


def labels(n, rng, levels, form="level {}"):
    return counts(n, rng, 3).with_columns(
        pl.format(form, pl.Series(rng.integers(levels, size=n))).alias(name) for name in "abc"
    )


def answers(n, rng, width):
    return pl.DataFrame(rng.choice(["agree", "disagree", "neither"], (n, width)))


def times(n, rng, form):
    seconds = pl.Series(rng.integers(1_500_000_000, 1_700_000_000, n))
    return numbers(n, rng, 2).with_columns(t=pl.from_epoch(seconds).dt.to_string(form))


def ids(n, rng):
    return numbers(n, rng, 2).with_columns(id=pl.Series([rng.bytes(8).hex() for _ in range(n)]))


def blanks(n, rng):
    return numbers(n, rng).select(pl.when(pl.all() < 1.3).then(pl.all()))


def mixed(n, rng):
    return labels(n, rng, 12).hstack(numbers(n, rng, 4).rename(lambda name: f"x{name}"))


def csv(make, writing=None, **reading):
    write = partial(pl.DataFrame.write_csv, **(writing or {}))
    return make, write, partial(pd.read_csv, **reading)


def dated(form):
    return csv(partial(times, form=form), parse_dates=["t"], date_format=form)


def write_gzip(frame, path):
    path.write_bytes(gzip.compress(frame.write_csv().encode(), 6))


# Each has its fewer rows, a maker of the table, its writer, and pandas' reader.
CASES = {
    "numbers": (50_000, *csv(numbers)),
    "blanks": (50_000, *csv(blanks)),
    "NA": (50_000, *csv(blanks, {"null_value": "NA"})),
    "decimal commas": (
        50_000,
        *csv(numbers, {"separator": ";", "decimal_comma": True}, sep=";", decimal=","),
    ),
    "mixed": (50_000, *csv(mixed)),
    "quoted text": (50_000, *csv(partial(labels, levels=50, form='Smith, "J" {}'))),
    "many categories": (50_000, *csv(partial(labels, levels=20_000))),
    "ids": (50_000, *csv(ids)),
    "timestamps": (50_000, *dated("%Y-%m-%d %H:%M:%S")),
    "timestamps in UTC": (50_000, *dated("%Y-%m-%dT%H:%M:%SZ")),
    "timestamps, day first": (50_000, *dated("%d/%m/%Y %H:%M")),
    "dates": (50_000, *dated("%Y-%m-%d")),
    "2,000 columns": (200, *csv(partial(numbers, width=2000))),
    "2,000 columns of counts": (200, *csv(partial(counts, width=2000))),
    "1,000 columns of words": (200, *csv(partial(answers, width=1000))),
    "gzip": (50_000, mixed, write_gzip, partial(pd.read_csv, compression="gzip")),
    "Parquet": (50_000, mixed, pl.DataFrame.write_parquet, pd.read_parquet),
    "JSON Lines": (50_000, mixed, pl.DataFrame.write_ndjson, partial(pd.read_json, lines=True)),
}


def read(path):
    return open_table(path).read()


def read_by_pandas(reader, path):
    text = reader(path).select_dtypes("str")
    return [column.value_counts(sort=False) for _, column in text.items()]


if __name__ == "__main__":
    header("File", "Rows", "oddsmith", "pandas", "Speed-up")
    with tempfile.TemporaryDirectory() as folder:
        for case in sys.argv[1:] or CASES:
            fewer, make, write, peer = CASES[case]
            for n in (fewer, 10 * fewer):
                write(make(n, np.random.default_rng(0)), path := Path(folder, "table"))
                ours, theirs = best([partial(read, path), partial(read_by_pandas, peer, path)])
                row(case, f"{n:,}", shown(ours), shown(theirs), f"{theirs / ours:.2f}x")
