"""The calibration of many resamples' refits at once."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.assessment import calibration
from oddsmith.assessment.calibration import Points
from oddsmith.assessment.figures import Figures, judge, log_odds_of
from oddsmith.assessment.judged import Judged
from oddsmith.design import Codes, table_design
from oddsmith.families import Binary
from oddsmith.shards import Held
from oddsmith.sources import Block

_MOST_AT_ONCE, _FEW_ROWS = 25, 3_000


class Calibrator:
    """Judges forecasts. The figures' calibration is right only after `catch_up`.

    On few rows, calling the solver costs more than its arithmetic. So it gets many binary models'
    calibrations as one problem, where each model is a level of a category.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[Figures, Points]] = []

    def __call__(self, judged: Judged, is_calibrated: bool) -> Figures:
        if is_calibrated or len(judged.questions) > 1 or sum(judged.sizes) > _FEW_ROWS:
            return judge(judged, is_calibrated=is_calibrated).overall
        points = log_odds_of(0, judged.cases.whole("The bootstrap"))
        if not _overlap(points):  # one without a slope would spoil the others'
            return judge(judged).overall
        self._waiting.append((figures := judge(judged, is_calibrated=True).overall, points))
        if len(self._waiting) == _MOST_AT_ONCE:
            self.catch_up()
        return figures

    def catch_up(self) -> None:
        if not (waiting := self._waiting):
            return
        self._waiting, together = [], _calibrations([points for _, points in waiting])
        for (figures, points), found in zip(waiting, together, strict=True):
            found = _calibrations([points])[0] if np.isnan(found).any() else found
            figures["calibration_slope"], figures["calibration_intercept"] = found


def _overlap(points: Points) -> bool:
    x, events = points.x[drawn := points.weight > 0], points.y[drawn]
    return bool(x[events].min() < x[~events].max() and x[~events].min() < x[events].max())


def _calibrations(models: list[Points]) -> Floats:
    """A slope and an intercept for each, as `calibration.line` and `.intercept` give them."""
    (x, events, weight), count = map(np.concatenate, zip(*models, strict=True)), len(models)
    codes = np.arange(count).repeat(len(x) // count)
    levels, slopes = Codes(codes - 1, count - 1), Codes(codes, count, x)
    lines = Block(table_design([levels, slopes], len(x)), events, weight)
    shifted = Block(table_design([levels], len(x)), events, weight, x)
    found = calibration.fit(Binary(), Held([lines]), np.repeat([0.0, 1.0], count))
    shifts = calibration.fit(Binary(), Held([shifted]), np.zeros(count))
    return np.column_stack([found[count:], shifts[0] + np.append(0.0, shifts[1:])])
