"""Standard errors of the figures, and the variances of the calibration curve's rates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.assessment import ranking
from oddsmith.assessment.calibration import Recalibration
from oddsmith.assessment.figures import Verdict, credits_of, log_odds_of, own_log_odds
from oddsmith.assessment.forecasts import Cases, Questions
from oddsmith.assessment.groups import Grid, Tally
from oddsmith.assessment.judged import Judged
from oddsmith.assessment.spread import OVERALL, Influence, spread
from oddsmith.assessment.stretches import Stretch
from oddsmith.assessment.sums import Named, sum_by_name


class Uncertainty(NamedTuple):
    """Standard errors by figure, and of each question's AUC; and each question's rates' variances.

    Those are None for independent observations. `n_units` counts the clusters, or else the rows.
    """

    errors: dict[str, float]
    auc_errors: list[float]
    rate_variances: list[Floats | None]
    n_units: int


def uncertainty(judged: Judged, verdict: Verdict, groups: list[Tally]) -> Uncertainty:
    """`groups` are each question's, as in the calibration curve."""
    questions, totals, asked = judged.questions, judged.totals, range(len(judged.questions))
    lines = {}
    if len(questions) == 1 and not judged.is_training:
        lines = _lines(judged, verdict, groups[0].sums[2].sum() / totals.sum())
    aucs = [figures["auc"] for figures in verdict.by_question]
    rates = [(tally.rate, tally.size) for tally in groups] * (not judged.is_simple)
    variances, n_units = spread(
        judged, _Influences(questions, totals, verdict.centres, aucs, rates, lines)
    )
    if judged.is_simple:
        variances |= {name: inverse[-1, -1] for name, (_, inverse) in lines.items()}
    errors = {name: float(np.sqrt(variances[name])) for name in (OVERALL, *lines)}
    # DeLong's variance needs two rows of each class. An ordinal model's may well have one each.
    sizes = judged.counts if judged.is_survey else totals
    if (questions.is_multinomial or len(questions) == 1) and _has_singles(sizes):
        errors[OVERALL] = np.nan
    auc_errors = [
        np.nan if _has_singles(_sides(questions, k, sizes)) else np.sqrt(variances.get(k, np.nan))
        for k in asked
    ]
    by_group = [[variances.get((k, g), np.nan) for g in range(len(groups[k].size))] for k in asked]
    rate_variances = [None if judged.is_simple else np.array(each) for each in by_group]
    return Uncertainty(errors, auc_errors, rate_variances, n_units)


def _has_singles(sizes: Array) -> bool:
    return bool((sizes[sizes > 0] <= 1).any())


def _sides(questions: Questions, question: int, by_class: Array) -> Floats:
    """The totals of the no and the yes."""
    sides = np.bincount(questions.events(np.arange(len(by_class)), question), by_class, 2)
    return sides.astype(np.float64)


def _lines(
    judged: Judged, verdict: Verdict, centre: float
) -> dict[str, tuple[Recalibration, Floats]]:
    """The calibration figures that are defined, each with the inverse of its information."""
    shift, slope = (verdict.overall[f"calibration_{name}"] for name in ("intercept", "slope"))
    lines = {
        "calibration_intercept": Recalibration(shift, 1.0, centre, has_slope=False),
        "calibration_slope": Recalibration(verdict.height, slope, centre, has_slope=True),
    }
    lines = {name: line for name, line in lines.items() if not np.isnan(line.height)}
    sums = sum_by_name(judged.cases, partial(_information, lines))
    return {name: (line, np.linalg.pinv(sums[name], rtol=0)) for name, line in lines.items()}


def _information(lines: dict[str, Recalibration], cases: Cases) -> Named:
    points = log_odds_of(0, cases)
    return ((name, line.information(points)) for name, line in lines.items())


@dataclass(frozen=True)
class _Influences:
    """Named by figure; by question, for its AUC; and by question and group, for a rate."""

    questions: Questions
    totals: Floats
    centres: Floats
    aucs: list[float]
    rates: list[tuple[Floats, Floats]]
    lines: dict[str, tuple[Recalibration, Floats]]

    def __call__(self, stretch: Stretch) -> Iterator[Influence]:
        questions, observed = self.questions, stretch.own
        overall = credits_of(questions, self.totals, stretch)
        overall -= self.centres[stretch.number].take(observed.classes)
        if observed.is_simple and (questions.is_multinomial or len(questions) == 1):
            overall *= _bessel(self.totals).take(observed.classes)
        yield Influence(OVERALL, overall)
        if len(questions) > 1:
            yield from (self._auc(k, stretch) for k in questions.asked_of(stretch.number))
        if not observed.is_simple:
            yield from self._rates(stretch)
            for name, (line, inverse) in self.lines.items():
                yield Influence(name, line.influence(own_log_odds(questions, 0, stretch), inverse))

    def _auc(self, question: int, stretch: Stretch) -> Influence:
        order, observed = stretch.ranking, stretch.observed
        totals = _sides(self.questions, question, self.totals)
        side = self.questions.events(observed.classes, question).astype(np.int8)
        values = ranking.concordance(order, side, observed.weight, totals)
        values -= ranking.concordance_centres(self.aucs[question], totals).take(side[order.own])
        if stretch.own.is_simple:
            values *= _bessel(totals).take(side[order.own])
        return Influence(question, values)

    def _rates(self, stretch: Stretch) -> Iterator[Influence]:
        group = Grid(self.totals.sum()).groups(stretch.ranking, stretch.observed.weight)
        for g in np.flatnonzero(np.bincount(group)).tolist():
            rows = np.flatnonzero(group == g)
            classes = stretch.own.classes[rows]
            for k in self.questions.asked_of(stretch.number):
                rate, size = (by_group[g] for by_group in self.rates[k])
                yield Influence((k, g), (self.questions.events(classes, k) - rate) / size, rows)


def _bessel(totals: Floats) -> Floats:
    """DeLong's variance is a sum of sample variances, one for each class."""
    return np.asarray(np.sqrt(totals / (totals - 1)))
