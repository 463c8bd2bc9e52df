"""One batch of new rows: those with both a forecast and an outcome, and why others have not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.assessment.judged import Sampling, Scored
from oddsmith.assessment.observed import Observed
from oddsmith.errors import OddsmithError
from oddsmith.model.drift import Drift
from oddsmith.model.feeding import NewRows
from oddsmith.model.scoring import Scorer
from oddsmith.tables.expressions import (
    MISSING,
    as_labels,
    evaluate,
    is_missing,
    level_name,
)
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.responses import Response, split_trials
from oddsmith.tables.rows import Rows
from oddsmith.tables.wording import count, quoted

_MOST_FINDINGS = 10


@dataclass(frozen=True)
class Account:
    """What became of the rows that were read. `weight` is the total of those that were kept."""

    n_read: int
    n_kept: int
    weight: float
    log_arrangements: float
    left_out: Counter[str]
    doubtful: Counter[str]
    drift: Any

    def __add__(self, other: Account) -> Account:
        return Account(**{name: own + getattr(other, name) for name, own in vars(self).items()})

    def notes(self) -> list[str]:
        said = []
        if self.n_kept < self.n_read:
            reasons = "; ".join(f"in {n:,}, {why}" for why, n in _commonest(self.left_out))
            said.append(
                f"Left out {self.n_read - self.n_kept:,} of {count(self.n_read, 'row')}: {reasons}."
            )
        return said + [f"In {count(n, 'row')}, {why}." for why, n in _commonest(self.doubtful)]


def _commonest(reasons: Counter[str]) -> list[tuple[str, int]]:
    return sorted((+reasons).items(), key=lambda each: (-each[1], each[0]))[:_MOST_FINDINGS]


class Gathered(NamedTuple):
    scored: Scored
    account: Account

    @classmethod
    def joined(cls, parts: Sequence[Gathered]) -> Gathered:
        scored, (first, *others) = zip(*parts, strict=True)
        return cls(Scored.joined(scored), sum(others, first))


class Place(NamedTuple):
    """A batch's number; and for messages, the rows before it and what they are counted within."""

    number: int
    start: int = 0
    within: str = ""


@dataclass(frozen=True)
class BatchScorer:
    scorer: Scorer
    sampling: Sampling
    drift: Drift | None

    def __call__(self, batch: NewRows, place: Place) -> Gathered:
        columns, state, sampling = batch.columns, self.scorer.state, self.sampling
        outcome, weights = state.outcome, sampling.weights or sampling.sampling_weights
        keep = np.ones(batch.n, dtype=bool)
        left_out, doubtful = Counter[str](), Counter[str]()

        def leave_out(rows: Array, why: str) -> None:
            left_out[why] += int(keep[rows].sum())
            keep[rows] = False

        with np.errstate(all="ignore"):
            *_, products, findings = self.scorer.linear(columns, batch.n, batch.unreadable)
        for found in findings:
            if found.fatal:
                leave_out(found.rows, found.message)
            else:
                doubtful[found.message] += len(found.rows)
        for name in sampling.amounts(outcome):
            _check_amounts(name, columns[name], place)
            leave_out(~(columns[name] > 0), f"{name} is missing or 0")
        truth = evaluate(outcome.expression, columns)
        leave_out(is_missing(truth), f"{outcome.label} is missing")
        if outcome.trials is None:
            truth, unknown = _classes(outcome, truth)
            leave_out(truth == MISSING, unknown)
        else:
            _check_successes(outcome, truth, columns[outcome.trials], keep)
        kept = {"products": products.T, "truth": truth}
        if sampling.cluster and batch.kept is not None:
            clusters = batch.kept[sampling.cluster]
            leave_out(clusters.is_null().to_numpy(), f"{sampling.cluster} is missing")
            labels = clusters if clusters.dtype.is_float() else clusters.cast(pl.String)
            kept["cluster"] = labels.hash().to_numpy().view(np.int64)

        n = int(keep.sum())
        which = slice(None) if n == len(keep) else keep
        weight = columns[weights][which] if weights else None
        rows = Rows({key: values[which] for key, values in kept.items()}, n, str, weight)
        truth = rows.columns["truth"]
        if outcome.trials is None:
            response = Response(outcome, rows, truth)
        else:
            response = split_trials(outcome, rows, truth, columns[outcome.trials][which])
        response = replace(response, cluster_keys=response.rows.columns.get("cluster"))
        observed = Observed.of(response, sampling.sampling_weights is not None, place.number)
        drift = self.drift.counts(columns) if self.drift else 0
        total = n if weight is None else weight.sum()
        return Gathered(
            Scored(state.by_level(response.rows.columns["products"].T).T, observed),
            Account(len(keep), n, total, response.log_arrangements, left_out, doubtful, drift),
        )


def _check_amounts(name: str, values: Floats, place: Place) -> None:
    if (bad := (values < 0) | np.isinf(values)).any():
        raise OddsmithError(
            f"Column {name!r} has {values[bad][0]:g} in data row {place.start + bad.argmax() + 1:,}"
            f"{place.within}, but it must be finite and not negative."
        )


def _classes(outcome: Outcome, truth: Any) -> tuple[Array, str]:
    """Each row's position in the outcome's levels or else MISSING, and what that would mean."""
    labels = as_labels(truth)
    # A categorical column of numbers is read as text, though the model's levels are numbers.
    known = {key: k for k, level in enumerate(outcome.levels) for key in (level, level_name(level))}
    codes = [known.get(level, 0 if outcome.pooled else MISSING) for level in labels.levels]
    classes = np.array([*codes, MISSING], dtype=np.int32)[labels.codes]
    strange = labels.codes[(classes == MISSING) & (labels.codes != MISSING)]
    if len(strange) and outcome.family == "binary":
        unknown = sorted(level_name(labels.levels[code]) for code in np.unique(strange))
        raise OddsmithError(
            f"The outcome {outcome.label!r} has {quoted(unknown)}, but the model knows only "
            f"{quoted(outcome.names)}. Spell it as in training, or list what is to be left out "
            "in `missing_values` (--missing-values)."
        )
    return classes, f"{outcome.label} is a class that training never saw"


def _check_successes(outcome: Outcome, events: Floats, trials: Floats, used: Array) -> None:
    bad = used & ((events < 0) | (events > trials) | (events % 1 != 0) | (trials % 1 != 0))
    if bad.any():
        raise OddsmithError(
            f"{outcome.label!r} counts the successes out of {outcome.trials!r}, so a row cannot "
            f"have {events[bad][0]:g} out of {trials[bad][0]:g}."
        )
