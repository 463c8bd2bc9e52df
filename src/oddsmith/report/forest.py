"""The forest plot."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from rich.cells import cell_len

from oddsmith.errors import OddsmithError
from oddsmith.report.canvas import COLOURS, INK, MUTED, finish, new_axes, short, subtitle
from oddsmith.report.ratios import Line, RatioTable, Scale

_WEAK = "#8a96a5"


def forest(table: RatioTable, level: float, axes: Axes | None = None) -> Figure:
    lines, scale = table.lines, table.axis
    if not any(line.ratio is not None for line in lines):
        raise OddsmithError(
            "The model has no odds ratio to draw. For a spline, use plot.effect(column)."
        )
    names = [_name(line) for line in lines]
    figures = [_figures(line) for line in lines]
    widths = [max(map(cell_len, texts)) for texts in (names, figures)]
    axes = axes or new_axes((3.6 + 0.075 * sum(widths), 1.0 + 0.25 * len(lines)))[0]
    for y, line in enumerate(lines):
        _draw(axes, y, line, scale)
    axes.axvline(1, color=MUTED, linewidth=0.9, zorder=1)
    axes.set(
        xscale="log", xlim=(scale.low / 1.08, scale.high * 1.08), ylim=(len(lines) - 0.4, -0.6)
    )
    axes.set_xticks(scale.ticks, [f"{tick:g}" for tick in scale.ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("Odds ratio" + f" ({100 * level:g}% CI)" * table.has_intervals)
    axes.set_yticks(range(len(lines)), names, ha="left")
    axes.tick_params(axis="y", length=0, pad=8 + 5.4 * widths[0])
    axes.grid(False, axis="y")
    axes.spines["left"].set_visible(False)
    across = axes.get_yaxis_transform()
    for y, (line, label) in enumerate(zip(lines, axes.get_yticklabels(), strict=True)):
        if line.kind == "heading":
            label.set(color=COLOURS[0])
        axes.text(1.03, y, figures[y], transform=across, va="center", size=9, color=INK)
    if table.n_shown < table.n_ratios:
        subtitle(axes, f"The {table.n_shown} strongest of {table.n_ratios:,} odds ratios")
    return finish(axes)


def _name(line: Line) -> str:
    name = short(line.name, 44 if line.kind == "heading" else 30)
    return "    " * (line.kind == "level") + f"{name} {line.step}".rstrip()


def _figures(line: Line) -> str:
    interval = f" ({line.interval_text})" if line.interval_text else ""
    return line.remark or line.ratio_text + interval


def _draw(axes: Axes, y: int, line: Line, scale: Scale) -> None:
    if line.ratio is None:
        return
    colour = COLOURS[0] if not line.look else _WEAK
    ends = (line.ratio,) * 2 if line.low is None or line.high is None else (line.low, line.high)
    low, high = (min(max(end, scale.low), scale.high) for end in ends)
    axes.plot([low, high], [y, y], color=colour, linewidth=1.6)
    for x, is_cut, marker in ((low, ends[0] < low, "<"), (high, ends[1] > high, ">")):
        if is_cut:
            axes.plot(x, y, marker, color=colour, markersize=5)
    if scale.holds(line.ratio):
        face = "white" if line.look == "reference" else colour
        axes.plot(line.ratio, y, "o", color=colour, markerfacecolor=face, markersize=5.5)
