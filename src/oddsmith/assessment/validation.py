"""Efron's (1983) bootstrap correction of optimism, as Harrell's `validate` applies it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.assessment import wording
from oddsmith.assessment.evaluation import Native
from oddsmith.assessment.forecasts import Figures, Forecasts, binary_figures
from oddsmith.assessment.judged import Judged, training_rows
from oddsmith.assessment.ranking import Ranking
from oddsmith.assessment.shortcut import newton_fits
from oddsmith.assessment.wording import Printable
from oddsmith.errors import OddsmithError
from oddsmith.inference.layouts import Summary
from oddsmith.inference.sample import Sample
from oddsmith.progress import progress_bar
from oddsmith.solve import Solution
from oddsmith.sources.threads import single_threaded_blas

Refit = Callable[[Sample, Floats], Solution | None]

_ROWS_AT_ONCE = 20_000  # over all the resamples of a batch
_SMALL_DESIGN = 20_000  # cells


class Validation(Printable):
    """Figures corrected for optimism. Print it, or read `table`.

    Attributes
    ----------
    corrected : dict
        What each figure is expected to be on new rows from the same population.
    resamples : int
        The number of resamples that could be fitted.
    notes : list of str
        What was resampled, what was repeated in each resample, and what failed.
    """

    def __init__(self, table: pl.DataFrame, drawn: int, notes: list[str], native: Native) -> None:
        self._table, self._native, self.notes = table, native, notes
        self.corrected: dict[str, float | None] = dict(table.select("metric", "corrected").rows())
        self.resamples = drawn

    @property
    def table(self) -> Any:
        """`metric`, `apparent`, `training`, `test`, `optimism`, `corrected` and `resamples`.

        `training` is the refits' mean on their own resamples, and `test` on the original rows.
        """
        return self._native(self._table)

    def summaries(self) -> list[Summary]:
        return [wording.validation_summary(self._table, self.notes)]


def validate(sample: Sample, refit: Refit, resamples: int, seed: int, native: Native) -> Validation:
    for name, value, least in (("resamples", resamples, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise OddsmithError(f"`{name}` is a whole number, at least {least}, not {value!r}.")
    judged, rng = training_rows(sample), np.random.default_rng(seed)
    with progress_bar("Resampling") as report:

        def draws() -> Iterator[Floats]:
            for done in range(resamples):
                report(done / resamples)
                yield judged.observed.resample(rng)

        table = optimism(sample, judged, refit, draws())
    fitted = table.row(by_predicate=pl.col("metric") == "log_loss", named=True)["resamples"]
    notes = wording.resampling(sample.state, judged, resamples, fitted, seed)
    return Validation(table, fitted, notes, native)


def optimism(sample: Sample, judged: Judged, refit: Refit, draws: Iterable[Floats]) -> pl.DataFrame:
    """Refit under each draw of weights, and compare its figures there and on the original rows."""
    observed, rounds = judged.observed, _Rounds(sample, judged, refit)
    # A refit that never saw a class gives it no chance, and so an infinite loss.
    whole = (draw for draw in draws if np.bincount(observed.classes, draw).all())
    with np.errstate(all="ignore"), single_threaded_blas():
        apparent = judged.forecasts.figures(observed.classes, observed.weight)
        pairs = list(rounds.binary(whole) if observed.n_classes == 2 else rounds.general(whole))
    if not pairs:
        raise OddsmithError(
            "No resample could be fitted: each lacked a class of the outcome, or did not converge. "
            "Merge the rarest classes, or evaluate on rows that were held out."
        )
    rows = []
    for name, value in apparent.items():
        both = np.array([np.hstack([pair[side][name] for pair in pairs]) for side in (0, 1)])
        both = both[:, np.isfinite(both).all(axis=0)]
        training, test = both.mean(axis=1) if both.size else (np.nan, np.nan)
        gap = training - test
        rows.append((name, float(value), training, test, gap, float(value) - gap, both.shape[1]))
    names = ["metric", "apparent", "training", "test", "optimism", "corrected", "resamples"]
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)


class _Rounds:
    """Gives the refits' figures in pairs: on their resamples, and on the original rows."""

    def __init__(self, sample: Sample, judged: Judged, refit: Refit) -> None:
        self.sample, self.judged, self.refit = sample, judged, refit

    def general(self, draws: Iterator[Floats]) -> Iterator[tuple[Figures, Figures]]:
        classes, weight = self.judged.observed.classes, self.judged.observed.weight
        for draw in draws:
            if (forecasts := self._forecasts(draw)) is not None:
                drawn = np.flatnonzero(draw)
                own = forecasts.rows(drawn).figures(classes[drawn], draw[drawn])
                yield own, forecasts.figures(classes, weight)

    def binary(self, draws: Iterator[Floats]) -> Iterator[tuple[Figures, Figures]]:
        """In batches, so that a small table's resamples share each call to NumPy."""
        event, weight = self.judged.observed.classes == 1, self.judged.observed.weight
        size = 1 if self._design is None else max(1, _ROWS_AT_ONCE // len(event))
        while batch := list(islice(draws, size)):
            weights = np.array(batch)
            log_odds, sound = np.empty_like(weights), np.zeros(len(weights), dtype=bool)
            if self._design is not None:
                start = self.judged.forecasts.splits[0].score
                _, log_odds, sound = newton_fits(self._design, event, weights, start)
            for i in np.flatnonzero(~sound):
                if (forecasts := self._forecasts(weights[i])) is not None:
                    log_odds[i], sound[i] = forecasts.products[:, 0] + forecasts.intercepts[0], True
            if sound.any():
                order = Ranking(log_odds[sound])
                own = binary_figures(order, event, weights[sound])
                yield own, binary_figures(order, event, weight)

    def _forecasts(self, draw: Floats) -> Forecasts | None:
        if (solution := self.refit(self.sample, draw)) is None:
            return None
        family = self.judged.forecasts.family
        return Forecasts(family, self.sample.products(solution), solution.intercepts)

    @cached_property
    def _design(self) -> Floats | None:
        """(columns, rows), if the model is plain and small enough for `newton_fits`."""
        problem = self.sample.setup.problem
        n = problem.design.n_rows
        if self.sample.state.method != "ml" or n * problem.size > _SMALL_DESIGN:
            return None
        columns = problem.design.to_array(centre=problem.centre).T
        columns = np.delete(columns, self.sample.solution.aliased, axis=0)
        return np.vstack([np.ones((problem.lead, n)), columns])
