"""Predicted probability as one column varies, with its confidence band."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.model.scoring import Scorer
from oddsmith.model.state import ModelState
from oddsmith.report.canvas import COLOURS, MUTED, finish, legend, new_axes, short, subtitle
from oddsmith.report.settings import Column, Settings
from oddsmith.tables.expressions import names_in
from oddsmith.tables.rows import Rows, take
from oddsmith.tables.terms import Matrix
from oddsmith.tables.wording import listing

_MOST_LEVELS, _MOST_PARTNER_LEVELS, _MOST_LISTED = 14, 6, 4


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
        explained: bool = True,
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
        axes = axes or new_axes((4.6, 3.6) if explained else (3.9, 2.9))[0]
        draw = _draw_lines if column.levels is None else _draw_points
        handles = draw(axes, column, grid, curves, self._measure())
        if len(curves) > 1:
            title = short(self.state.outcome.label if partner is None else partner.name, 20)
            entries = [(h, short(c.label, 16)) for h, c in zip(handles, curves, strict=True)]
            legend(axes, entries, title=title, loc="upper left", bbox_to_anchor=(1, 1))
        if explained:
            subtitle(axes, self._caption({column.name, partner and partner.name}, fixed))
        return finish(axes)

    def _partner(self, column: Column, fixed: Mapping[str, Any]) -> Column | None:
        """A column that this one interacts with, since no single curve could then be right."""
        encoding = self.state.encoding
        if self.state.outcome.family != "binary":
            return None
        for term in encoding.terms:
            factors = (encoding.factors[f] for f in term.factors)
            names = [
                n for f in factors if not isinstance(f, Matrix) for n in names_in(f.expression)
            ]
            for name in names if column.name in names and len(term.factors) > 1 else ():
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
        event = outcome.label if outcome.trials else f"{outcome.label} = {outcome.names[1]}"
        return f"Probability of {short(event, 22)}"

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
        return textwrap.fill(" ".join(said), 52)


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
        axes.locator_params(axis="x", nbins=5)
    axes.margins(x=0)
    axes.set(xlabel=short(column.name, 40), ylabel=measure, ylim=(0, min(1, axes.get_ylim()[1])))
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
    name, n_levels = short(column.name, 28), len(column.levels or ())
    if len(grid) < n_levels:
        name = f"{short(name, 16)} ({len(grid)} of {n_levels:,} levels)"
    axes.grid(False, axis="y")
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel=measure, ylabel=name, ylim=(len(grid) - 0.5, -0.5))
    axes.set_xlim(0, min(1, 1.05 * axes.get_xlim()[1]))
    return handles
