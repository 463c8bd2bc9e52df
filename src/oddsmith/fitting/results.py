"""`Model`, which predicts, and `Fit`, which also has its training rows."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oddsmith.fitting.assessing import AssessedFit, AssessedModel
from oddsmith.fitting.exporting import ExportedModel
from oddsmith.model.feeding import plain_row, score_batches
from oddsmith.model.scoring import Scorer
from oddsmith.model.state import ModelState
from oddsmith.model.storage import read_model, write_model
from oddsmith.tables.expressions import Level
from oddsmith.tables.files import ReadOptions, SparseReader, TableReader, open_table

if TYPE_CHECKING:
    from oddsmith.inference.sample import Sample


class Model(AssessedModel, ExportedModel):
    """A fitted model, as `load` returns it. It holds no training rows."""

    def __init__(self, state: ModelState) -> None:
        self.state = state

    @property
    def formula(self) -> str:
        return self.state.formula

    @property
    def method(self) -> str:
        """The method that was used: never "auto"."""
        return self.state.method

    @property
    def C(self) -> float | None:
        """The penalty's `C`, given or cross-validated; None without a penalty."""
        return None if self.state.penalty is None else self.state.penalty.C

    @property
    def levels(self) -> list[Level]:
        """The outcome's levels. If there are two, the second is the event."""
        return list(self.state.outcome.levels)

    @property
    def event(self) -> Level | None:
        """The outcome whose probability is modelled; None beyond two classes."""
        return self.levels[1] if self.state.outcome.family == "binary" else None

    @property
    def threshold(self) -> float:
        """The least probability at which a binary model predicts the event."""
        return self.state.threshold

    @property
    def costs(self) -> tuple[float, float] | None:
        """The cost of a false positive and that of a false negative, if they were given."""
        return self.state.costs

    @property
    def n_rows(self) -> int:
        """The number of table rows that were used."""
        return self.state.statistics.n_rows

    @property
    def log_likelihood(self) -> float:
        """At the estimates, without any penalty."""
        return self.state.statistics.log_likelihood

    @property
    def aic(self) -> float | None:
        """Akaike's criterion; None under a penalty or survey weights."""
        return self.state.statistics.aic

    @property
    def bic(self) -> float | None:
        """Schwarz's criterion; None under a penalty or survey weights."""
        return self.state.statistics.bic

    @property
    def notes(self) -> list[str]:
        """All that was dropped, merged, aliased or switched."""
        state = self.state
        return [*state.warnings, *filter(None, [state.reason]), *state.notes]

    def predict(
        self,
        data: Any,
        *,
        interval: bool = False,
        level: float = 0.95,
        keep: str | Sequence[str] = (),
        **reading: Any,
    ) -> Any:
        """Score new rows. Columns are matched by name, and read by the model's types.

        Parameters
        ----------
        data : table, path, glob, list of paths, or dict
            A dict of single values is one row; a list of such dicts is several.
        interval : bool
            Add `conf_low` and `conf_high` for each probability, at the confidence `level`.
        keep : str or list of str
            Columns to copy into the result.
        **reading
            How to read a file, as in `fit`.

        Returns
        -------
        table
            One row for each row of `data`, in order and in its library (Polars for a file or a
            dict): `probability`, or `probability[level]` for each level; `prediction`; and
            `problem`. A row that cannot be scored has nulls, and `problem` says why. It also
            reports rows that were scored in spite of an unseen level or a far-off value.
        """
        scorer = Scorer(self.state, level) if interval else self._scorer
        is_bare = isinstance(data, Mapping) and not (keep or reading)
        if is_bare and (row := plain_row(self.state.encoding, data)):
            return scorer.score(row, 1).table
        reader = open_table(data, ReadOptions.of(reading, ["interval", "level", "keep"]))
        batches = score_batches(scorer, reader, [keep] if isinstance(keep, str) else keep)
        table = pl.concat(scores.table for scores in batches)
        return table if isinstance(reader, SparseReader) else reader.to_native(table, by_row=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all. `oddsmith.load` reads it."""
        write_model(self.state, path, self._sources())

    def __repr__(self) -> str:
        facts = f"{self.formula!r}, method={self.method!r}, n_rows={self.n_rows}"
        return f"<oddsmith.{type(self).__name__} {facts}>"

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.state)

    def _sources(self) -> tuple[Path, ...]:
        return ()


class Fit(AssessedFit, Model):
    """A model with its encoded training rows, as `fit` returns it.

    Its tables come in the library that the data came in. A pickle of it holds only the `Model`.

    Attributes
    ----------
    passes : int or None
        How often fitting read all the data, if that was streamed or on a cluster.
    """

    def __init__(self, sample: "Sample", reader: TableReader | SparseReader) -> None:
        super().__init__(sample.state)
        self._sample = sample
        self._reader = reader
        self.passes = None if sample.setup.is_held else sample.setup.pieces.meter.passes
        self._like = reader  # whose library and index the tables take

    def __reduce__(self) -> tuple[type[Model], tuple[ModelState]]:
        return Model, (self.state,)

    def _native(self, table: pl.DataFrame, by_row: bool = False) -> Any:
        reader = self._like
        return table if isinstance(reader, SparseReader) else reader.to_native(table, by_row=by_row)

    def _sources(self) -> tuple[Path, ...]:
        return self._reader.paths


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save` or `oddsmith fit -o` wrote. No code in the file can run."""
    return Model(read_model(path))
