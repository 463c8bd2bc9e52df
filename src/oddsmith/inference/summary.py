"""What a summary says. `layouts` sets it out for a terminal, a notebook, Markdown or LaTeX."""

import itertools
from collections import Counter
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.inference.figures import figures, penalised_figures, round_step
from oddsmith.inference.layouts import Row, Section, Summary
from oddsmith.inference.ratios import exponentiated, log_ratio_numbers
from oddsmith.inference.wald import intercept_names, is_profiled, table_order
from oddsmith.model.state import ModelState
from oddsmith.tables.expressions import names_in
from oddsmith.tables.terms import Basis, Categorical, Encoding, Matrix, Numeric
from oddsmith.tables.wording import count, listing

_MOST_ROWS = 500  # a longer table is cut to its strongest rows
_STRONGEST = 50
_NARROW = 20  # terms with so few columns are shown whole, if there is room
_FINEST, _COARSEST = 0.002, 10  # the log odds ratios that are readable as ratios
_TITLES = {
    "binary": "Logistic regression",
    "multinomial": "Multinomial logistic regression",
    "ordinal": "Ordinal logistic regression (proportional odds)",
}
_METHODS = {"ml": "maximum likelihood", "firth": "Firth's bias-reduced likelihood"}

Table = dict[str, Array]  # plain columns, since Polars' calls would be most of the time


def summarise(state: ModelState, level: float) -> Summary:
    table, cut = _shorten(state, _table(state, level))
    table, rescaled = _in_readable_steps(table)
    if state.penalty is None:
        header = ["Term", "Estimate", "Std. err.", "Odds ratio", f"{100 * level:g}% CI", "p"]
    else:
        header = ["Term", "Estimate", "Odds ratio"]
    return Summary(
        title=_TITLES[state.outcome.family],
        facts=facts(state),
        warnings=list(state.warnings),
        notes=list(state.notes),
        header=header,
        sections=_sections(state, table),
        footnotes=[
            *cut,
            *rescaled,
            *_references(state),
            *how_to_read(state, level),
            _goodness(state),
        ],
    )


def facts(state: ModelState) -> list[tuple[str, str]]:
    errors = [("Errors", words)] if (words := state.errors.words) else []
    return [
        ("Formula", " ".join(state.formula.split())),
        *_outcome(state),
        *_method(state),
        *errors,
        *_decision(state),
    ]


def _decision(state: ModelState) -> list[tuple[str, str]]:
    text = f"the event, at a probability of {state.threshold:.3g} or more"
    if state.costs is not None:
        text += "; a false positive costs {:,.10g} and a false negative {:,.10g}".format(
            *state.costs
        )
    return [("Predicts", text)] if state.costs or state.threshold != 0.5 else []


def _outcome(state: ModelState) -> list[tuple[str, str]]:
    outcome, statistics = state.outcome, state.statistics
    counts, total = statistics.class_counts, sum(statistics.class_counts)
    size = count(statistics.n_rows, "row")
    if state.errors.survey and not outcome.trials:
        size += ", weighted"
    elif total != statistics.n_rows:
        unit = "trials" if outcome.trials else "weighted observations"
        size = f"{amount(total)} {unit} in {size}"
    if outcome.family == "binary":
        event = f"{outcome.label} = {outcome.names[1]} (against {outcome.names[0]})"
        if outcome.trials:
            event = f"{outcome.label} out of {outcome.trials}"
        share = f"{amount(counts[1])} ({100 * counts[1] / total:.3g}%)"
        return [("Event", event), ("Data", f"{size}; the event in {share}")]
    classes = [f"{name} ({amount(n)})" for name, n in zip(outcome.names, counts, strict=True)]
    if outcome.family == "ordinal":
        shown = classes if len(classes) <= 20 else [*classes[:10], "...", *classes[-10:]]
        return [("Outcome", f"{outcome.label}: {' < '.join(shown)}"), ("Data", size)]
    base = outcome.names[outcome.reference]
    described = f"{outcome.label}: {listing(classes, most=12)}; the reference is {base}"
    return [("Outcome", described), ("Data", size)]


def amount(n: float) -> str:
    return f"{n:,.0f}" if n % 1 == 0 or n > 1000 else f"{n:.4g}"


