"""The rows that a model is judged on: its training rows, or new ones that have the outcome."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.assessment.forecasts import Forecasts
from oddsmith.assessment.observed import Observed
from oddsmith.errors import OddsmithError
from oddsmith.inference.engine import family_of
from oddsmith.inference.sample import Sample
from oddsmith.model.feeding import score_batches
from oddsmith.model.scoring import Scorer
from oddsmith.model.state import ModelState
from oddsmith.tables.expressions import (
    MISSING,
    Columns,
    Name,
    as_labels,
    evaluate,
    is_missing,
    level_name,
)
from oddsmith.tables.files import ColumnType, SparseReader, TableReader
from oddsmith.tables.outcomes import Outcome
from oddsmith.tables.responses import Response, split_trials
from oddsmith.tables.rows import Rows, values_of
from oddsmith.tables.terms import FEATURES, Matrix
from oddsmith.tables.wording import count, quoted

_MOST_FINDINGS = 10


class Sampling(NamedTuple):
    """The columns that say how rows were drawn, by the names of `fit`'s arguments."""

    weights: str | None = None
    sampling_weights: str | None = None
    cluster: str | None = None


@dataclass(frozen=True)
class Judged:
    """Forecasts beside outcomes. `n_rows` counts the table's rows."""

    forecasts: Forecasts
    observed: Observed
    n_rows: int
    sampling: Sampling
    is_training: bool
    notes: list[str] = field(default_factory=list)


def training_rows(sample: Sample) -> Judged:
    training, solution, roles = sample.training, sample.solution, sample.training.roles
    return Judged(
        Forecasts(sample.setup.problem.family, sample.products(solution), solution.intercepts),
        Observed.of(training.response, training.clusters, training.is_survey),
        training.n_rows,
        Sampling(roles.weights, roles.sampling_weights, roles.cluster),
        is_training=True,
    )


def new_rows(state: ModelState, reader: TableReader | SparseReader, given: Sampling) -> Judged:
    """Score a table in batches, and keep only each row's predictors, class, weight and cluster."""
    scorer, outcome = Scorer(state), state.outcome
    sampling, notes = _choose_sampling(state, reader, given)
    gathered = _Gatherer(scorer, sampling)
    for batch in _batches(scorer, reader, sampling):
        gathered.add(*batch)
    rows, clusters = gathered.rows()
    notes = [*reader.notes, *notes, *gathered.notes()]

    if outcome.trials is None:
        response = Response(outcome, rows, rows.columns["outcome"])
    else:
        response = split_trials(outcome, rows, rows.columns["outcome"], rows.columns["trials"])
        clusters = None if clusters is None else clusters[response.rows.source]
    forecasts = _forecasts(state, response.rows.columns["products"])
    observed = Observed.of(response, clusters, sampling.sampling_weights is not None)
    is_training = _are_training_rows(state, forecasts, observed, response.log_arrangements)
    return Judged(forecasts, observed, rows.n, sampling, is_training, notes)


def _choose_sampling(
    state: ModelState, reader: TableReader | SparseReader, given: Sampling
) -> tuple[Sampling, list[str]]:
    """What the caller names, or else the columns that the fit had, where the table has them."""
    if not all(isinstance(name, str | None) for name in given):
        raise OddsmithError("Weights and clusters are named columns. Add the values to the table.")
    if given.weights and given.sampling_weights:
        raise OddsmithError("Give `weights` or `sampling_weights`, not both.")
    if isinstance(reader, SparseReader):
        if any(given):
            raise OddsmithError("A LIBSVM file has no columns for weights or clusters.")
        return given, []
    fitted = Sampling(state.weights, state.errors.survey, state.errors.cluster)
    if given.weights or given.sampling_weights:
        fitted = Sampling(cluster=fitted.cluster)
    chosen, notes = {}, []
    for role, name, usual in zip(Sampling._fields, given, fitted, strict=True):
        if name is not None:
            reader.find(name)
            chosen[role] = name
        elif usual is not None and _has(reader, usual):
            chosen[role] = usual
        elif usual is not None:
            effect = "are taken as independent" if role == "cluster" else "count once each"
            notes.append(f"There is no column {usual!r}, as the fit had, so the rows {effect}.")
    return Sampling(**chosen), notes


