"""`model.plot`: the five plots."""

from collections.abc import Callable, Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddsmith.assessment.evaluation import Evaluation
from oddsmith.errors import OddsmithError
from oddsmith.inference.sample import Sample
from oddsmith.model.state import ModelState
from oddsmith.report import performance
from oddsmith.report.effects import Effects
from oddsmith.report.forest import forest
from oddsmith.report.path import path
from oddsmith.report.ratios import Ratios
from oddsmith.report.settings import ENOUGH_ROWS


class Plots:
    """Each method returns a Matplotlib figure, to `show()`, to `savefig()` or to change.

    Given `ax`, it draws there instead.
    """

    def __init__(
        self,
        state: ModelState,
        sample: Sample | None,
        evaluate: Callable[..., Evaluation],
        with_intervals: Callable[[str, float], ModelState],
    ) -> None:
        self._with_intervals = with_intervals
        self._state, self._sample, self._evaluate = state, sample, evaluate

    def forest(
        self,
        *,
        per: Mapping[str, float] | None = None,
        most: int = 40,
        interval: str = "auto",
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Figure:
        """The odds ratios and their intervals, on a log scale.

        Parameters
        ----------
        per : dict, optional
            ``{column: step}``, as in `odds_ratios`.
        most : int
            Of more odds ratios than this, the strongest are drawn.
        interval, level
            As in `coefficients`.
        """
        if not most >= 1:
            raise OddsmithError(f"`most` is a number of rows, at least 1, not {most!r}.")
        state = self._with_intervals(interval, level)
        return forest(Ratios(state, level, per).table(most), level, ax)

    def effect(
        self,
        column: str,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        ax: Axes | None = None,
    ) -> Figure:
        """The predicted probability as one column varies, through every term that it is in.

        Parameters
        ----------
        column : str
        by : str, optional
            For a binary model, a column with a curve for each level, or for each quartile.
            Default: one that `column` interacts with.
        at : dict, optional
            Values for other columns. Default: the median or the commonest level; for a saved
            model, which has no rows, the middle of the range or the reference level.
        level : float
            The band's confidence. A penalised model has none.
        """
        rows = None if self._sample is None else self._sample.training.some_rows(ENOUGH_ROWS)
        return Effects(self._state, rows, level).plot(column, by, at, ax)

    def roc(self, data: Any = None, *, ax: Axes | None = None, **options: Any) -> Figure:
        """The ROC curve; beyond two classes, one for each class or cut.

        `data` and `options` are those of `evaluate`.
        """
        return performance.roc(self._evaluate(data, **options), ax)

    def calibration(self, data: Any = None, *, ax: Axes | None = None, **options: Any) -> Figure:
        """Observed rates against predicted probabilities.

        `data` and `options` are those of `evaluate`.
        """
        return performance.calibration(self._evaluate(data, **options), ax)

    def path(self) -> Figure:
        """A penalised model's coefficients, and its cross-validated loss, as C varies.

        A saved model has no rows to refit, and so shows the loss alone.
        """
        return path(self._state, self._sample)
