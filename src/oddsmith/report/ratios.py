"""Odds ratios as the lines of a forest plot, for Matplotlib and for the page alike."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.inference.figures import p_value_figure, ratio_figures, round_step
from oddsmith.inference.odds import odds_table
from oddsmith.inference.ratios import is_curve
from oddsmith.inference.summary import amount, class_heading
from oddsmith.model.state import ModelState
from oddsmith.tables.selection import columns_of
from oddsmith.tables.terms import Categorical, Encoding, Matrix, Numeric, Term
from oddsmith.tables.wording import listing

_WIDEST = 1000  # a scale ends here at the latest, and an arrow marks what lies beyond
# From fine to coarse: the first series whose labels have room is used.
_TICKS = [
    *([round(1 + step * k, 3) for k in range(-7, 8)] for step in (0.001, 0.005, 0.02, 0.05, 0.1)),
    [0.5, 0.67, 0.8, 1, 1.25, 1.5, 2],
    [0.3, 0.5, 0.7, 1, 1.5, 2, 3],
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100],
    [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100],
    [0.001, 0.01, 0.1, 1, 10, 100, 1000],
]


class Line(NamedTuple):
    """`kind` is "heading" (a class), "name" (above its levels), "level", or "term" (alone)."""

    kind: str
    name: str
    step: str = ""
    counts: str = ""
    remark: str = ""
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    ratio_text: str = ""
    interval_text: str = ""
    p_text: str = ""
    look: str = ""


class Scale(NamedTuple):
    """A logarithmic axis."""

    low: float
    high: float
    ticks: list[float]

    @classmethod
    def of(cls, lines: list[Line]) -> Scale:
        """Wide enough for every estimate, and for the intervals that are not far wider still."""
        with np.errstate(divide="ignore"):
            logs = np.log(np.array([(x.ratio, x.low, x.high) for x in lines], float).reshape(-1, 3))
        estimates, ends = (np.append(x[~np.isnan(x)], 0.0) for x in (logs[:, 0], logs))
        reach = min(2 * max(abs(estimates).max(), np.median(abs(ends))), math.log(_WIDEST))
        low, high = max(ends.min(), -reach), min(ends.max(), reach)
        room = max(0.1 * (high - low), 1e-3)
        low, high = min(low, -room), max(high, room)
        for series in _TICKS:
            ticks = [tick for tick in series if low - 1e-9 <= math.log(tick) <= high + 1e-9]
            spans = math.log(series[0]) <= low * 0.75 and high * 0.75 <= math.log(series[-1])
            if spans and np.diff(np.log(ticks)).min(initial=np.inf) >= (high - low) / 7.5:
                break
        return cls(math.exp(low), math.exp(high), ticks)

    def holds(self, ratio: float) -> bool:
        return self.low * (1 - 1e-9) <= ratio <= self.high * (1 + 1e-9)

    def place(self, ratio: float) -> float:
        """In percent of the axis."""
        clipped = min(max(ratio, self.low), self.high)
        return round(100 * math.log(clipped / self.low) / math.log(self.high / self.low), 1)


class RatioTable(NamedTuple):
    """`counted` heads the column of counts, and is empty if there is none."""

    lines: list[Line]
    axis: Scale
    has_intervals: bool
    counted: str
    n_shown: int
    n_ratios: int
    notes: list[str]


class Finding(NamedTuple):
    change: str
    outcome: str
    ratio: str
    interval: str


class Ratios:
    """A model's table of odds ratios, with how strong each is."""

    def __init__(self, state: ModelState, level: float, per: Mapping[str, float] | None) -> None:
        self.state, encoding = state, state.encoding
        self.terms = {encoding.label(term): term for term in encoding.terms}
        if isinstance(per, Mapping | None):
            per = _readable_steps(encoding) | dict(per or {})
        table = odds_table(state, level, per)
        log_ratio = pl.col("odds_ratio").log().abs()
        if state.penalty is None:
            strength = log_ratio / (pl.col("conf_high") / pl.col("conf_low")).log()
        else:
            scales = dict(zip(encoding.column_names, state.penalty.scales.tolist(), strict=True))
            step = pl.col("level").str.extract(r"per ([\d,.e+-]+)$").str.replace_all(",", "")
            scale = pl.col("term").replace_strict(scales, default=1.0, return_dtype=pl.Float64)
            strength = log_ratio * scale / step.cast(pl.Float64, strict=False).fill_null(1)
            # A level moves the predictions only in the rows that have it.
            share = (pl.col("n") / sum(state.statistics.class_counts)).clip(0, 1)
            strength *= pl.when(share < 1).then((share * (1 - share)).sqrt()).otherwise(1)
        is_ratio = ~pl.col("reference") & pl.col("odds_ratio").is_not_null()
        self.rows = table.with_columns(strength=pl.when(is_ratio).then(strength.fill_nan(0)))
        self.removed: list[str] = []
        if state.penalty is not None and state.penalty.l1_ratio > 0:
            is_flat = (pl.col("strength").fill_null(0) == 0) & pl.col("odds_ratio").is_not_null()
            is_removed = is_flat.all().over("variable")
            self.removed = (
                self.rows.filter(is_removed)["variable"].unique(maintain_order=True).to_list()
            )
            self.rows = self.rows.filter(~is_removed)
        self.count = self.rows["strength"].count()

    def table(self, most: int) -> RatioTable:
        """The strongest `most`, in the model's order, each beside its reference level."""
        state, rows = self.state, self.rows
        if self.count > most:
            rank = pl.col("strength").rank("ordinal", descending=True)
            rows = rows.with_columns(
                kept=((rank <= most) & (pl.col("strength") > 0)).fill_null(False)
            )
            group = [name for name in ("outcome", "variable") if name in rows]
            rows = rows.filter(
                pl.col("kept") | (pl.col("reference") & pl.col("kept").any().over(group))
            )
        shown, lines = rows["strength"].count(), list(self._lines(rows))
        counted = "N" if state.outcome.family == "ordinal" else "Events / N"
        counted *= any(line.counts for line in lines)
        notes = []
        if shown < self.count:
            how = "standardised size" if state.penalty else "size against the interval's width"
            notes.append(f"These are the {shown:,} strongest of {self.count:,} ratios, by {how}.")
        if self.removed:
            notes.append(f"The penalty removed {listing(self.removed, most=20)}.")
        if counted and state.errors.survey:
            notes.append("The counts are without the survey weights.")
        if any(line.remark == "no ratio" for line in lines):
            notes.append("A term has no ratio if it repeats earlier ones, or has no reference.")
        if any(line.remark == "a curve" for line in lines):
            notes.append("A curve has no single ratio: see its plot, or use contrast().")
        return RatioTable(
            lines, Scale.of(lines), state.penalty is None, counted, shown, self.count, notes
        )

    def _lines(self, rows: pl.DataFrame) -> Iterator[Line]:
        for k, members in itertools.groupby(rows.iter_rows(named=True), lambda r: r.get("outcome")):
            if k is not None:
                yield Line("heading", class_heading(self.state, k))
            for variable, group in itertools.groupby(members, lambda row: row["variable"]):
                term = self.terms.get(variable)
                factors = [self.state.encoding.factors[f] for f in term.factors] if term else []
                curved = term is not None and is_curve(self.state.encoding, term)
                has_levels = not curved and any(isinstance(f, Categorical) for f in factors)
                if has_levels:
                    yield Line("name", variable)
                for row in group:
                    yield _line(row, has_levels, curved)

    def clearest(self, most: int) -> Iterator[Finding]:
        """The strongest of each of a few columns, where one ratio holds in every row."""
        encoding, alone = self.state.encoding, stand_alone(self.state.encoding)
        ranges = {column.name: column.range for column in encoding.inputs}
        is_clear = pl.col("p_value").fill_null(0) < 0.05
        rows = self.rows.filter(is_clear, pl.col("variable").is_in(alone), pl.col("strength") > 0)
        rows = rows.sort("strength", descending=True).unique("variable", maintain_order=True)
        for row in rows.head(most).iter_rows(named=True):
            factor, name = encoding.factors[self.terms[row["variable"]].factors[0]], row["variable"]
            if isinstance(factor, Categorical):
                against = factor.level_name(factor.levels[factor.reference])
                change = f"Where {name} is {row['level']} rather than {against}"
            elif ranges.get(name) == (0, 1) and row["level"] is None:
                change = f"Where {name} is 1 rather than 0"
            else:
                change = f"Where {name} is higher by {(row['level'] or '1').removeprefix('per ')}"
            outcome = self.state.outcome
            which = outcome.names[outcome.levels.index(row["outcome"])] if "outcome" in row else ""
            figures = ratio_figures(row["odds_ratio"], row["conf_low"], row["conf_high"])
            yield Finding(change, which, *figures)