def _has(reader: TableReader, name: str) -> bool:
    try:
        return bool(reader.find(name))
    except OddsmithError:
        return False


def _batches(
    scorer: Scorer, reader: TableReader | SparseReader, sampling: Sampling
) -> Iterator[tuple[Columns, pl.Series, pl.Series | None]]:
    """The columns, why a row could not be read, and its cluster."""
    encoding, outcome = scorer.state.encoding, scorer.state.outcome
    matrix = next((f for f in encoding.factors if isinstance(f, Matrix)), None)
    if isinstance(reader, SparseReader) == (matrix is None):
        next(score_batches(scorer, reader))  # raises, and says which kind of file is wanted
    if isinstance(reader, SparseReader):
        assert matrix is not None
        for block in reader.batches(matrix.n_columns, matrix.first_index):
            readable = pl.repeat(None, len(block.label), dtype=pl.String, eager=True)
            yield {FEATURES: block.matrix, "label": values_of(block.label)}, readable, None
        return
    if absent := [column.name for column in outcome.inputs if not _has(reader, column.name)]:
        raise OddsmithError(
            f"To be evaluated, {reader.name} needs the outcome's column {quoted(absent)}. "
            "For rows whose outcome is not known, use predict."
        )
    amounts = filter(None, [sampling.weights, sampling.sampling_weights, outcome.trials])
    types = {sampling.cluster: ColumnType("text")} if sampling.cluster else {}
    types |= {column.name: column.type for column in (*outcome.inputs, *encoding.inputs)}
    types |= dict.fromkeys(amounts, ColumnType("number"))
    levels = {name: list(known) for name, known in encoding.known_labels.items()}
    if isinstance(outcome.expression, Name):
        levels[outcome.expression.name] = outcome.names
    for batch in reader.batches(types, levels):
        cluster = batch.frame[sampling.cluster] if sampling.cluster else None
        yield {series.name: values_of(series) for series in batch.frame}, batch.problems, cluster


class _Gatherer:
    """Keeps the rows that have both a forecast and an outcome, and counts the others."""

    def __init__(self, scorer: Scorer, sampling: Sampling) -> None:
        self.scorer, self.outcome = scorer, scorer.state.outcome
        self.weights = sampling.weights or sampling.sampling_weights
        self.is_survey, self.cluster = sampling.sampling_weights is not None, sampling.cluster
        self.parts: list[dict[str, Array]] = []
        self.clusters: list[pl.Series] = []
        self.left_out, self.doubtful = Counter[str](), Counter[str]()
        self.n_read = self.n_kept = 0

    def add(self, columns: Columns, unreadable: pl.Series, cluster: pl.Series | None) -> None:
        encoding, n = self.scorer.state.encoding, len(unreadable)
        with np.errstate(all="ignore"):
            values = encoding.factor_values(columns)
            products = self.scorer.linear_predictors(encoding.parts(values), n)
            if (offset := encoding.offset(columns)) is not None:
                products += offset
            findings = self.scorer.inspector.inspect(columns, values, products, unreadable)
        keep = np.ones(n, dtype=bool)

        def leave_out(rows: Array, why: str) -> None:
            self.left_out[why] += int(keep[rows].sum())
            keep[rows] = False

        for found in findings:
            if found.fatal:
                leave_out(found.rows, found.message)
            else:
                self.doubtful[found.message] += len(found.rows)
        part = {"products": products.T, **self._amounts(columns)}
        for key, name in (("weight", self.weights), ("trials", self.outcome.trials)):
            if name is not None:
                leave_out(~(part[key] > 0), f"{name} is missing or 0")
        truth = evaluate(self.outcome.expression, columns)
        leave_out(is_missing(truth), f"{self.outcome.label} is missing")
        if self.outcome.trials is None:
            part["outcome"], unknown = _classes(self.outcome, truth)
            leave_out(part["outcome"] == MISSING, unknown)
        else:
            part["outcome"] = _successes(self.outcome, truth, part["trials"], keep)
        if cluster is not None:
            leave_out(cluster.is_null().to_numpy(), f"{self.cluster} is missing")
            self.clusters.append(cluster.filter(keep))
        self.parts.append({key: values[keep] for key, values in part.items()})
        self.n_read, self.n_kept = self.n_read + n, self.n_kept + int(keep.sum())

    def _amounts(self, columns: Columns) -> dict[str, Floats]:
        names = {"weight": self.weights, "trials": self.outcome.trials}
        for name in filter(None, names.values()):
            if (bad := (columns[name] < 0) | np.isinf(columns[name])).any():
                raise OddsmithError(
                    f"Column {name!r} has {columns[name][bad][0]:g} in data row "
                    f"{self.n_read + bad.argmax() + 1:,}, but it must be finite and not negative."
                )
        return {key: columns[name] for key, name in names.items() if name is not None}

    def rows(self) -> tuple[Rows, Array | None]:
        if not self.n_kept:
            raise OddsmithError(" ".join(["There is no row to evaluate.", *self.notes()]))
        columns = {key: np.concatenate([part[key] for part in self.parts]) for key in self.parts[0]}
        rows = Rows(columns, self.n_kept, str, columns.get("weight"))
        if self.is_survey:
            rows = replace(rows, weight=columns["weight"] / columns["weight"].mean())
        if not self.clusters:
            return rows, None
        return rows, as_labels(values_of(pl.concat(self.clusters))).codes

    def notes(self) -> list[str]:
        said = []
        if self.n_kept < self.n_read:
            reasons = (+self.left_out).most_common(_MOST_FINDINGS)
            said.append(
                f"Left out {self.n_read - self.n_kept:,} of {count(self.n_read, 'row')}: "
                f"{'; '.join(f'in {n:,}, {why}' for why, n in reasons)}."
            )
        doubts = self.doubtful.most_common(_MOST_FINDINGS)
        return said + [f"In {count(n, 'row')}, {why}." for why, n in doubts]


