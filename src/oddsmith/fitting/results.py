"""`Model`, which predicts, and `Fit`, which also has its training rows."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.fitting.assessing import AssessedFit, AssessedModel
from oddsmith.fitting.exporting import ExportedModel
from oddsmith.model.predictor import Predictor, measure_drift
from oddsmith.model.state import ModelState
from oddsmith.model.storage import read_model, write_model
from oddsmith.tables.expressions import Level
from oddsmith.tables.files import ReadOptions, SparseReader, TableReader

if TYPE_CHECKING:
    from oddsmith.inference.sample import Sample

_PREDICT_ARGUMENTS = ["reasons", "interval", "level", "keep", "drift"]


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
        reasons: int = 0,
        interval: bool = False,
        *,
        level: float = 0.95,
        keep: str | Sequence[str] = (),
        drift: bool = False,
        **reading: Any,
    ) -> Any:
        """Score new rows. Columns are matched by name, and read by the model's types.

        Parameters
        ----------
        data : table, path, glob, list of paths, or dict
            A dict of single values is one row; a list of such dicts is several. A Dask frame
            gives a lazy Dask frame.
        reasons : int
            Add the columns that moved each row's log-odds most from the training average:
            `reason_1` and its signed `amount_1`, and so on. With `remainder` and `baseline`, the
            amounts add up to `log_odds`.
        interval : bool
            Add `conf_low` and `conf_high` for each probability, at the confidence `level`.
        keep : str or list of str
            Columns to copy into the result.
        drift : bool
            Return a pair: the scores, and the table that `drift` gives, from one reading.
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
        if interval not in (True, False):
            raise OddsmithError(f"`interval` is True or False. For {interval!r}, see `level`.")
        predictor = self._predictor(level if interval else None, reasons)
        options = ReadOptions.of(reading, _PREDICT_ARGUMENTS) if reading else None
        predict = predictor.predict_with_drift if drift else predictor.predict
        return predict(data, [keep] if isinstance(keep, str) else keep, options)

    def drift(self, data: Any, **reading: Any) -> Any:
        """How far each column of `data` has moved from the training data.

        Returns
        -------
        table
            A row for each `column`, the most shifted first: its population stability index `psi`;
            the `shift` in a word (small, moderate from 0.1, large from 0.25); and the `bin` that
            adds most, with its `training_share` and its `share` now.
        """
        return measure_drift(self.state, data, ReadOptions.of(reading, []))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, whole or not at all. `oddsmith.load` reads it."""
        write_model(self.state, path, self._sources())

    def __repr__(self) -> str:
        facts = f"{self.formula!r}, method={self.method!r}, n_rows={self.n_rows}"
        return f"<oddsmith.{type(self).__name__} {facts}>"

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    @cached_property
    def _predictors(self) -> dict[tuple[float | None, int], Predictor]:
        return {}

    def _predictor(self, level: float | None, reasons: int) -> Predictor:
        """Each is prepared once, since that takes longer than scoring a row."""
        if type(reasons) is not int:
            return Predictor(self.state, level, reasons)
        if (key := (level, reasons)) not in self._predictors:
            self._predictors[key] = Predictor(self.state, level, reasons)
        return self._predictors[key]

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