def _method(state: ModelState) -> list[tuple[str, str]]:
    text = _METHODS.get(state.method, state.method.replace("-", " "))
    if (penalty := state.penalty) is not None:
        text += f", l1_ratio = {penalty.l1_ratio:g}" * (state.method == "elastic-net")
        text += f", C = {penalty.C:.3g}"
        text += f" by {penalty.folds}-fold cross-validation" * (penalty.folds is not None)
    return [("Method", text), *([("Why", state.reason)] if state.reason else [])]


def _table(state: ModelState, level: float) -> Table:
    """A row a parameter, with what it needs of its term: its group, and its column's extent."""
    encoding, n_intercepts = state.encoding, state.estimates.intercepts.shape[1]
    ranges = {column.name: column.range for column in encoding.inputs}
    groups, extents, widths = [""], [0.0], [n_intercepts]
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        label = encoding.label(term)
        low, high = ranges.get(label) or (0.0, 0.0)
        is_plain = isinstance(encoding.factors[term.factors[0]], Numeric)
        groups.append(label if encoding.categoricals(term) else "")
        extents.append((high - low) * is_plain)
        widths.append(span.stop - span.start)
    order = table_order(state)
    table = {name: values[order] for name, values in log_ratio_numbers(state, level).items()}
    predictor, column = np.divmod(order, sum(widths))
    owner, strength = np.repeat(np.arange(len(widths)), widths)[column], table["statistic"]
    if state.penalty is not None:
        strength = table["estimate"] * np.append([1] * n_intercepts, state.penalty.scales)[column]
    return table | {
        "term": np.array(intercept_names(state) + encoding.column_names, object)[column],
        "predictor": predictor,
        "column": column,
        "is_intercept": owner == 0,
        "group": np.array(groups, object)[owner],
        "is_narrow": np.array(widths)[owner] <= _NARROW,
        "extent": np.array(extents)[owner],
        "strength": np.fmax(abs(strength), 0),
    }


def _in_readable_steps(table: Table) -> tuple[Table, list[str]]:
    """Per dollar an odds ratio prints as 1.00, and per unit of a tiny column as 1e45.

    Those are given for a round step instead, of about a tenth of the column's range.
    """
    column, extent = table["column"], table["extent"]
    sizes = np.zeros(column.max(initial=0) + 1)  # over all the classes
    for name in ("estimate", "conf_low", "conf_high"):
        np.fmax.at(sizes, column, abs(table[name]))
    size, steps = sizes[column], np.ones(len(column))
    is_fine = (size > 0) & (size < _FINEST) & (extent >= 1000)
    is_coarse = (size > _COARSEST) & (extent > 0) & (extent < 1)
    starred: dict[float, dict[str, None]] = {}
    for i in np.flatnonzero(is_fine | is_coarse):
        steps[i] = step = round_step(extent[i])
        starred.setdefault(step, {})[table["term"][i]] = None
    said = "; ".join(f"{step:,.10g} of {listing(x, most=len(x))}" for step, x in starred.items())
    table = exponentiated(table, steps) | {"step": steps}
    return table, [f"* The odds ratio is for {said}."] if said else []


def _shorten(state: ModelState, table: Table) -> tuple[Table, list[str]]:
    """Leave out a long table's zeros and weakest rows, and say so."""
    rows, said = np.arange(total := len(table["term"])), []
    if state.penalty is not None and state.penalty.l1_ratio > 0 and total > _STRONGEST:
        moves = np.fmax(abs(table["estimate"]), abs(table["odds_ratio"])) > 0
        rows = rows[table["is_intercept"] | moves]
        said.append(f"{total - len(rows):,} of {total:,} coefficients are zero, and not shown.")
    if len(rows) > _MOST_ROWS:
        whole = table["is_narrow"][rows] & (table["is_narrow"][rows].sum() <= _MOST_ROWS)
        ranked = rows[~whole][np.argsort(-table["strength"][rows[~whole]], kind="stable")]
        rows = np.union1d(rows[whole], ranked[:_STRONGEST])
        where = " in terms with many columns" * (len(rows) > _STRONGEST)
        said.append(
            f"Only the {_STRONGEST} strongest of {len(ranked):,} coefficients{where} are shown. "
            "coefficients() and --format csv give them all."
        )
    return {name: values[rows] for name, values in table.items()}, said


