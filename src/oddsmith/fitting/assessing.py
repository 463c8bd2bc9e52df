"""What `Model` and `Fit` offer for judging a model. Each method imports its own machinery."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oddsmith.errors import OddsmithError
from oddsmith.fitting.inferring import InferringFit, InferringModel
from oddsmith.model.intervals import critical_value
from oddsmith.shards import Budget
from oddsmith.tables.files import ReadOptions, SparseReader, atomic_write, open_table

if TYPE_CHECKING:
    from oddsmith.assessment.evaluation import Evaluation
    from oddsmith.assessment.validation import Validation
    from oddsmith.inference.sample import Sample
    from oddsmith.report.plots import Plots


class AssessedModel(InferringModel):
    """What needs only the model, and rows to judge it on."""

    def _rows_at_hand(self) -> "Sample | None":
        return None

    def evaluate(
        self,
        data: Any = None,
        *,
        weights: str | None = None,
        sampling_weights: str | None = None,
        cluster: str | None = None,
        level: float = 0.95,
        drift: bool = False,
        memory_limit: str | int | None = None,
        scheduler: Any = None,
        **reading: Any,
    ) -> "Evaluation":
        """Measure how well the model predicts rows whose outcome is known.

        Parameters
        ----------
        data : table, Dask frame, path, glob or list of paths, optional
            Rows with the outcome. A `Fit` defaults to its training rows, and says so.
        weights, sampling_weights, cluster : str, optional
            Columns of `data`, as in `fit`. Default: those that the fit had, if `data` has them.
        level : float
            The intervals' confidence.
        drift : bool
            Also measure how far each column of `data` has moved from the training data.
        memory_limit, scheduler : optional
            As in `fit`. The figures are the same however the rows are held.
        **reading
            How to read a file, as in `fit`.

        Returns
        -------
        Evaluation
            AUC with DeLong's interval, average precision, log loss, Brier score, calibration,
            gains, and the confusion matrix and cost at the model's threshold. Rows that cannot be
            scored are left out, and counted in `notes`.
        """
        from oddsmith.assessment.evaluation import Evaluation
        from oddsmith.assessment.gathering import new_rows
        from oddsmith.assessment.judged import Sampling

        critical_value(level)  # a slip should not wait for a large file
        sampling, budget = Sampling(weights, sampling_weights, cluster), Budget.of(memory_limit)
        if data is not None:
            reader = open_table(data, ReadOptions.of(reading), scheduler)
            native = self._native if isinstance(reader, SparseReader) else reader.to_native
            judged = new_rows(
                self.state, reader, None if reading or scheduler else data, sampling, budget, drift
            )
            return Evaluation(self.state, judged, level, native)
        if (sample := self._rows_at_hand()) is None:
            raise OddsmithError("A saved model keeps no rows. Pass `data` that has the outcome.")
        if any(name is not None for name in (*sampling, scheduler)) or drift or reading:
            raise OddsmithError(
                "Weights, clusters, drift and ways of reading describe `data`: pass it."
            )
        from oddsmith.assessment.training import training_rows

        return Evaluation(self.state, training_rows(sample, budget), level, self._native)

    @property
    def plot(self) -> "Plots":
        """Matplotlib figures: `forest()`, `effect(column)`, `roc()`, `calibration()`, `path()`."""
        from oddsmith.report.plots import Plots

        return Plots(self.state, self._rows_at_hand(), self.evaluate, self._with_intervals)


class AssessedFit(InferringFit, AssessedModel):
    """What needs the training rows."""

    def _rows_at_hand(self) -> "Sample":
        return self._sample

    def validate(self, resamples: int = 200, *, seed: int = 0) -> "Validation":
        """Estimate the model's performance on new rows, by the bootstrap.

        The model is fitted again to each resample, with any tuning. How much better the refits do
        on their resamples than on the original rows is taken off the training figures. Clusters
        are resampled whole.

        Parameters
        ----------
        resamples : int
        seed : int
            The same seed gives the same result.

        Returns
        -------
        Validation
        """
        from oddsmith.assessment.validation import validate
        from oddsmith.fitting.refitting import refit

        self._sample.setup.pieces.whole("The bootstrap")
        return validate(self._sample, refit, resamples, seed, self._native)

    def report(
        self,
        path: str | os.PathLike[str],
        data: Any = None,
        *,
        title: str | None = None,
        per: Mapping[str, float] | None = None,
        resamples: int | None = None,
        interval: str = "auto",
        level: float = 0.95,
    ) -> Path:
        """Write all that is known about the fit as one HTML file, which needs no other.

        Parameters
        ----------
        path : path
            The file to write, whole or not at all.
        data : table, path, glob or list of paths, optional
            Held-out rows to measure performance and drift on, instead of the training rows.
        title : str, optional
        per : dict, optional
            ``{column: step}`` for the odds ratios, as in `odds_ratios`.
        resamples : int, optional
            For `validate`; 0 for none. Default: up to 200, as many as take a few seconds.
        interval, level
            As in `coefficients`.

        Returns
        -------
        Path
        """
        from oddsmith.report.naming import check_name
        from oddsmith.report.page import Request, render

        check_name(path)
        with atomic_write(path, self._reader.paths) as draft:
            request = Request(self._with_intervals(interval, level), title, per, resamples, level)
            drift = data is not None and bool(self.state.encoding.inputs)
            evaluation = self.evaluate(data, level=level, drift=drift)
            page = render(self._sample, evaluation, self.validate, request)
            draft.write_text(page, encoding="utf-8")
        return Path(path).expanduser()
