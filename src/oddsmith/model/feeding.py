"""New rows, read by a model's types and handed to its scorer."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.model.scoring import Scorer, Scores
from oddsmith.tables.expressions import Columns, Labels
from oddsmith.tables.files import SparseReader, TableReader
from oddsmith.tables.rows import values_of
from oddsmith.tables.terms import FEATURES, Encoding, Matrix
from oddsmith.tables.wording import quoted

_FIRST_LEVEL = np.zeros(1, dtype=np.int32)
_PLAIN = {"number": (float, int, np.float64, np.int64), "boolean": (bool,), "time": ()}


def score_batches(
    scorer: Scorer, reader: TableReader | SparseReader, keep: Sequence[str] = ()
) -> Iterator[Scores]:
    """Score every row in order, in bounded memory. The `keep` columns come first."""
    encoding = scorer.state.encoding
    matrix = next((f for f in encoding.factors if isinstance(f, Matrix)), None)
    if isinstance(reader, SparseReader):
        if matrix is None:
            raise OddsmithError(f"{reader.name} is LIBSVM text, but the model needs named columns.")
        if any(name != "label" for name in keep):
            raise OddsmithError("The only column of a LIBSVM file that can be kept is 'label'.")
        for block in reader.batches(matrix.n_columns, matrix.first_index):
            scores = scorer.score({FEATURES: block.matrix}, len(block.label))
            yield _beside(pl.DataFrame({"label": block.label}).select(keep[:1]), scores)
        return
    if matrix is not None:
        raise OddsmithError(f"The model was fitted on LIBSVM text, and {reader.name} is not.")
    types = {column.name: column.type for column in encoding.inputs}
    levels = {name: list(known) for name, known in encoding.known_labels.items()}
    for batch in reader.batches(types, levels, list(dict.fromkeys(keep))):
        columns = {series.name: values_of(series) for series in batch.frame}
        yield _beside(batch.kept, scorer.score(columns, len(batch.problems), batch.problems))


def _beside(kept: pl.DataFrame, scores: Scores) -> Scores:
    if not kept.width:
        return scores
    if clashes := [name for name in kept.columns if name in scores.table.columns]:
        raise OddsmithError(f"{quoted(clashes)} cannot be kept: the scores have that name too.")
    return scores._replace(table=kept.hstack(scores.table))


def plain_row(encoding: Encoding, row: Mapping[str, Any]) -> Columns | None:
    """One row whose values need no reading, or None if any does. This saves building a frame."""
    columns: dict[str, Any] = {}
    for column in encoding.inputs:
        value = row.get(column.name)
        if column.type.kind != "text":
            if type(value) not in _PLAIN[column.type.kind]:
                return None
            columns[column.name] = np.array([value], dtype=np.float64)
        elif type(value) is str and value in encoding.known_labels[column.name]:
            columns[column.name] = Labels(_FIRST_LEVEL, [value])
        else:
            return None
    return columns or None