def _line(row: dict[str, Any], has_levels: bool, curved: bool) -> Line:
    line = Line("term", row["variable"], row["level"] or "")
    if has_levels:
        counts = (amount(row[name]) for name in ("events", "n") if row[name] is not None)
        line = Line("level", row["level"], counts=" / ".join(counts))
    ratio, low, high = row["odds_ratio"], row["conf_low"], row["conf_high"]
    if row["reference"]:
        return line._replace(remark="reference", ratio=1.0, look="reference")
    if ratio is None:
        return line._replace(remark="a curve" if curved else "no ratio")
    ratio_text, interval_text = ratio_figures(ratio, low, high)
    has_interval = low is not None and high is not None
    return line._replace(
        ratio=ratio,
        low=low if has_interval else None,
        high=high if has_interval else None,
        ratio_text=ratio_text,
        interval_text=interval_text,
        p_text=p_value_figure(row["p_value"]),
        look="weak" if ratio == 1 or (has_interval and low <= 1 <= high) else "",
    )


def _readable_steps(encoding: Encoding) -> dict[str, float]:
    """About a tenth of a column's range, where one unit is too small or too large a step."""
    plain = {factor.label for factor in encoding.factors if isinstance(factor, Numeric)}
    extents = {
        c.name: c.range[1] - c.range[0] for c in encoding.inputs if c.range and c.name in plain
    }
    return {
        name: round_step(extent)
        for name, extent in extents.items()
        if extent >= 50 or 0 < extent < 0.3
    }


def term_columns(encoding: Encoding, term: Term) -> list[str]:
    """The raw columns that a term reads. A mark of missing values reads none."""
    factors = (encoding.factors[f] for f in term.factors)
    nodes = (factor.expression for factor in factors if not isinstance(factor, Matrix))
    return columns_of(node for node in nodes if getattr(node, "op", "") != "missing")


def stand_alone(encoding: Encoding) -> list[str]:
    """The terms of one factor whose columns are in no other term."""
    uses = Counter(name for term in encoding.terms for name in term_columns(encoding, term))
    return [
        encoding.label(term)
        for term in encoding.terms
        if len(term.factors) == 1 and {uses[name] for name in term_columns(encoding, term)} == {1}
    ]
