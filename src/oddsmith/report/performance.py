"""The ROC curve, the calibration curve, and the plot of influential rows."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oddsmith.assessment.evaluation import Evaluation
from oddsmith.assessment.measures import Split
from oddsmith.assessment.wording import between
from oddsmith.errors import OddsmithError
from oddsmith.probabilities import sigmoid
from oddsmith.report.canvas import COLOURS, INK, MUTED, finish, legend, new_axes, short, subtitle
from oddsmith.tables.wording import count

_SQUARE = (4.4, 4.2)
_MOST_DOTS, _NAMED_ROWS = 600, 3


def roc(evaluation: Evaluation, axes: Axes | None = None) -> Figure:
    axes = axes or new_axes(_SQUARE)[0]
    splits, entries = _shown(evaluation), []
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=0.8, linestyle="--")
    for split, colour in zip(splits, COLOURS, strict=False):
        assert split.roc is not None
        rates = split.roc["false_positive_rate"], split.roc["true_positive_rate"]
        (line,) = axes.plot(*rates, color=colour, linewidth=1.7, clip_on=False)
        if split.figures:
            label = f"{short(split.name, 20)}: AUC {split.figures['auc']:.3f}"
        else:
            axes.fill_between(*rates, color=colour, alpha=0.07, linewidth=0)
            label = f"AUC {evaluation.auc:.3f}"
            if evaluation.auc_interval:
                label += f" ({100 * evaluation.level:g}% CI {between(*evaluation.auc_interval)})"
        entries.append((line, label))
    legend(axes, entries, loc="lower right")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 - specificity", ylabel="Sensitivity")
    subtitle(axes, _source("ROC curve", evaluation, len(splits)))
    return finish(axes)


def calibration(evaluation: Evaluation, axes: Axes | None = None) -> Figure:
    axes = axes or new_axes(_SQUARE)[0]
    splits, entries = _shown(evaluation), []
    tops = (
        max(s.groups["conf_high"].to_numpy().max(), sigmoid(s.slivers.log_odds)[-1]) for s in splits
    )
    top, is_alone = min(1.0, 1.08 * max(tops)), len(evaluation.splits) == 1
    (ideal,) = axes.plot([0, top], [0, top], color=MUTED, linewidth=0.8, linestyle="--")
    for split, colour in zip(splits, COLOURS, strict=False):
        _, risk, rate, low, high = split.groups.to_numpy().T
        axes.vlines(risk, low, high, color=colour, linewidth=1, alpha=0.6 if is_alone else 0.3)
        (dots,) = axes.plot(risk, rate, "o", color=colour, markersize=4, clip_on=False)
        groups = f"Groups of rows, with {100 * evaluation.level:g}% CI"
        entries.append((dots, groups if is_alone else short(split.name, 20)))
        if (smooth := split.slivers.smooth()) is not None:
            (curve,) = axes.plot(*smooth, color=INK if is_alone else colour, linewidth=1.1)
            entries += [(curve, "Smooth curve")] * is_alone
    if is_alone:
        risks = sigmoid(splits[0].slivers.log_odds)
        axes.plot(risks, 0 * risks, "|", color=MUTED, alpha=0.5, markersize=12, mew=0.7)
    legend(axes, [*entries, (ideal, "Perfect")], loc="lower right", bbox_to_anchor=(1, 0.03))
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted probability", ylabel="Observed rate")
    subtitle(axes, _source("Calibration", evaluation, len(splits)))
    return finish(axes)


def _shown(evaluation: Evaluation) -> list[Split]:
    """As many as there are colours: the largest classes, or evenly spread cuts."""
    splits = [split for split in evaluation.splits if split.roc is not None]
    if not splits:
        raise OddsmithError("These rows are all of one class, and the curve needs two.")
    if len(splits) <= len(COLOURS):
        return splits
    if evaluation.average_precision is None:
        return [splits[i] for i in np.linspace(0, len(splits) - 1, len(COLOURS)).astype(int)]
    largest = np.argsort([-split.figures["n"] for split in splits], kind="stable")
    return [splits[i] for i in sorted(largest[: len(COLOURS)])]


def _source(what: str, evaluation: Evaluation, n_shown: int) -> str:
    rows = count(evaluation.n_rows, "training row" if evaluation.on_training_rows else "row")
    some = f" ({n_shown} of {len(evaluation.splits):,} curves)"
    return f"{what} on {rows}" + some * (n_shown < len(evaluation.splits))


def influence(rows: pl.DataFrame) -> Figure:
    """Residuals against leverage, from `diagnostics().rows`. Larger dots move the fit more."""
    (axes,) = new_axes()
    rows = rows.drop_nulls("cooks_distance").filter(pl.col("cooks_distance").is_finite())
    shown = rows.top_k(_MOST_DOTS // 2, by="cooks_distance").sort("cooks_distance", descending=True)
    others = rows.sample(min(rows.height, _MOST_DOTS), seed=0)
    shown = pl.concat([shown, others]).unique("row", maintain_order=True)
    x, y, cook = shown.select("leverage", "deviance_residual", "cooks_distance").to_numpy().T
    # A few sizes, since a vector file repeats a dot's outline for each size.
    sizes = np.ceil(2.5 + 8 * np.sqrt(cook / (cook.max() or 1)))
    for size in np.unique(sizes):
        dots = x[sizes == size], y[sizes == size]
        axes.plot(*dots, "o", color=COLOURS[0], alpha=0.35, markersize=size, markeredgewidth=0)
    places = np.column_stack([x / (np.ptp(x) or 1), y / (np.ptp(y) or 1)])
    for i, row in enumerate(shown["row"][:_NAMED_ROWS]):
        if (abs(places[:i] - places[i]) > [0.18, 0.06]).any(axis=1).all():
            name = axes.annotate(f"{row + 1:,}", (x[i], y[i]), (0, 7), textcoords="offset points")
            name.set(size=8, color=INK, horizontalalignment="center")
    axes.margins(0.08)
    axes.set(xlabel="Leverage", ylabel="Deviance residual")
    axes.locator_params(axis="x", nbins=5)
    some = f", for {shown.height:,} of the rows" * (shown.height < rows.height)
    subtitle(axes, f"Area shows Cook's distance{some}")
    return finish(axes)