def _classes(outcome: Outcome, truth: Any) -> tuple[Array, str]:
    """Each row's position in the outcome's levels or else MISSING, and what that would mean."""
    labels = as_labels(truth)
    # A categorical column of numbers is read as text, though the model's levels are numbers.
    known = {key: k for k, level in enumerate(outcome.levels) for key in (level, level_name(level))}
    codes = [known.get(level, 0 if outcome.pooled else MISSING) for level in labels.levels]
    unknown = [level_name(x) for x, code in zip(labels.levels, codes, strict=True) if code < 0]
    if unknown and outcome.family == "binary":
        raise OddsmithError(
            f"The outcome {outcome.label!r} has {quoted(unknown)}, but the model knows only "
            f"{quoted(outcome.names)}. Spell it as in training, or list what is to be left out "
            "in `missing_values` (--missing-values)."
        )
    why = f"{outcome.label} is a class that training never saw"
    return np.array([*codes, MISSING], dtype=np.int32)[labels.codes], why


def _successes(outcome: Outcome, events: Floats, trials: Floats, used: Array) -> Floats:
    bad = used & ((events < 0) | (events > trials) | (events % 1 != 0) | (trials % 1 != 0))
    if bad.any():
        raise OddsmithError(
            f"{outcome.label!r} counts the successes out of {outcome.trials!r}, so a row cannot "
            f"have {events[bad][0]:g} out of {trials[bad][0]:g}."
        )
    return events


def _forecasts(state: ModelState, products: Floats) -> Forecasts:
    """From the model's layout to the family's."""
    outcome, intercepts = state.outcome, state.estimates.intercepts.T
    if outcome.family == "ordinal":
        intercepts = -intercepts
    elif not intercepts.size:
        intercepts = np.zeros((1, products.shape[1]))
    if outcome.family == "multinomial" and state.penalty is None:
        products, intercepts = (
            np.insert(each, outcome.reference, 0.0, axis=1) for each in (products, intercepts)
        )
    return Forecasts(family_of(outcome), products, intercepts)


def _are_training_rows(
    state: ModelState, forecasts: Forecasts, observed: Observed, log_arrangements: float
) -> bool:
    """A model keeps no rows, but no others would match its class counts and its likelihood."""
    statistics = state.statistics
    if not np.allclose(observed.totals, statistics.class_counts, rtol=1e-9, atol=0):
        return False
    own = forecasts.log_probabilities[np.arange(len(observed.classes)), observed.classes]
    fitted = statistics.log_likelihood - log_arrangements
    return math.isclose(own @ observed.weight, fitted, rel_tol=1e-6, abs_tol=1e-8)
