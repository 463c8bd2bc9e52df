"""Evaluations and validations in words and rounded tables."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import polars as pl

from oddsmith.arrays import Floats
from oddsmith.assessment.judged import Judged
from oddsmith.inference.layouts import Row, Section, Summary
from oddsmith.inference.summary import amount
from oddsmith.model.state import ModelState
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.wording import count, quoted

_MOST_CONFUSED = 12  # classes in a printed confusion matrix
_NAMES = {"auc": "AUC", "brier": "Brier score", "ppv": "PPV (precision)", "npv": "NPV"}
_BASELINE = "'No model' gives every row the observed rates."
_HOW_TO_READ = {
    "binary": "The calibration slope should be 1, and is less if the risks are too extreme. The "
    "intercept should be 0, and is less if they are too high.",
    "multinomial": "The AUC is the mean over pairs of classes (Hand and Till), and average "
    "precision the mean over classes. The calibration slope should be 1. Each class has its own "
    "calibration intercept.",
    "ordinal": "The AUC is the share of pairs of rows in different classes that the model puts in "
    "order (the C index). The calibration slope should be 1. Average precision and the calibration "
    "intercept need a yes or no, so each cut has its own.",
}
TRAINING_WARNING = (
    "These are the rows that the model was fitted to, so the figures flatter it. For honest ones, "
    "evaluate other rows, or use validate()."
)


class Printable(ABC):
    """A result that is shown as one or more tables."""

    @abstractmethod
    def summaries(self) -> list[Summary]:
        """The tables, rounded for reading, with the words around them."""

    def __repr__(self) -> str:
        return "\n\n".join(repr(summary) for summary in self.summaries())

    def to_markdown(self) -> str:
        """GitHub-flavoured Markdown."""
        return "\n\n".join(summary.to_markdown() for summary in self.summaries())

    def to_latex(self) -> str:
        """A fragment for the packages booktabs and longtable."""
        return "\n\n".join(summary.to_latex() for summary in self.summaries())

    def to_html(self) -> str:
        """A fragment for a notebook or a page."""
        return "".join(summary.to_html() for summary in self.summaries())

    _repr_html_ = to_html


def metric_name(metric: str) -> str:
    return _NAMES.get(metric, metric.replace("_", " ").capitalize())


def rounded(x: float | None) -> str:
    """Three decimals, or two digits where the figure is small, as a rare event's Brier score is."""
    if x is None:
        return ""
    return f"{x:z.{3 + sum(5e-6 < abs(x) < limit for limit in (0.01, 0.001))}f}"


