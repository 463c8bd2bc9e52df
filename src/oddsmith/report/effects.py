"""Predicted probability as one column varies, with its confidence band."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from rich.cells import cell_len

from oddsmith.arrays import Floats
from oddsmith.assessment.wording import event_name
from oddsmith.errors import OddsmithError
from oddsmith.inference.layouts import printable
from oddsmith.inference.ratios import is_curve
from oddsmith.model.scoring import Scorer
from oddsmith.model.state import ModelState
from oddsmith.report.canvas import COLOURS, INK, MUTED, finish, legend, new_axes, short, subtitle
from oddsmith.report.ratios import term_columns
from oddsmith.report.settings import Column, Settings
from oddsmith.tables.rows import Rows, take
from oddsmith.tables.wording import listing

_MOST_LEVELS, _MOST_PARTNER_LEVELS, _MOST_LISTED = 10, 6, 4


class Curve(NamedTuple):
    """The band is NaN for a penalised model."""

    label: str
    probability: Floats
    low: Floats
    high: Floats


class Effects:
    """Draws a model's effect plots. `rows` are its training rows, if they are at hand."""

    def __init__(self, state: ModelState, rows: Rows | None, level: float) -> None:
        self.state, self.has_rows, self.level = state, rows is not None, level
        self.settings = Settings(state.encoding, rows)
        self.has_bands = state.estimates.covariance is not None
        self.scorer = Scorer(state, level=level) if self.has_bands else Scorer(state)

    def plot(
        self,
        name: str,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        axes: Axes | None = None,
    ) -> Figure:
        column = self.settings.find(name)
        fixed = {(c := self.settings.find(key)).name: c.read(x) for key, x in (at or {}).items()}
        partner = self._partner(column, fixed) if by is None else self.settings.find(by)
        if by is not None and (partner is column or self.state.outcome.family != "binary"):
            raise OddsmithError(
                "`by` takes another column, and a binary model: beyond two classes the curves are "
                "the classes. Fix the other column with `at` instead."
            )
        grid = self._grid(column)
        curves = list(self._curves(column, grid, partner, self.settings.typical | fixed))
        axes = axes or new_axes((4.8 + 0.9 * (len(curves) > 1), 3.6))[0]
        draw = _draw_lines if column.levels is None else _draw_points
        handles = draw(axes, column, grid, curves, self._measure())
        if len(curves) > 1:
            title = short(self.state.outcome.label if partner is None else partner.name, 20)
            entries = [(h, short(c.label, 16)) for h, c in zip(handles, curves, strict=True)]
            legend(axes, entries, title=title, loc="upper left", bbox_to_anchor=(1, 1))
        subtitle(axes, self._caption({column.name, partner and partner.name}, fixed))
        return finish(axes)

    def strongest(self, most: int) -> list[str]:
        """The columns most worth a plot, in the model's order."""
        strengths, columns = _strengths(self.state), self.settings.columns
        chosen: dict[str, Column | None] = {}
        for name in sorted(strengths, key=lambda name: -strengths[name]):
            if len(chosen) == most or not strengths[name] > 0:
                break
            partner = self._partner(columns[name], {})
            # Two columns that interact share one plot, along the one that is a quantity.
            if partner is not None and chosen.get(partner.name) is columns[name]:
                if columns[name].levels is not None or partner.levels is None:
                    continue
                del chosen[partner.name]
            chosen[name] = partner
        return [name for name in strengths if name in chosen]

    def has_legend(self, name: str) -> bool:
        is_binary = self.state.outcome.family == "binary"
        return not is_binary or self._partner(self.settings.find(name), {}) is not None

    def gallery(self, names: list[str], size: tuple[float, float]) -> list[Figure]:
        """Small plots on one scale of probability, so that the effects can be compared."""
        panels = [new_axes(size)[0] for _ in names]
        scales = []
        for name, axes in zip(names, panels, strict=True):
            self.plot(name, axes=axes)
            is_curve = self.settings.columns[name].levels is None
            (axes.set_xlabel if is_curve else axes.set_ylabel)("")
            axes.set_title(_heading(self.settings.columns[name]), loc="left", size=10, color=INK)
            scales.append(axes.set_ylim if is_curve else axes.set_xlim)
        top = max((scale()[1] for scale in scales), default=1)
        for scale in scales:
            scale(0, top)
        return list(map(finish, panels))

    def _partner(self, column: Column, fixed: Mapping[str, Any]) -> Column | None:
        """A column that this one interacts with, since no single curve could then be right."""
        encoding = self.state.encoding
        if self.state.outcome.family != "binary":
            return None
        for term in encoding.terms:
            names = term_columns(encoding, term) if len(term.factors) > 1 else []
            for name in names if column.name in names else ():
                other = self.settings.columns[name]
                is_few = len(other.levels or ()) <= _MOST_PARTNER_LEVELS
                if other is not column and name not in fixed and is_few:
                    return other
        return None

    def _grid(self, column: Column, most: int = _MOST_LEVELS) -> list[Any]:
        if column.levels is None:
            return list(column.sweep())
        commonest = np.argsort(-column.sizes(), kind="stable")[:most]
        return [column.levels[i] for i in sorted(commonest)]

    def _curves(
        self, column: Column, grid: list[Any], partner: Column | None, held: dict[str, Any]
    ) -> Iterator[Curve]:
        if partner is None:
            yield from self._score(column, grid, held)
            return
        values = self._grid(partner, len(COLOURS))
        if partner.levels is None:
            quartiles = partner.quantiles(np.array([0.25, 0.5, 0.75]))
            digits = 2 - int(np.floor(np.log10(np.ptp(values) or 1)))
            values = np.unique(quartiles.round(digits)).tolist()
        for value in values:
            (curve,) = self._score(column, grid, held | {partner.name: value})
            yield curve._replace(label=partner.show(value))

    def _score(self, column: Column, grid: list[Any], held: dict[str, Any]) -> Iterator[Curve]:
        n, outcome = len(grid), self.state.outcome
        first = np.zeros(n, dtype=np.intp)
        columns = {
            name: take(each.values([held[name]]), first)
            for name, each in self.settings.columns.items()
        }
        table = self.scorer.score(columns | {column.name: column.values(grid)}, n).table
        largest = np.argsort(-np.array(self.state.statistics.class_counts), kind="stable")
        names = [outcome.names[k] for k in sorted(largest[: len(COLOURS)])]
        for name in [None] if outcome.family == "binary" else names:
            keys = (
                key if name is None else f"{key}[{name}]"
                for key in ("probability", "conf_low", "conf_high")
            )
            values = (table[k].to_numpy() if k in table else np.full(n, np.nan) for k in keys)
            yield Curve(name or "", *values)

    def _measure(self) -> str:
        outcome = self.state.outcome
        if outcome.family != "binary":
            some = f" ({len(COLOURS)} largest classes)" * (len(outcome.levels) > len(COLOURS))
            return f"Probability{some}"
        event = event_name(outcome)
        return f"Probability of {printable(event) if cell_len(event) <= 18 else 'the event'}"

    def _caption(self, varied: set[Any], fixed: dict[str, Any]) -> str:
        columns, said = self.settings.columns, []
        others = {k: x for k, x in (self.settings.typical | fixed).items() if k not in varied}
        listed = (
            others if len(others) <= _MOST_LISTED else {k: others[k] for k in fixed if k in others}
        )
        if listed:
            pairs = (f"{short(k, 20)} = {short(columns[k].show(x), 20)}" for k, x in listed.items())
            said.append(f"At {listing(pairs)}.")
        if len(listed) < len(others):
            usual = "median or commonest" if self.has_rows else "mid-range or reference"
            said.append(f"Other columns are at their {usual} value.")
        said += [f"With {100 * self.level:g}% CI."] * self.has_bands
        return textwrap.fill(" ".join(said), 48)


