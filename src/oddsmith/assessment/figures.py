"""The figures that judge forecasts, in every family. NaN where the rows leave one undefined."""

from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.assessment import calibration, ranking
from oddsmith.assessment.calibration import Points
from oddsmith.assessment.forecasts import Cases, Questions, binary_losses
from oddsmith.assessment.judged import Judged
from oddsmith.assessment.stretches import Stretch
from oddsmith.assessment.sums import Named, sum_by_name

Figures = dict[str, float]


class Verdict(NamedTuple):
    """The model's figures, each question's, and what their intervals need.

    `centres` are those of the credits for the overall AUC, by ranking and class. `height` is a
    binary model's intercept where the calibration slope is free.
    """

    overall: Figures
    by_question: list[Figures]
    centres: Floats
    height: float


def judge(judged: Judged, by_question: bool = False, is_calibrated: bool = False) -> Verdict:
    """`is_calibrated` says that the slope is known to be 1 on these rows, and the intercept 0."""
    questions, totals = judged.questions, judged.totals
    by_question = by_question or len(questions) == 1
    sums = sum_by_name(judged.stretches, partial(_shares, questions, totals, by_question))
    each, height = [], 0.0
    for k in range(len(questions) * by_question):
        slope, shift = 1.0, 0.0
        if not is_calibrated:
            points = judged.cases.map(partial(log_odds_of, k))
            (height, slope), shift = calibration.line(points), calibration.intercept(points)
        figures = {name: sums[k, name] for name in ("auc", "average_precision")}
        figures["log_loss"], figures["brier"] = sums[k, "losses"] / totals.sum()
        each.append(figures | {"calibration_slope": slope, "calibration_intercept": shift})
    if len(questions) == 1:
        centres = ranking.concordance_centres(each[0]["auc"], totals)[None]
        return Verdict(each[0], each, centres, height)

    credits = np.array([sums[number, "credits"] for number in range(questions.n_rankings)])
    overall = {"auc": credits.sum() / 2}
    if questions.is_multinomial:
        precisions = [sums[k, "average_precision"] for k in np.flatnonzero(totals)]
        overall["average_precision"], centres = np.mean(precisions), credits / totals
    else:
        centres = ranking.concordance_centres(overall["auc"], totals)[None]
    overall["log_loss"], overall["brier"] = judged.losses / totals.sum()
    overall["calibration_slope"] = 1.0 if is_calibrated else _slope(judged)
    return Verdict(overall, each, centres, np.nan)


def log_odds_of(question: int, cases: Cases) -> Points:
    forecasts, observed = cases
    event = forecasts.questions.events(observed.classes, question)
    return Points(forecasts.log_odds(question), event, observed.weight)


def own_log_odds(questions: Questions, question: int, stretch: Stretch) -> Points:
    log_odds = questions.log_odds(stretch.ranking.score[stretch.ranking.own], question)
    return Points(log_odds, questions.events(stretch.own.classes, question), stretch.own.weight)


def credits_of(questions: Questions, totals: Floats, stretch: Stretch) -> Floats:
    """Each row's, towards the AUC or what it becomes beyond two classes."""
    classes, weight = stretch.observed.classes, stretch.observed.weight
    if questions.is_multinomial:
        return ranking.pairwise_auc(stretch.ranking, stretch.number, classes, weight, totals)
    return ranking.concordance(stretch.ranking, classes, weight, totals)


def _shares(questions: Questions, totals: Floats, by_question: bool, stretch: Stretch) -> Named:
    order, classes, weight = stretch.ranking, stretch.observed.classes, stretch.observed.weight
    if len(questions) > 1:
        credits = stretch.own.weight * credits_of(questions, totals, stretch)
        by_class = np.bincount(stretch.own.classes, credits, len(totals))
        yield (stretch.number, "credits"), by_class.astype(np.float64)
    if not (by_question or questions.is_multinomial):
        return
    for k in questions.asked_of(stretch.number):
        event = questions.events(classes, k)
        yield (k, "average_precision"), ranking.average_precision(order, event, weight)
        if by_question:
            yield (k, "auc"), ranking.auc(order, event, weight)
            yield (k, "losses"), binary_losses(*own_log_odds(questions, k, stretch))


def _slope(judged: Judged) -> float:
    is_multinomial = judged.questions.is_multinomial

    def predictors(cases: Cases) -> Points:
        products, observed = cases.forecasts.products, cases.observed
        x = products if is_multinomial else products[:, 0]
        return Points(x, observed.classes, observed.weight)

    points = judged.cases.map(predictors)
    if is_multinomial:
        return calibration.multinomial_slope(points, judged.questions.intercepts[0], judged.totals)
    return calibration.ordinal_slope(points, judged.questions.intercepts[:, 0])
