"""A fit in plain words: what was modelled, what it found, and what to watch out for."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from oddsmith.assessment.evaluation import Evaluation
from oddsmith.assessment.wording import between, event_name
from oddsmith.inference.figures import p_value_figure
from oddsmith.inference.ratios import is_curve
from oddsmith.inference.summary import amount, entangled
from oddsmith.inference.wald import is_profiled
from oddsmith.model.state import ModelState
from oddsmith.report.analyses import Analyses
from oddsmith.report.ratios import Ratios, term_columns
from oddsmith.tables.terms import Encoding, Term
from oddsmith.tables.wording import count, listing, quoted

_EVENTS_FOR_EACH = 10
_INFLATED = 5  # variance inflation
_SWAYING = 0.5  # Cook's distance
_OVERFITTED, _BADLY_OVERFITTED = 0.9, 0.8  # calibration slopes
_MANY_TESTS = 20
_METHODS = {"ml": "Maximum likelihood", "firth": "Firth's method", "elastic-net": "Elastic net"}
_PENALTIES = {
    "ridge": "a ridge penalty, which shrinks every coefficient towards 0",
    "lasso": "a lasso penalty, which shrinks coefficients and sets the weakest to 0",
    "elastic-net": "an elastic-net penalty, which shrinks coefficients and sets the weakest to 0",
}


class Caution(NamedTuple):
    headline: str
    text: str
    is_grave: bool = False


def title(state: ModelState) -> str:
    family = state.outcome.family
    kind = "Logistic" if family == "binary" else f"{family.capitalize()} logistic"
    return f"{kind} regression of {state.outcome.label}"


def _favoured(state: ModelState) -> str:
    """What a ratio above 1 makes likelier, in a binary or ordinal model."""
    is_binary = state.outcome.family == "binary"
    return event_name(state.outcome) if is_binary else f"a higher level of {state.outcome.label}"


def cards(
    state: ModelState, evaluation: Evaluation, analyses: Analyses
) -> Iterator[tuple[str, str, str]]:
    """A name, a value and a line of detail for each figure at the head of the page."""
    counts, penalty = state.statistics.class_counts, state.penalty
    total, n_rows = sum(counts), state.statistics.n_rows
    detail = count(len(state.encoding.inputs) or state.encoding.n_columns, "predictor")
    if state.errors.cluster:
        detail = count(state.errors.n_clusters, "cluster")
    elif state.outcome.trials or state.weights:
        detail = f"{amount(total)} {'trials' if state.outcome.trials else 'observations'}"
    yield "Rows", f"{n_rows:,}", detail
    if len(counts) > 2:
        yield "Classes", f"{len(counts):,}", f"the smallest is {100 * min(counts) / total:.3g}%"
    elif state.errors.survey:
        yield "Events", f"{100 * counts[1] / total:.3g}%", "weighted"
    else:
        yield "Events", amount(counts[1]), f"{100 * counts[1] / total:.3g}%"
    detail = count(state.estimates.coefficients.size, "coefficient")
    method = _METHODS.get(state.method, state.method.capitalize())
    yield "Method", method, detail if penalty is None else f"C = {penalty.C:.3g}"
    auc, source = evaluation.auc, "on the training rows"
    if not evaluation.on_training_rows:
        source = f"on {count(evaluation.n_rows, 'other row')}"
    elif analyses.validation is not None:
        auc, source = analyses.validation.corrected["auc"], "corrected for optimism"
    yield "AUC", "undefined" if auc is None else f"{auc:.3f}", source


def modelled(state: ModelState) -> Iterator[str]:
    outcome, encoding = state.outcome, state.encoding
    columns = listing((column.name for column in encoding.inputs), most=10)
    columns = columns or (count(encoding.n_columns, "feature") if encoding.terms else "no column")
    if outcome.family == "ordinal":
        ends = f"from {outcome.names[0]} to {outcome.names[-1]}"
        target = f"each of the {len(outcome.names)} ordered levels of {outcome.label}, {ends},"
    elif outcome.family == "multinomial":
        target = f"each class of {outcome.label} ({listing(outcome.names)})"
    elif outcome.trials:
        target = f"{outcome.label} in each one of {outcome.trials}"
    else:
        target = f"{event_name(state.outcome)}, rather than {outcome.names[0]},"
    yield f"The model gives the probability of {target} from {columns}."
    how = {"ml": "by maximum likelihood", "firth": "by Firth's bias-reduced likelihood"}
    method = how.get(state.method) or f"with {_PENALTIES[state.method]}"
    yield f"It was fitted to {count(state.statistics.n_rows, 'row')} {method}."
    if state.weights:
        yield f"Each row counts as many times as {state.weights} says."
    if state.errors.survey:
        yield f"The rows are weighted by the survey weights in {state.errors.survey}."
    if state.penalty is not None and state.penalty.folds is not None:
        yield f"The penalty's strength was chosen by {state.penalty.folds}-fold cross-validation."


def findings(state: ModelState, ratios: Ratios, analyses: Analyses, level: float) -> Iterator[str]:
    """The clearest odds ratios that mean the same in every row."""
    outcome = state.outcome
    for found in ratios.clearest(3):
        if outcome.family == "multinomial":
            odds = (
                f"{outcome.label} = {found.outcome} rather than {outcome.names[outcome.reference]}"
            )
        else:
            odds = _favoured(state)
        interval = f" ({100 * level:g}% CI {found.interval})" if found.interval else ""
        yield f"{found.change}, the odds of {odds} are {found.ratio} times as high{interval}."
    if analyses.term_tests is None:
        return
    encoding = state.encoding
    clear = set(analyses.term_tests.filter(pl.col("p_value") < 0.05)["term"])
    for term in [
        term
        for term in encoding.terms
        if encoding.label(term) in clear and _is_plotted(encoding, term)
    ][:3]:
        first, *others = (listing(term_columns(encoding, Term((f,)))) for f in term.factors)
        if others:
            yield f"How the odds change with {first} depends on {listing(others)}: see the plots."
        else:
            yield f"The odds change with {first}, along a curve: see its plot."


def _is_plotted(encoding: Encoding, term: Term) -> bool:
    """Whether it takes a plot, rather than one ratio, to show the term."""
    return len(term.factors) > 1 or is_curve(encoding, term)


def reading(state: ModelState, level: float) -> Iterator[str]:
    is_multinomial = state.outcome.family == "multinomial"
    likelier = "that class, against the reference class," if is_multinomial else _favoured(state)
    yield f"A ratio above 1 means higher odds of {likelier} with the other terms held fixed."
    if state.penalty is None:
        likelihood = "penalised likelihood" if state.method == "firth" else "likelihood"
        kind = f"from the profile of the {likelihood}" if is_profiled(state, level) else "Wald's"
        yield f"Intervals are {kind}, and the grey ones include 1."
        if state.errors.words:
            yield f"Standard errors: {state.errors.words}."


def cautions(state: ModelState, evaluation: Evaluation, analyses: Analyses) -> Iterator[Caution]:
    for warning in state.warnings:
        headline, _, text = warning.partition(". ")
        yield Caution(f"{headline}.", text, True) if text else Caution("", warning, True)
    if state.reason:
        yield Caution("The usual method was not used.", state.reason, True)
    yield from _little_data(state)
    yield from _miscalibration(state, analyses)
    yield from _broken_assumptions(analyses)
    yield from (Caution("", note) for note in state.notes)
    if state.penalty is not None:
        yield Caution(
            "The ratios are shrunk.",
            "A penalty draws them towards 1 to predict better, so they understate associations "
            "and have no intervals or p-values.",
        )
    elif (n := state.estimates.coefficients.size) >= _MANY_TESTS:
        yield Caution(
            "There are many tests.",
            f"Of {n:,} coefficients, about {round(n / 20):,} would have p < 0.05 by chance alone.",
        )
    if any(len(term.factors) > 1 for term in state.encoding.terms):
        yield Caution(
            "Some terms interact.",
            "Their own odds ratios hold only where the other columns in the interaction are 0 or "
            "at their reference level. The plots of effects show them together.",
        )
    if columns := entangled(state.encoding):
        yield Caution(
            "Some terms move together.",
            f"Several terms change with {listing(columns)}, so their odds ratios cannot be read "
            "alone. The plots of effects combine them.",
        )
    if evaluation.on_training_rows:
        yield _nothing_held_out(state, is_corrected=analyses.validation is not None)
    yield Caution(
        "These are associations.", "They are causes only if the study's design makes them so."
    )


def _nothing_held_out(state: ModelState, is_corrected: bool) -> Caution:
    n = state.estimates.coefficients.size
    is_grave = not is_corrected and _EVENTS_FOR_EACH * n > state.statistics.n_observations
    said = "Figures from the training rows flatter a model."
    if is_corrected:
        said += " The corrected ones allow for that, but not for a different population."
    elif is_grave:
        said += f" With {count(n, 'coefficient')} they may say nothing of new rows."
    return Caution("No rows were held out.", said, is_grave)


def _little_data(state: ModelState) -> Iterator[Caution]:
    counts, n = (
        state.statistics.class_counts,
        state.encoding.n_columns - len(state.estimates.aliased),
    )
    # An ordinal model draws on every cut, so its best one counts.
    scarce = min(counts)
    if state.outcome.family == "ordinal":
        scarce = max(min(sum(counts[:k]), sum(counts[k:])) for k in range(1, len(counts)))
    if state.penalty is None and scarce < _EVENTS_FOR_EACH * n:
        where = "on the rarer side" if state.outcome.family == "ordinal" else "in the rarest class"
        yield Caution(
            "There is little data for so many terms.",
            f"There are {amount(scarce)} observations {where} for {count(n, 'coefficient')}. With "
            f"under {_EVENTS_FOR_EACH} for each, estimates tend to be too extreme.",
            True,
        )


def _miscalibration(state: ModelState, analyses: Analyses) -> Iterator[Caution]:
    if (validation := analyses.validation) is None:
        return
    slope, apparent = (x["calibration_slope"] for x in (validation.corrected, validation.apparent))
    # Overfitting does not show on the training rows.
    if state.encoding.offsets and apparent is not None and apparent < _OVERFITTED:
        yield Caution(
            "The offset does not suit the data.",
            f"Even on the training rows the calibration slope is {apparent:.2f} rather than 1. "
            "An offset's coefficient is fixed at 1: check its scale, or make it a predictor.",
            apparent < _BADLY_OVERFITTED,
        )
    elif slope is not None and slope < _OVERFITTED:
        yield Caution(
            f"The model is {'somewhat ' * (slope >= _BADLY_OVERFITTED)}overfitted.",
            f"On new rows its calibration slope is expected to be {slope:.2f} rather than 1, so "
            "its high probabilities will be too high and its low ones too low.",
            slope < _BADLY_OVERFITTED,
        )


def _broken_assumptions(analyses: Analyses) -> Iterator[Caution]:
    tests = analyses.proportional_odds
    if tests is not None and (p := tests["p_value"][0]) is not None and p < 0.05:
        worst = tests[1:].filter(pl.col("p_value") < 0.05).sort("p_value")["term"]
        most = f", least of all for {quoted(worst, most=3)}" * (len(worst) > 0)
        yield Caution(
            "The odds do not look proportional.",
            f"One odds ratio may not hold at every cut of the outcome (p {_is(p)}){most}. "
            "A multinomial model does not assume that it does.",
            True,
        )
    if len(terms := analyses.inflated(_INFLATED)):
        yield Caution(
            "Some terms overlap.",
            f"Other terms largely repeat {quoted(terms, most=5)}, so their separate ratios are "
            "uncertain. Predictions do not suffer.",
            True,
        )
    if (rows := analyses.rows) is not None and analyses.are_rows_single:
        swaying = rows.filter(pl.col("cooks_distance") > _SWAYING)
        if swaying.height:
            numbers = swaying.sort("cooks_distance", descending=True)["row"] + 1
            yield Caution(
                "A few rows sway the fit." if swaying.height > 1 else "One row sways the fit.",
                f"Cook's distance is over {_SWAYING} for data row{'s' * (swaying.height > 1)} "
                f"{listing(map('{:,}'.format, numbers), most=5)}. Check for mistakes there.",
                True,
            )


def _is(p: float) -> str:
    figure = p_value_figure(p)
    return figure.replace("<", "< ") if "<" in figure else f"= {figure}"


def performance(evaluation: Evaluation, analyses: Analyses, is_binary: bool) -> str:
    rows = "the training rows" if evaluation.on_training_rows else "rows that the fit did not use"
    said = [f"These figures are from {rows}."]
    if evaluation.auc is not None and is_binary:
        interval = evaluation.auc_interval
        ends = f" ({100 * evaluation.level:g}% CI {between(*interval)})" if interval else ""
        said.append(
            f"The AUC, {evaluation.auc:.3f}{ends}, is the chance that a row with the event gets a "
            "higher probability than a row without it."
        )
    if analyses.validation is not None:
        said.append("'Corrected' is what to expect on new rows from the same population.")
        said += analyses.validation.notes
    elif evaluation.on_training_rows:
        said.append("They are not corrected for optimism; validate() does that.")
    return " ".join([*said, *evaluation.notes])
