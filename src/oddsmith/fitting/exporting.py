"""What `Model` and `Fit` offer for scoring elsewhere. Each method imports its own machinery."""

import os
from collections.abc import Sequence
from pathlib import Path

from oddsmith.model.state import ModelState


class ExportedModel:
    state: ModelState

    def _sources(self) -> tuple[Path, ...]:
        raise NotImplementedError

    def to_sql(
        self,
        dialect: str = "sqlite",
        table: str | Sequence[str] = "data",
        *,
        keep: str | Sequence[str] = (),
    ) -> str:
        """One query that scores a table of raw columns as `predict` does.

        Parameters
        ----------
        dialect : str
            "sqlite", "duckdb" or "postgres". Any other is translated by sqlglot, and not tested.
        table : str or list of str
            A table or view: "loans", "risk.loans", or ["risk", "loans.2024"] if a name has a dot.
        keep : str or list of str
            Columns to copy into the result, such as a key.

        Returns
        -------
        str
            A SELECT with one row for each of the table's: `probability`, or `probability[level]`
            for each level, and `prediction`. They are NULL in a row that cannot be scored.
        """
        from oddsmith.export.lowering import lower
        from oddsmith.export.sql import write_sql

        return write_sql(lower(self.state), dialect, table, keep)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write an ONNX graph that scores raw columns as `predict` does.

        It takes a vector for each column: strings for labels, with "" for missing, and else
        doubles, with NaN for missing and dates as days since 1970. It gives `probability`, with a
        column for each level beyond two, and `prediction`. An unscored row's probability is NaN.
        """
        from oddsmith.export.graph import write_onnx
        from oddsmith.export.lowering import lower

        write_onnx(lower(self.state), path, self._sources())
