"""The analyses that a report runs, and why it left any out."""

from collections.abc import Callable

import polars as pl

from oddsmith.assessment.validation import Validation
from oddsmith.errors import OddsmithError
from oddsmith.inference.diagnostics import Diagnostics
from oddsmith.inference.parallel_slopes import proportional_odds_test
from oddsmith.inference.sample import Sample
from oddsmith.inference.term_tests import term_tests
from oddsmith.report.budget import Budget
from oddsmith.report.ratios import stand_alone


class Analyses:
    """An analysis is None if it is undefined or too slow, and `reasons` then says so by section."""

    validation: Validation | None = None
    term_tests: pl.DataFrame | None = None
    proportional_odds: pl.DataFrame | None = None
    vif: pl.DataFrame | None = None
    rows: pl.DataFrame | None = None

    def __init__(
        self, sample: Sample, validate: Callable[[int], Validation], resamples: int | None
    ) -> None:
        self.state = state = sample.state
        self.reasons: dict[str, list[str]] = {"tests": [], "diagnostics": [], "performance": []}
        self.budget = budget = Budget(sample)
        self.are_rows_single = state.outcome.trials is None and state.weights is None

        if resamples is None and (resamples := budget.resamples()):
            self.validation = self._attempt("performance", lambda: validate(resamples))
        elif resamples:
            self.validation = validate(resamples)

        if state.penalty is not None:
            self.reasons["tests"].append(
                "A penalty shrinks the estimates, so they have no valid tests."
            )
        elif state.encoding.terms:
            self._test(sample)
        self._diagnose(sample)

    def _test(self, sample: Sample) -> None:
        state = self.state
        if state.errors.is_robust or self.budget.allows_fits(len(state.encoding.terms) / 3):
            self.term_tests = self._attempt("tests", lambda: term_tests(sample))
        else:
            self.reasons["tests"].append(
                "Likelihood-ratio tests need a fit without each term, which is slow at this size. "
                "term_tests() runs them. The odds ratios have Wald's tests."
            )
        if state.outcome.family == "ordinal":
            self.proportional_odds = self._attempt("tests", lambda: proportional_odds_test(sample))

    def _diagnose(self, sample: Sample) -> None:
        found = Diagnostics(sample)
        self.reasons["diagnostics"] += found.notes
        if not found.notes and len(self.state.encoding.terms) > 1:
            self.vif = self._attempt("diagnostics", lambda: found.vif)
        if self.state.penalty is not None or self.budget.allows_influence():
            self.rows = self._attempt("diagnostics", lambda: found.rows)
        else:
            self.reasons["diagnostics"].append(
                "Each row's influence is slow to find at this size. diagnostics() gives it."
            )

    def _attempt[Result](self, section: str, analysis: Callable[[], Result]) -> Result | None:
        try:
            return analysis()
        except OddsmithError as error:
            self.reasons[section].append(str(error))
            return None

    def inflated(self, limit: float) -> list[str]:
        """Terms with a variance inflation over `limit`, worst first.

        Terms that share a column with another, as in an interaction, overlap by design.
        """
        if self.vif is None:
            return []
        is_alone = pl.col("term").is_in(stand_alone(self.state.encoding))
        worst = self.vif.filter(pl.col("adjusted") ** 2 > limit, is_alone)
        return worst.sort("adjusted", descending=True)["term"].to_list()
