"""The public methods of inference. Each is a face for a module of `oddsmith.inference`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import polars as pl

from oddsmith.errors import OddsmithError
from oddsmith.fitting.settings import one_of
from oddsmith.inference.layouts import Summary
from oddsmith.inference.summary import summarise
from oddsmith.inference.wald import is_profiled, parameter_numbers, parameter_table
from oddsmith.model.state import ModelState
from oddsmith.tables.files import SparseReader, TableReader

if TYPE_CHECKING:
    from oddsmith.inference.contrasts import Profiler
    from oddsmith.inference.diagnostics import Diagnostics
    from oddsmith.inference.sample import Sample

_FORMATS = ("text", "markdown", "latex", "html", "csv")


class InferringModel:
    """What needs only the model."""

    state: ModelState

    def _native(self, table: pl.DataFrame, by_row: bool = False) -> Any:
        return table

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood's shortfall from a probability for each row, as in R."""
        return self.state.statistics.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with the intercept and any offset alone."""
        return self.state.statistics.null_deviance

    @property
    def mcfadden_r2(self) -> float:
        """The share of the null model's log loss that the terms remove, on the training rows."""
        return self.state.statistics.mcfadden_r2

    def summary(self, level: float = 0.95, interval: str = "auto") -> Summary:
        """What was modelled, what to watch for, and the odds ratios with intervals at `level`.

        The result prints as text, shows as a table in a notebook, and has `to_markdown()`,
        `to_latex()` and `to_html()`. `interval` is as in `coefficients`.
        """
        return summarise(self._with_intervals(interval, level), level)

    def coefficients(self, interval: str = "auto", level: float = 0.95) -> Any:
        """The coefficients on the log-odds scale, in the units of the data.

        Parameters
        ----------
        interval : {"auto", "wald", "profile"}
            The kind of interval and test. "auto" is "wald", but "profile" for a Firth fit of
            modest size. Profile intervals come with likelihood-ratio tests, and `statistic` is
            then the ratio's signed root. A loaded model has only Firth's, at 95%.
        level : float
            The intervals' confidence.

        Returns
        -------
        table
            `term`, `estimate`, `std_error`, `statistic`, `p_value`, `conf_low` and `conf_high`,
            after `outcome` if the model is multinomial. An aliased term is null throughout, and a
            penalised model has estimates only.
        """
        state = self._with_intervals(interval, level)
        return self._native(parameter_table(state, parameter_numbers(state, level)))

    def odds_ratios(
        self,
        *,
        per: Mapping[str, float] | None = None,
        interval: str = "auto",
        level: float = 0.95,
        format: str | None = None,
    ) -> Any:
        """The table for a paper, with reference rows and counts.

        Parameters
        ----------
        per : dict, optional
            A step for each numeric term that needs one: ``{"age": 10}`` is per ten years.
        interval, level
            As in `coefficients`.
        format : {"text", "markdown", "latex", "html", "csv"}, optional
            Return text in this format. All but CSV are rounded, and say what was modelled.

        Returns
        -------
        table or str
            `term`, `variable`, `level`, `n`, `events`, `odds_ratio`, `conf_low`, `conf_high`,
            `p_value` and `reference`, after `outcome` if the model is multinomial. A spline has
            one row without a ratio: see `contrast`.
        """
        from oddsmith.inference.odds import odds_summary, odds_table
        from oddsmith.tables.files.writing import delimited_text

        chosen = None if format is None else one_of("format", format, _FORMATS)
        state = self._with_intervals(interval, level)
        if chosen in (None, "csv"):
            table = odds_table(state, level, per)
            return "".join(delimited_text(iter([table]), ",")) if chosen else self._native(table)
        return getattr(odds_summary(state, level, per), f"to_{chosen}")()

    def contrast(
        self,
        setting: Mapping[str, Any],
        against: Mapping[str, Any] | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        interval: str = "auto",
        level: float = 0.95,
    ) -> Any:
        """The odds ratio between two settings of the columns, through every term.

        Parameters
        ----------
        setting, against : dict
            Raw columns and their values, as in ``contrast({"age": 60}, {"age": 40})``. A list of
            values gives a row for each. A category that `against` omits is at its reference.
        at : dict, optional
            Columns that interact with those. A category that is not given gets a row for each
            level; a number must be given.
        interval, level
            As in `coefficients`.

        Returns
        -------
        table
            `contrast`, `at`, `odds_ratio`, `conf_low`, `conf_high`, `p_value`, and the log odds
            ratio's `estimate` and `std_error`, after `outcome` if the model is multinomial.
        """
        from oddsmith.inference.contrasts import contrast_table

        profiler = self._profiler(level) if self._wants_profile(interval) else None
        settings = setting, {} if against is None else against, {} if at is None else at
        return self._native(contrast_table(self.state, settings, level, profiler))

    def _wants_profile(self, interval: str) -> bool:
        chosen = one_of("interval", interval, ("auto", "wald", "profile"))
        if chosen == "profile":
            self.state.need_errors("profile intervals")
            if self.state.errors.is_robust:
                raise OddsmithError(
                    "Profile intervals trust the likelihood, which sandwich errors do not: they "
                    'would ignore the clusters or weights. Use interval="wald".'
                )
        return chosen == "profile" or (chosen == "auto" and self.state.profile is not None)

    def _with_intervals(self, interval: str, level: float) -> ModelState:
        """The state, with the profile that the tables are to show, or with none."""
        if not self._wants_profile(interval):
            return msgspec.structs.replace(self.state, profile=None)
        return self.state if is_profiled(self.state, level) else self._profiled(level)

    def _profiled(self, level: float) -> ModelState:
        raise _no_rows_error()

    def _profiler(self, level: float) -> "Profiler":
        raise _no_rows_error()