def _sections(state: ModelState, table: Table) -> list[Section]:
    outcome = state.outcome
    rows = (
        {name: None if x != x else x for name, x in zip(table, values, strict=True)}
        for values in zip(*(column.tolist() for column in table.values()), strict=True)
    )

    def heading(predictor: int, are_cuts: bool) -> str | None:
        if outcome.family != "multinomial":
            return "Cut points" if are_cuts else None
        return class_heading(state, outcome.levels[state.modelled[predictor]])

    def place(row: dict[str, Any]) -> tuple[int, bool]:
        return row["predictor"], outcome.family == "ordinal" and row["is_intercept"]

    return [
        Section(heading(*key), [_row(row, state) for row in members])
        for key, members in itertools.groupby(rows, place)
    ]


def class_heading(state: ModelState, level: Any) -> str:
    outcome = state.outcome
    k, against = outcome.levels.index(level), outcome.names[outcome.reference]
    role = "the reference" if k == outcome.reference else f"against {against}"
    return f"{outcome.label} = {outcome.names[k]} ({role})"


def _row(row: dict[str, Any], state: ModelState) -> Row:
    cells = figures(row) if state.penalty is None else penalised_figures(row)
    return Row(row["term"] + " *" * (row["step"] != 1), row["group"], cells)


def _references(state: ModelState) -> list[str]:
    encoding = state.encoding
    contrasted = dict.fromkeys(f for term in encoding.terms for f in term.contrasts)
    references = [
        factor.names[factor.reference]
        for factor in (encoding.factors[f] for f in contrasted)
        if isinstance(factor, Categorical)
    ]
    return [f"Reference levels: {listing(references, most=40)}."] if references else []


def entangled(encoding: Encoding) -> list[str]:
    """The columns in several factors, so that one factor cannot move while the others stay."""
    uses = Counter(
        name
        for factor in encoding.factors
        if not isinstance(factor, Matrix) and getattr(factor.expression, "op", "") != "missing"
        for name in names_in(factor.expression)
    )
    return [name for name, n in uses.items() if n > 1]


def _intervals(state: ModelState, level: float) -> list[str]:
    is_firth = state.method == "firth"
    if is_profiled(state, level):
        likelihood = "penalised likelihood" if is_firth else "likelihood"
        return [f"Intervals and p-values are from the profile of the {likelihood}."]
    if not is_firth:
        return []
    way_out = ' interval="profile" is better.' * (not state.errors.is_robust)
    return [f"Intervals and p-values are Wald's, which are rough for terms that separate.{way_out}"]


def how_to_read(state: ModelState, level: float) -> list[str]:
    encoding, said = state.encoding, _intervals(state, level)
    if state.outcome.family == "ordinal":
        said.append(f"An odds ratio above 1 makes a higher {state.outcome.label} more likely.")
    if any(len(term.factors) > 1 for term in encoding.terms):
        said.append(
            "A term that is in an interaction has its odds ratio where the other terms in it are "
            "0 or at their reference level; the interaction's ratio multiplies it."
        )
    if any(isinstance(factor, Basis) for factor in encoding.factors):
        said.append(
            "A spline's or polynomial's columns act together, and have no odds ratios. "
            "contrast() gives one between any two values."
        )
    if columns := entangled(encoding):
        said.append(
            f"Several terms move together with {listing(columns)}, so their odds ratios cannot "
            "be read alone. contrast() combines them."
        )
    if state.penalty is not None:
        said.append("A penalty shrinks the estimates, so they have no standard errors or p-values.")
    return said


def _goodness(state: ModelState) -> str:
    statistics = state.statistics
    kind = "Weighted log-likelihood" if state.errors.survey else "Log-likelihood"
    figures = {kind: statistics.log_likelihood, "AIC": statistics.aic, "BIC": statistics.bic}
    said = [f"{name} {x:z,.2f}" for name, x in figures.items() if x is not None]
    return ", ".join([*said, f"McFadden's R2 {statistics.mcfadden_r2:z.3f}."])
