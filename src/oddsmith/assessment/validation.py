"""Efron's (1983) bootstrap correction of optimism, as Harrell's `validate` applies it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.assessment import wording
from oddsmith.assessment.calibrator import Calibrator
from oddsmith.assessment.evaluation import Native
from oddsmith.assessment.figures import Figures, judge
from oddsmith.assessment.forecasts import Forecasts, Questions
from oddsmith.assessment.judged import Judged
from oddsmith.assessment.training import training_rows
from oddsmith.assessment.wording import Printable
from oddsmith.errors import OddsmithError
from oddsmith.inference.layouts import Summary
from oddsmith.inference.sample import Sample
from oddsmith.progress import progress_bar
from oddsmith.shards.budget import UNLIMITED
from oddsmith.solve import Solution
from oddsmith.threads import single_threaded_blas


class Refitted(NamedTuple):
    """`is_maximum` says whether the solution is the plain likelihood's maximum on its resample."""

    solution: Solution
    is_maximum: bool


Refit = Callable[[Sample, Floats], Refitted | None]


class Validation(Printable):
    """Figures corrected for optimism. Print it, or read `table`.

    Attributes
    ----------
    apparent, corrected : dict
        Each figure on the training rows, and as expected on new rows from the same population.
    resamples : int
        The number of resamples that could be fitted.
    notes : list of str
        What was resampled, what was repeated in each resample, and what failed.
    """

    def __init__(self, table: pl.DataFrame, drawn: int, notes: list[str], native: Native) -> None:
        self._table, self._native, self.notes = table, native, notes
        self.apparent: dict[str, float | None] = dict(table.select("metric", "apparent").rows())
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
    judged, rng = training_rows(sample, UNLIMITED), np.random.default_rng(seed)
    with progress_bar("Resampling") as report:

        def draws() -> Iterator[Floats]:
            for done in range(resamples):
                report(done / resamples)
                yield judged.in_memory.resample(rng)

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
    observed = judged.in_memory
    # A refit that never saw a class gives it no chance, and so an infinite loss.
    whole = (draw for draw in draws if np.bincount(observed.classes, draw).all())
    with np.errstate(all="ignore"), single_threaded_blas():
        apparent = judge(judged).overall
        judge_one = Calibrator()
        pairs = [
            _figures(sample, judged, draw, fit, judge_one)
            for draw in whole
            if (fit := refit(sample, draw))
        ]
        judge_one.catch_up()
    if not pairs:
        raise OddsmithError(
            "No resample could be fitted: each lacked a class of the outcome, or did not converge. "
            "Merge the rarest classes, or evaluate on rows that were held out."
        )
    rows = []
    for name, value in apparent.items():
        both = np.array([[pair[side][name] for pair in pairs] for side in (0, 1)])
        both = both[:, np.isfinite(both).all(axis=0)]
        # A refit whose coefficients are near 0 has a slope near infinity, and no mean tames that.
        is_erratic = name == "calibration_slope" and both.size and (both[0] - both[1]).std() > 1
        training, test = both.mean(axis=1) if both.size and not is_erratic else (np.nan, np.nan)
        gap = training - test
        rows.append((name, float(value), training, test, gap, float(value) - gap, both.shape[1]))
    names = ["metric", "apparent", "training", "test", "optimism", "corrected", "resamples"]
    return pl.DataFrame(rows, names, orient="row").fill_nan(None)


def _figures(
    sample: Sample, judged: Judged, draw: Floats, refitted: Refitted, judge_one: Calibrator
) -> tuple[Figures, Figures]:
    """A refit's figures on its resample, and on the original rows."""
    (solution, is_maximum), setup = refitted, sample.setup
    questions = Questions(setup.problem.family, solution.intercepts)
    forecasts = Forecasts(questions, setup.block.predictors(solution.coefficients))
    observed = judged.in_memory
    # A new slope and intercept cannot improve on a maximum, if the model could have had them.
    spans_line = setup.problem.lead and not setup.block.offset.size and solution.coefficients.any()
    resample = judged.under(forecasts, replace(observed, weight=draw))
    own = judge_one(resample, is_calibrated=bool(is_maximum and spans_line))
    return own, judge_one(judged.under(forecasts, observed), is_calibrated=False)