def _strengths(state: ModelState) -> dict[str, float]:
    """For each column, its terms' largest z; under a penalty, their spread of the log-odds.

    A spline's column comes before all others, since the table of odds ratios cannot show it.
    """
    encoding, estimates = state.encoding, state.estimates
    if state.penalty is not None:
        sizes = abs(estimates.coefficients) * state.penalty.scales
    else:
        errors = np.sqrt(estimates.variances[:, estimates.intercepts.shape[1] :])
        sizes = abs(estimates.coefficients) / np.where(errors > 0, errors, np.inf)
    strengths: dict[str, float] = {}
    for term, span in zip(encoding.terms, encoding.spans, strict=True):
        size = sizes[:, span].max(initial=0.0)
        if (
            state.penalty is not None
            and (tally := state.tallies.get(encoding.label(term))) is not None
        ):
            size = np.sqrt(np.average(sizes[:, span] ** 2, axis=1, weights=tally.sum(axis=1))).max()
        size *= 1e6 if is_curve(encoding, term) else 1
        for name in term_columns(encoding, term):
            strengths[name] = max(strengths.get(name, 0.0), size)
    return strengths


def _heading(column: Column) -> str:
    if (n_levels := len(column.levels or ())) > _MOST_LEVELS:
        return f"{short(column.name, 14)} ({_MOST_LEVELS} of {n_levels:,})"
    return short(column.name, 28)


def _draw_lines(
    axes: Axes, column: Column, grid: list[Any], curves: list[Curve], measure: str
) -> list[Any]:
    def place(x: Any) -> Any:
        is_time = column.input.type.kind == "time"
        return (np.array(x) * 86400).astype("datetime64[s]") if is_time else np.array(x)

    handles, opacity = [], 0.18 if len(curves) == 1 else 0.11
    for curve, colour in zip(curves, COLOURS, strict=False):
        axes.fill_between(place(grid), curve.low, curve.high, color=colour, alpha=opacity, lw=0)
        handles += axes.plot(place(grid), curve.probability, color=colour, linewidth=1.8)
    if column.seen is not None:
        marks = place(np.unique(column.quantiles(np.linspace(0.005, 0.995, 100))))
        rug = axes.get_xaxis_transform()
        axes.plot(marks, np.zeros(len(marks)), "|", c=MUTED, ms=10, mew=0.6, transform=rug)
    if column.input.type.kind == "time":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    axes.margins(x=0)
    axes.locator_params(axis="y", nbins=5)
    axes.set(xlabel=_heading(column), ylabel=measure, ylim=(0, min(1, axes.get_ylim()[1])))
    return handles


def _draw_points(
    axes: Axes, column: Column, grid: list[Any], curves: list[Curve], measure: str
) -> list[Any]:
    handles, gap = [], min(0.16, 0.7 / len(curves))
    size = 5.5 if len(grid) * len(curves) < 30 else 3.5
    for i, (curve, colour) in enumerate(zip(curves, COLOURS, strict=False)):
        y = np.arange(len(grid)) + gap * (i - (len(curves) - 1) / 2)
        axes.hlines(y, curve.low, curve.high, color=colour, linewidth=1.4)
        handles += axes.plot(curve.probability, y, "o", color=colour, markersize=size)
    axes.set_yticks(range(len(grid)), [short(column.show(level), 18) for level in grid])
    axes.grid(False, axis="y")
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel=measure, ylabel=_heading(column), ylim=(len(grid) - 0.5, -0.5))
    axes.set_xlim(0, min(1, 1.05 * axes.get_xlim()[1]))
    return handles
