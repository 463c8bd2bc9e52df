"""Efron's (1983) bootstrap correction of optimism, as Harrell's `validate` applies it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.assessment import wording
from oddsmith.assessment.evaluation import Native
from oddsmith.assessment.forecasts import Figures, Forecasts, binary_figures, ordinal_figures
from oddsmith.assessment.judged import Judged, training_rows
from oddsmith.assessment.ranking import Ranking
from oddsmith.assessment.shortcut import MOST_CELLS, newton_fits, ordinal_fits
from oddsmith.assessment.wording import Printable
from oddsmith.errors import OddsmithError
from oddsmith.inference.layouts import Summary
from oddsmith.inference.sample import Sample
from oddsmith.progress import progress_bar
from oddsmith.solve import Solution
from oddsmith.sources.threads import single_threaded_blas

Refit = Callable[[Sample, Floats], Solution | None]

_ROWS_AT_ONCE = 20_000  # over all the resamples of a batch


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
    if table.filter(metric="calibration_slope")["corrected"].has_nulls():
        notes.append(
            "The calibration slope has no corrected value, since it is undefined or erratic in the "
            "resamples. That happens when a model predicts next to nothing, or makes no error."
        )
    return Validation(table, fitted, notes, native)


def optimism(sample: Sample, judged: Judged, refit: Refit, draws: Iterable[Floats]) -> pl.DataFrame:
    """Refit under each draw of weights, and compare its figures there and on the original rows."""
    observed, rounds = judged.observed, _Rounds(sample, judged, refit)
    # A refit that never saw a class gives it no chance, and so an infinite loss.
    whole = (draw for draw in draws if np.bincount(observed.classes, draw).all())
    with np.errstate(all="ignore"), single_threaded_blas():
        apparent = judged.forecasts.figures(observed.classes, observed.weight)
        pairs = list(rounds.in_batches(whole) if rounds.suits_batches else rounds.singly(whole))
    if not pairs:
        raise OddsmithError(
            "No resample could be fitted: each lacked a class of the outcome, or did not converge. "
            "Merge the rarest classes, or evaluate on rows that were held out."
        )
    rows = []
    for name, value in apparent.items():
        both = np.array([np.hstack([pair[side][name] for pair in pairs]) for side in (0, 1)])
        both = both[:, np.isfinite(both).all(axis=0)]
        # A refit whose coefficients are near 0 has a slope near infinity, and no mean tames that.
        is_erratic = name == "calibration_slope" and both.size and (both[0] - both[1]).std() > 1
        training, test = both.mean(axis=1) if both.size and not is_erratic else (np.nan, np.nan)
        gap = training - test
        rows.append((name, float(value), training, test, gap, float(value) - gap, both.shape[1]))
    names = ["metric", "apparent", "training", "test", "optimism", "corrected", "resamples"]
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)


class _Rounds:
    """Gives the refits' figures in pairs: on their resamples, and on the original rows."""

    def __init__(self, sample: Sample, judged: Judged, refit: Refit) -> None:
        self.sample, self.judged, self.refit = sample, judged, refit

    def singly(self, draws: Iterator[Floats]) -> Iterator[tuple[Figures, Figures]]:
        classes, weight = self.judged.observed.classes, self.judged.observed.weight
        for draw in draws:
            if (forecasts := self._forecasts(draw)) is not None:
                yield forecasts.figures(classes, draw), forecasts.figures(classes, weight)

    def in_batches(self, draws: Iterator[Floats]) -> Iterator[tuple[Figures, Figures]]:
        """A small table's resamples share each call to NumPy."""
        classes, weight = self.judged.observed.classes, self.judged.observed.weight
        while batch := list(islice(draws, max(1, _ROWS_AT_ONCE // len(classes)))):
            weights = np.array(batch)
            scores, cuts, sound = self._quick_fits(weights)
            for i in np.flatnonzero(~sound):
                if (forecasts := self._forecasts(weights[i])) is not None:
                    scores[i], cuts[i] = forecasts.products[:, 0], forecasts.intercepts[:, 0]
                    sound[i] = True
            if not sound.any():
                continue
            if cuts.shape[1] == 1:
                judge = partial(binary_figures, Ranking((scores + cuts)[sound]), classes == 1)
            else:
                judge = partial(ordinal_figures, Ranking(scores[sound]), cuts[sound], classes)
            yield judge(weights[sound]), judge(weight)

    def _quick_fits(self, weights: Floats) -> tuple[Floats, Floats, Array]:
        """Scores, the intercepts that go with them, and which of the fits are sound."""
        forecasts, classes = self.judged.forecasts, self.judged.observed.classes
        problem, cuts = self.sample.setup.problem, forecasts.intercepts[:, 0]
        score, columns = forecasts.products[:, 0], self._columns
        if len(cuts) > 1:
            changes, scores, sound = ordinal_fits(columns, classes, weights, score, cuts)
            return scores, cuts + changes[:, : len(cuts)], sound
        design = np.vstack([np.ones((problem.lead, len(score))), columns])
        _, log_odds, sound = newton_fits(design, classes == 1, weights, score + cuts)
        return log_odds, np.zeros((len(weights), 1)), sound

    def _forecasts(self, draw: Floats) -> Forecasts | None:
        if (solution := self.refit(self.sample, draw)) is None:
            return None
        family = self.judged.forecasts.family
        return Forecasts(family, self.sample.products(solution), solution.intercepts)

    @property
    def suits_batches(self) -> bool:
        problem = self.sample.setup.problem
        is_plain = self.sample.state.method == "ml" and problem.family.width == 1
        cells = problem.design.n_rows * problem.size * (2 if problem.lead > 1 else 1)
        return is_plain and cells <= MOST_CELLS

    @cached_property
    def _columns(self) -> Floats:
        """(columns, rows), centred, and without those that are aliased."""
        problem = self.sample.setup.problem
        columns = problem.design.to_array(centre=problem.centre).T
        return np.delete(columns, self.sample.solution.aliased, axis=0)
