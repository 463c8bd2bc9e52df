"""How the coefficients and the held-out loss change with the penalty."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator

from oddsmith import solve
from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.inference.sample import Sample
from oddsmith.model.state import ModelState
from oddsmith.progress import progress_bar
from oddsmith.report.canvas import COLOURS, INK, MUTED, finish, legend, new_axes, short, subtitle

STEPS = 24
_MOST_LINES = 150


def path(state: ModelState, sample: Sample | None) -> Figure:
    """The coefficients need the training rows. The held-out losses are kept in the model."""
    if (penalty := state.penalty) is None:
        raise OddsmithError(
            'This model has no penalty, so it has no path. Fit it with method="lasso", "ridge" or '
            '"elastic-net".'
        )
    if sample is None and penalty.tried is None:
        raise OddsmithError(
            "A saved model keeps no rows to refit, and this one's C was given rather than "
            "cross-validated. Call plot.path() on the result of fit()."
        )
    heights = [2] * (sample is not None) + [1] * (penalty.tried is not None)
    panels = new_axes((6.4, 4.8 if len(heights) == 2 else 3.4), heights)
    if sample is not None:
        _draw_coefficients(panels[0], sample)
    if penalty.tried is not None:
        Cs, loss, error = penalty.tried
        panels[-1].fill_between(Cs, loss - error, loss + error, color=MUTED, alpha=0.15, lw=0)
        panels[-1].plot(Cs, loss, color=INK, linewidth=1.2, marker="o", markersize=3)
        panels[-1].set_ylabel("Held-out log loss")
    for axes in panels:
        axes.axvline(penalty.C, color=INK, linewidth=0.9, linestyle="--")
    panels[-1].set(xscale="log", xlabel="C (the penalty weakens to the right)")
    least, most = panels[-1].get_xlim()
    panels[-1].xaxis.set_major_locator(LogLocator(subs=(1, 3) if most < 3000 * least else (1,)))
    panels[-1].xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    panels[-1].tick_params(which="minor", labelbottom=False)
    how = "" if penalty.folds is None else f", chosen by {penalty.folds}-fold cross-validation"
    subtitle(panels[0], f"Dashed: C = {penalty.C:.3g}{how}")
    return finish(*panels)


def coefficient_path(sample: Sample) -> tuple[Floats, Floats]:
    """Values of C around the model's own, and at each the standardised (columns, predictors)."""
    given, setup = sample.state.penalty, sample.setup
    assert given is not None
    scales = given.scales[setup.positions]
    penalty = solve.Penalty(given.C, given.l1_ratio, scale=scales)
    strongest = min(solve.default_Cs(setup.problem, penalty, 1)[0], given.C / 10)
    weakest = 10 * given.C if given.tried is None else given.tried[0, -1]
    Cs = np.union1d(np.geomspace(strongest, weakest, STEPS - 1), [given.C])
    steps = []
    with progress_bar("Following the path") as report:
        for solution in solve.solve_path(setup.problem, map(penalty.at, Cs)):
            steps.append(setup.in_model_order(solution.coefficients * scales[:, None]))
            report(len(steps) / len(Cs))
    return Cs, np.array(steps)


def _draw_coefficients(axes: Axes, sample: Sample) -> None:
    state = sample.state
    assert state.penalty is not None
    Cs, steps = coefficient_path(sample)
    width, lines = steps.shape[2], steps.reshape(len(Cs), math.prod(steps.shape[1:])).T
    chosen = abs(lines[:, np.searchsorted(Cs, state.penalty.C)])
    strongest = np.lexsort((-abs(lines[:, -1]), -chosen))[:_MOST_LINES]
    faint = [np.column_stack([Cs, lines[i]]) for i in strongest[len(COLOURS) :]]
    axes.add_collection(LineCollection(faint, colors=MUTED, linewidths=0.5, alpha=0.3))
    entries = []
    for i, colour in zip(strongest, COLOURS, strict=False):
        name = short(state.encoding.column_names[i // width], 24)
        if width > 1:
            name = f"{short(name, 18)} ({short(state.outcome.names[i % width], 10)})"
        entries.append((axes.plot(Cs, lines[i], color=colour, linewidth=1.5)[0], name))
    if entries:
        legend(axes, entries, loc="upper left", bbox_to_anchor=(1, 1))
    axes.set_ylabel("Standardised coefficient")
