"""The report: one HTML file, with no script and nothing to fetch."""

import base64
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from oddsmith.assessment.evaluation import Evaluation
from oddsmith.assessment.validation import Validation
from oddsmith.inference.layouts import printable
from oddsmith.inference.sample import Sample
from oddsmith.model.state import ModelState
from oddsmith.report import path, performance, prose, tables
from oddsmith.report.analyses import Analyses
from oddsmith.report.canvas import east_asian_fonts, to_svg
from oddsmith.report.effects import Effects
from oddsmith.report.ratios import Ratios
from oddsmith.report.settings import ENOUGH_ROWS

_SHORT, _STRONGEST, _MOST_RATIOS, _MOST_EFFECTS = 60, 25, 1_000, 6
_LATIN = ["Segoe UI", "Helvetica Neue", "Roboto", "Noto Sans", "Liberation Sans", "Arial"]


class Request(NamedTuple):
    """`state` is the sample's, with the intervals that were asked for."""

    state: ModelState
    title: str | None
    per: Mapping[str, float] | None
    resamples: int | None
    level: float


class Image(NamedTuple):
    description: str
    base64: str


def render(
    sample: Sample, evaluation: Evaluation, validate: Callable[[int], Validation], request: Request
) -> str:
    state, level = request.state, request.level
    ratios = Ratios(state, level, request.per)
    resamples = request.resamples
    if resamples is None and not evaluation.on_training_rows:
        resamples = 0
    analyses = Analyses(sample, validate, resamples)
    names = [state.formula, request.title or "", *state.outcome.names, *state.encoding.column_names]
    fonts = ",".join(f'"{name}"' for name in _LATIN + east_asian_fonts("".join(names)))
    fonts += ",sans-serif"

    def image(figure: Figure, description: str) -> Image:
        return Image(description, base64.b64encode(to_svg(figure, fonts)).decode())

    is_short = ratios.count <= _SHORT
    return _template().render(
        title=request.title or prose.title(state),
        formula=" ".join(state.formula.split()),
        fonts=Markup(fonts),
        version=version("oddsmith"),
        percent=f"{100 * level:g}%",
        cards=list(prose.cards(state, evaluation, analyses)),
        modelled=list(prose.modelled(state)),
        findings=list(prose.findings(state, ratios, analyses, level)),
        cautions=sorted(prose.cautions(state, evaluation, analyses), key=lambda c: not c.is_grave),
        reading=list(prose.reading(state, level)),
        ratios=ratios.table(_SHORT if is_short else _STRONGEST),
        all_ratios=None if is_short else ratios.table(_MOST_RATIOS),
        **_effects(sample, level, image),
        **_performance(state, evaluation, analyses, image),
        **_penalty(sample, analyses, image),
        tests_notes=analyses.reasons["tests"],
        tests=list(tables.tests(sample, analyses)),
        **_diagnostics(state, analyses, image),
        coefficients=tables.coefficients(state, level),
    )


Embed = Callable[[Figure, str], Image]


def _effects(sample: Sample, level: float, image: Embed) -> dict[str, Any]:
    state = sample.state
    effects = Effects(state, sample.training.some_rows(ENOUGH_ROWS), level)
    names = effects.strongest(_MOST_EFFECTS)
    are_wide = len(names) in (1, 2, 4) or any(map(effects.has_legend, names))
    figures = effects.gallery(names, (4.6, 2.9) if are_wide else (3.1, 2.5))
    note = "Each plot varies one column, with the others at their median or commonest value."
    note += f" Bands and bars are {100 * level:g}% intervals." * effects.has_bands
    if len(names) == _MOST_EFFECTS < (n_columns := len(state.encoding.inputs)):
        note += f" These are the {len(names)} strongest of {n_columns:,} columns."
    return {
        "effects": [
            image(figure, f"Predicted probability against {name}")
            for figure, name in zip(figures, names, strict=True)
        ],
        "effects_note": note,
        "effects_are_wide": are_wide,
    }


def _performance(
    state: ModelState, evaluation: Evaluation, analyses: Analyses, image: Embed
) -> dict[str, Any]:
    is_binary, curves = state.outcome.family == "binary", []
    if evaluation.auc is not None:
        curves = [
            image(performance.roc(evaluation), "ROC curve"),
            image(
                performance.calibration(evaluation), "Observed rate against predicted probability"
            ),
        ]
    (metrics, decisions), details = tables.metrics(evaluation, analyses), evaluation.summaries()[1:]
    note = [prose.performance(evaluation, analyses, is_binary), *analyses.reasons["performance"]]
    return {
        "performance_note": " ".join(note),
        "metrics": metrics,
        "curves": curves,
        "is_binary": is_binary,
        # The plot shows a binary model's groups of risk.
        "performance_tables": [details[0], decisions] if is_binary else details,
        "use_tables": evaluation.summaries_of_use() if is_binary else [],
    }


def _penalty(sample: Sample, analyses: Analyses, image: Embed) -> dict[str, Any]:
    penalty, refits = sample.state.penalty, analyses.budget.allows_fits(path.STEPS)
    if penalty is None or not (refits or penalty.tried is not None):
        return {"path": None}
    said = ["A smaller C shrinks the coefficients more."]
    if penalty.tried is not None:
        said.append("Cross-validation chose the C with the least loss on rows that were held out.")
    if not refits:
        said.append("plot.path() adds the coefficients, which take longer to find.")
    figure = path.path(sample.state, sample if refits else None)
    return {"path": image(figure, "The path of the penalty"), "path_note": " ".join(said)}


def _diagnostics(state: ModelState, analyses: Analyses, image: Embed) -> dict[str, Any]:
    rows, influence = analyses.rows, None
    if rows is not None and rows["cooks_distance"].is_finite().any():
        influence = image(performance.influence(rows), "Residuals against leverage")
    return {
        "diagnostics_notes": analyses.reasons["diagnostics"],
        "collinearity": tables.collinearity(analyses),
        "unusual": tables.unusual(state, analyses),
        "influence": influence,
    }


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")