def between(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{low:z.3f} to {high:z.3f}"


def table(
    title: str, header: list[str], rows: Iterable[list[str]], footnotes: Iterable[str] = ()
) -> Summary:
    """A table with no facts before it. Each row starts with its name."""
    section = Section(None, [Row(name, "", cells) for name, *cells in rows])
    return Summary(title, [], [], [], header, [section], list(footnotes))


def event_name(outcome: Outcome) -> str:
    """Of a binary model."""
    return outcome.label if outcome.trials else f"{outcome.label} = {outcome.names[1]}"


def split_names(outcome: Outcome) -> list[str]:
    if outcome.family == "ordinal":
        return [f"above {name}" for name in outcome.names[:-1]]
    return outcome.names[1:] if outcome.family == "binary" else outcome.names


def facts(state: ModelState, judged: Judged, n_clusters: int) -> list[tuple[str, str]]:
    outcome, totals, sampling = state.outcome, judged.totals, judged.sampling
    size, total = count(judged.n_rows, "row"), totals.sum()
    if outcome.trials or sampling.weights:
        size = f"{amount(total)} {'trials' if outcome.trials else 'observations'} in {size}"
    if weights := sampling.weights or sampling.sampling_weights:
        size += f", weighted by {weights}"
    if sampling.cluster:
        size += f", in {count(n_clusters, 'cluster')} of {sampling.cluster}"
    if outcome.family == "binary":
        event = "success" if outcome.trials else event_name(outcome)
        share = f"{100 * totals[1] / total:.3g}%"
        size += f"; {event} in " + (share if judged.is_survey else f"{amount(totals[1])} ({share})")
    return [("Formula", " ".join(state.formula.split())), ("Data", size)]


def undefined(outcome: Outcome, totals: Floats, metrics: pl.DataFrame) -> list[str]:
    """Why a figure that the family has is absent."""
    figures = {row["metric"]: row for row in metrics.iter_rows(named=True)}
    absent = [name for name, n in zip(outcome.names, totals, strict=True) if not n]
    if len(absent) == len(outcome.names) - 1:
        only = outcome.names[totals.argmax()]
        return [f"Every row has {outcome.label} = {only}. AUC and calibration need two classes."]
    said = [f"No row has {quoted(absent)}, so the AUC is of the other classes."] * bool(absent)
    if figures["auc"]["conf_low"] is None:
        said.append("The AUC has no interval: that needs two rows of each class, and two clusters.")
    if figures["calibration_slope"]["estimate"] is None:
        said.append(
            "There is no calibration slope, since the predictions are all alike or else put the "
            "classes in order without error."
        )
    return said


def metrics_summary(
    outcome: Outcome,
    metrics: pl.DataFrame,
    level: float,
    is_training: bool,
    facts: list[tuple[str, str]],
    notes: list[str],
) -> Summary:
    rows = [
        Row(metric_name(name), "", [rounded(x) or "undefined", between(*ends), rounded(baseline)])
        for name, x, *ends, baseline in metrics.rows()
    ]
    return Summary(
        title="Performance on the training rows" if is_training else "Performance",
        facts=facts,
        warnings=[TRAINING_WARNING] * is_training,
        notes=notes,
        header=["Metric", "Estimate", f"{100 * level:g}% CI", "No model"],
        sections=[Section(None, rows)],
        footnotes=[f"{_BASELINE} {_HOW_TO_READ[outcome.family]}"],
    )


def confusion_summary(state: ModelState, confusion: Floats) -> list[Summary]:
    names = state.outcome.names
    if len(names) > _MOST_CONFUSED:
        return []
    rule = "The likeliest class is predicted."
    if len(names) == 2:
        rule = f"The event is predicted at a probability of {state.threshold:.3g} or more."
    rows = ([name, *map(amount, cells)] for name, cells in zip(names, confusion, strict=True))
    heads = [f"Predicted {name}" for name in names] if len(names) <= 3 else names
    rule = "Columns are predictions. " * (len(names) > 3) + rule
    return [table("Confusion matrix", ["Observed", *heads], rows, [rule])]


def groups_summary(groups: pl.DataFrame, level: float) -> Summary:
    rows = (
        [str(i), amount(n), rounded(risk), rounded(rate), " to ".join(map(rounded, ends))]
        for i, (n, risk, rate, *ends) in enumerate(groups.rows(), 1)
    )
    header = ["Group", "Size", "Predicted", "Observed", f"{100 * level:g}% CI"]
    return table("Calibration, from the lowest risks to the highest", header, rows)


def classes_summary(outcome: Outcome, by_class: pl.DataFrame, level: float) -> Summary:
    later = ("average_precision", "calibration_slope", "calibration_intercept")
    rows = (
        [
            row["outcome"],
            amount(row["n"]),
            rounded(row["auc"]),
            between(row["auc_low"], row["auc_high"]),
            *("" if row[name] is None else f"{row[name]:z.3f}" for name in later),
        ]
        for row in by_class.iter_rows(named=True)
    )
    header = [outcome.label, "n", "AUC", f"{100 * level:g}% CI", "AP", "Slope", "Intercept"]
    title = "At each cut" if outcome.family == "ordinal" else "Each class against the rest"
    key = "AP is average precision. The slope and the intercept are those of calibration."
    return table(title, header, rows, [key])


def gains_summary(gains: pl.DataFrame) -> Summary:
    def percent(share: float | None) -> str:
        return "" if share is None else f"{share:.1%}"

    rows = (
        [
            str(row["decile"]),
            f"{rounded(row['probability_low'])} to {rounded(row['probability_high'])}",
            amount(row["rows"]),
            amount(row["events"]),
            rounded(row["rate"]),
            "" if row["lift"] is None else f"{row['lift']:.2f}",
            percent(row["cumulative_rows"]),
            percent(row["cumulative_events"]),
        ]
        for row in gains.iter_rows(named=True)
    )
    header = ["Decile", "Probability", "Rows", "Events", "Rate", "Lift", "Reached", "Found"]
    key = (
        "Lift is the rate over that of all rows. Down to each decile, 'Reached' is the share of "
        "the rows, and 'Found' that of the events. Tied rows share a decile."
    )
    return table("Gains, from the highest risks to the lowest", header, rows, [key])


def costs_summary(state: ModelState, costs: pl.DataFrame) -> Summary:
    assert state.costs is not None
    rows = (
        [rule.capitalize(), *map(amount, amounts), rounded(each)]
        for rule, *amounts, each in costs.rows()
    )
    header = ["Rule", "False positives", "False negatives", "Cost", "Per row"]
    key = "A false positive costs {:,.12g}, and a false negative {:,.12g}.".format(*state.costs)
    return table(f"Cost at the threshold of {state.threshold:.3g}", header, rows, [key])


def resampling(state: ModelState, judged: Judged, drawn: int, fitted: int, seed: int) -> list[str]:
    cluster, unit = judged.sampling.cluster, "rows"
    if cluster is not None:
        unit = f"whole clusters of {cluster}"
    elif judged.in_memory.repeats:
        unit = "the observations that the rows count"
    said = [f"The model was fitted again to {count(drawn, 'resample')} of {unit} (seed {seed})."]
    if state.penalty is not None and state.penalty.folds is not None:
        said.append("Cross-validation chose C anew in each.")
    if fitted < drawn:
        said.append(
            f"{drawn - fitted:,} of them lacked a class of the outcome or did not converge, and "
            "were left out."
        )
    return said


def validation_summary(figures: pl.DataFrame, notes: list[str]) -> Summary:
    shown = figures.select("metric", "apparent", "optimism", "corrected")
    rows = [
        Row(metric_name(name), "", [rounded(x) or "undefined" for x in values])
        for name, *values in shown.rows()
    ]
    footnotes = [
        "'Apparent' is on the training rows. 'Corrected' is what to expect on new rows from the "
        "same population. Choices made after seeing the data, as of terms, are not corrected for."
    ]
    most = figures["resamples"].max()
    footnotes += [
        f"The {metric_name(name).lower()} was defined in {count(n, 'resample')}."
        for name, n in figures.select("metric", "resamples").rows()
        if n != most
    ]
    header = ["Metric", "Apparent", "Optimism", "Corrected"]
    title = "Performance corrected for optimism"
    return Summary(title, [], [], notes, header, [Section(None, rows)], footnotes)