def _no_rows_error() -> OddsmithError:
    return OddsmithError(
        "These profile intervals need the training rows, which a saved model does not hold. "
        'Fit it again, or use interval="wald".'
    )


class InferringFit(InferringModel):
    """What needs the training rows."""

    _sample: "Sample"
    _reader: TableReader | SparseReader

    @property
    def tjur_r2(self) -> float | None:
        """The events' mean probability less the non-events'; None beyond two classes."""
        from oddsmith.inference.goodness import tjur_r2

        return tjur_r2(self._sample)

    def term_tests(self) -> Any:
        """A Type II test of each term, all on the same rows.

        Returns
        -------
        table
            `term`, `statistic` (chi-squared), `df`, `p_value` and `test`. The tests are likelihood
            ratios, penalised ones for Firth's method, and Wald's with sandwich errors.
        """
        from oddsmith.inference.term_tests import term_tests

        return self._native(term_tests(self._sample))

    def compare(self, other: "InferringFit") -> Any:
        """Test the smaller of two nested fits against the larger, on the larger one's rows.

        Returns
        -------
        table
            One row: `statistic`, `df`, `p_value` and `test`, as in `term_tests`; `n_rows`; and
            `n_left_out`, the smaller fit's rows that the larger one could not use.
        """
        from oddsmith.fitting.nesting import compare

        if not isinstance(other, InferringFit):
            raise OddsmithError("compare() takes another Fit, since it needs both fits' rows.")
        small, large = sorted((self, other), key=lambda fit: fit.state.estimates.n_free)
        return self._native(compare(small._sample, small._reader, large._sample))

    def proportional_odds_test(self) -> Any:
        """Test an ordinal fit's assumption that each term has one odds ratio at every cut.

        Returns
        -------
        table
            As `term_tests`, with a first row for all terms together. These are score tests.
        """
        from oddsmith.inference.parallel_slopes import proportional_odds_test

        return self._native(proportional_odds_test(self._sample))

    def marginal_effects(
        self, columns: str | Sequence[str] | None = None, level: float = 0.95
    ) -> Any:
        """The average change in probability, for each raw column or for those that are named.

        For a number it is the derivative, through every term that uses it. For a category it is
        the change as every row goes from the reference to a level.

        Returns
        -------
        table
            The columns of `coefficients`, after `outcome` if there are more than two classes.
            Errors are by the delta method. A penalised fit has estimates only.
        """
        from oddsmith.inference.contrasts import find_input
        from oddsmith.inference.margins import marginal_effects

        given = [columns] if isinstance(columns, str) else columns or []
        names = list(dict.fromkeys(find_input(self.state.encoding, name) for name in given))
        return self._native(marginal_effects(self._sample, names, level))

    def diagnostics(self) -> "Diagnostics":
        """Residuals, leverage and Cook's distance in `.rows`, and generalised VIFs in `.vif`.

        `.rows` has a row for each row of the data, with nulls for those that were dropped.
        """
        from oddsmith.inference.diagnostics import Diagnostics

        return Diagnostics(self._sample, self._native)

    def _profiled(self, level: float) -> ModelState:
        from oddsmith.fitting.uncertainty import parameter_profile

        if level not in (known := self._sample.profiles):
            known[level] = parameter_profile(self._sample, level)
        return msgspec.structs.replace(self.state, profile=known[level])

    def _profiler(self, level: float) -> "Profiler":
        from oddsmith.inference.profile import profile

        likelihood = self._sample.likelihood
        to_model = likelihood.to_model(np.eye(likelihood.size))
        return lambda rows, shifts: profile(likelihood, rows @ to_model, level, shifts)
