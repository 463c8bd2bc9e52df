"""New rows that have the outcome, scored where they lie. A few numbers are kept for each."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from msgspec import structs

from oddsmith.assessment.forecasts import Questions
from oddsmith.assessment.judged import Judged, Sampling, Scored
from oddsmith.assessment.scoring import BatchScorer, Gathered, Place, Unscored, intercepts_of
from oddsmith.assessment.stretches import check_size, memory_needed, scores_at_once
from oddsmith.errors import OddsmithError
from oddsmith.inference.engine import family_of
from oddsmith.model.drift import Drift
from oddsmith.model.feeding import score_batches
from oddsmith.model.scoring import Scorer
from oddsmith.model.state import ModelState
from oddsmith.shards import Budget, Shards, spool
from oddsmith.tables.expressions import Name
from oddsmith.tables.files import Batch, ColumnType, SparseReader, TableReader
from oddsmith.tables.rows import values_of
from oddsmith.tables.terms import FEATURES, Matrix
from oddsmith.tables.wording import quoted

Reader = TableReader | SparseReader


def new_rows(
    state: ModelState, reader: Reader, given: Sampling, budget: Budget, with_drift: bool
) -> Judged:
    sampling, notes = _choose_sampling(state, reader, given)
    questions = Questions(family_of(state.outcome), intercepts_of(state))
    drift = Drift(state) if with_drift else None
    score = BatchScorer(Scorer(_for_scoring(state)), sampling, drift)
    gathered = _gather(score, reader, questions, budget)
    (account,) = gathered.sum(lambda part: (part.account,))
    if not account.n_kept:
        raise OddsmithError(" ".join(["There is no row to evaluate.", *account.notes()]))
    scale = account.n_kept / account.weight if sampling.sampling_weights else 1.0
    judged = Judged.of(
        questions,
        gathered.map(partial(_rescaled, scale)),
        n_rows=account.n_kept,
        sampling=sampling,
        budget=budget,
        notes=[*reader.notes, *notes, *account.notes()],
        drift=drift.table(account.drift) if drift else None,
    )
    judged.is_training = _are_training_rows(state, judged, scale * account.log_arrangements)
    return judged


def _for_scoring(state: ModelState) -> ModelState:
    """Without the large parts, which would go to a worker with every partition."""
    estimates = structs.replace(state.estimates, covariance=None)
    return structs.replace(state, estimates=estimates, profile=None, tallies={})


def _rescaled(scale: float, part: Gathered) -> Scored:
    products, observed = part.scored
    weight = observed.weight if scale == 1 else observed.weight * scale
    return Scored(products, replace(observed, weight=weight))


def _choose_sampling(
    state: ModelState, reader: Reader, given: Sampling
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


def _gather(
    score: BatchScorer, reader: Reader, questions: Questions, budget: Budget
) -> Shards[Gathered]:
    state = score.scorer.state
    matrix = next((f for f in state.encoding.factors if isinstance(f, Matrix)), None)
    if isinstance(reader, SparseReader) == (matrix is None):
        next(score_batches(score.scorer, reader))  # raises, and says which kind of file is wanted
    if isinstance(reader, SparseReader):
        assert matrix is not None
        batches = _sparse_batches(reader, matrix)
    else:
        types, levels = _wanted(state, reader, score.sampling)
        unpack = partial(_unpacked, score.sampling.cluster, _values_needed(state, score.sampling))
        if (remote := reader.conformed(types, levels)) is not None:
            check_size(questions, 0, budget, len(remote))
            places = [Place(i, within=f" of partition {i}") for i in range(len(remote))]
            return remote.map(lambda batch, at: score(unpack(batch), at), places).keep()
        batches = map(unpack, reader.batches(types, levels))
    parts = _even_parts(score, batches, questions, budget)
    return spool(parts, budget, lambda part: memory_needed(questions, len(part.scored.products)))


def _wanted(
    state: ModelState, reader: TableReader, sampling: Sampling
) -> tuple[dict[str, ColumnType], dict[str, list[str]]]:
    """The columns to read, with their types and their known labels."""
    encoding, outcome = state.encoding, state.outcome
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
    return types, levels


def _values_needed(state: ModelState, sampling: Sampling) -> set[str | None]:
    """Not the cluster's, unless it has another part too: sorting many labels is slow."""
    inputs = (column.name for column in (*state.outcome.inputs, *state.encoding.inputs))
    return {*inputs, sampling.weights, sampling.sampling_weights, state.outcome.trials}


def _unpacked(cluster: str | None, needed: set[str | None], batch: Batch) -> Unscored:
    columns = {series.name: values_of(series) for series in batch.frame if series.name in needed}
    return Unscored(columns, batch.problems, batch.frame[cluster] if cluster else None)


def _sparse_batches(reader: SparseReader, matrix: Matrix) -> Iterator[Unscored]:
    for block in reader.batches(matrix.n_columns, matrix.first_index):
        readable = pl.repeat(None, len(block.label), dtype=pl.String, eager=True)
        yield Unscored({FEATURES: block.matrix, "label": values_of(block.label)}, readable)


def _even_parts(
    score: BatchScorer, batches: Iterator[Unscored], questions: Questions, budget: Budget
) -> Iterator[Gathered]:
    """As large as can be worked on at once, whatever the batches' sizes."""
    size = max(scores_at_once(budget) // questions.family.width, 1)
    waiting: list[Gathered] = []
    start = number = 0
    for batch in batches:
        done, n = 0, len(batch.unreadable)
        while done < n or not number:
            rows = slice(done, min(n, done + size - start % size))
            waiting.append(score(batch.cut(rows), Place(number, start)))
            done, start, number = rows.stop, start + rows.stop - done, number + 1
            if not start % size:
                check_size(questions, start, budget)
                yield Gathered.joined(waiting)
                waiting = []
    if waiting:
        yield Gathered.joined(waiting)


def _are_training_rows(state: ModelState, judged: Judged, log_arrangements: float) -> bool:
    """A model keeps no rows, but no others would match its class counts and its likelihood."""
    statistics = state.statistics
    if not np.allclose(judged.totals, statistics.class_counts, rtol=1e-9, atol=0):
        return False
    fitted = statistics.log_likelihood - log_arrangements
    return math.isclose(-judged.losses[0], fitted, rel_tol=1e-6, abs_tol=1e-8)
