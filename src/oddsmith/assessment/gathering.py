"""New rows that have the outcome, scored where they lie. A few numbers are kept for each."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from oddsmith.arrays import Floats
from oddsmith.assessment.forecasts import Questions
from oddsmith.assessment.judged import Judged, Sampling, Scored
from oddsmith.assessment.scoring import BatchScorer, Gathered, Place
from oddsmith.assessment.stretches import check_size, memory_needed, scores_at_once
from oddsmith.errors import OddsmithError
from oddsmith.inference.engine import family_of
from oddsmith.model.drift import Drift
from oddsmith.model.feeding import Feed, NewRows, Reader, has_column
from oddsmith.model.scoring import Scorer
from oddsmith.model.state import ModelState
from oddsmith.shards import Budget, Shards, spool
from oddsmith.tables.expressions import Name
from oddsmith.tables.files import Batch, ColumnType, SparseReader, TableReader
from oddsmith.tables.rows import values_of
from oddsmith.tables.wording import quoted


def new_rows(
    state: ModelState, reader: Reader, frame: Any, given: Sampling, budget: Budget, with_drift: bool
) -> Judged:
    """`frame` is the reader's data, if no option could change its cells."""
    sampling, notes = _choose_sampling(state, reader, given)
    questions = Questions(family_of(state.outcome), _intercepts(state))
    drift = Drift(state, sampling.amounts(state.outcome)) if with_drift else None
    score = BatchScorer(Scorer(_for_scoring(state)), sampling, drift)
    gathered = _gather(score, reader, frame, questions, budget)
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
        elif usual is not None and has_column(reader, usual):
            chosen[role] = usual
        elif usual is not None:
            effect = "are taken as independent" if role == "cluster" else "count once each"
            notes.append(f"There is no column {usual!r}, as the fit had, so the rows {effect}.")
    return Sampling(**chosen), notes


def _intercepts(state: ModelState) -> Floats:
    """As the family takes them."""
    intercepts = state.estimates.intercepts
    if state.outcome.family == "ordinal":
        return -intercepts.T
    return state.by_level(intercepts.sum(axis=1, keepdims=True)).T


def _gather(
    score: BatchScorer, reader: Reader, frame: Any, questions: Questions, budget: Budget
) -> Shards[Gathered]:
    state, cluster = score.scorer.state, score.sampling.cluster
    feed = _feed(state, reader, score.sampling)
    # Clusters are only hashed, since sorting out many labels is slow.
    types = {cluster: ColumnType("text")} | feed.types if cluster else feed.types

    def unpack(batch: Batch) -> NewRows:
        return feed.unpack(batch)._replace(kept=batch.frame[[cluster]] if cluster else None)

    batches: Iterator[NewRows]
    if isinstance(reader, SparseReader):
        batches = map(_with_label, feed.read(reader, ["label"]))
    elif (remote := reader.conformed(types, feed.levels)) is not None:
        check_size(questions, 0, budget, len(remote))
        places = [Place(i, within=f" of partition {i}") for i in range(len(remote))]
        return remote.map(lambda batch, at: score(unpack(batch), at), places).keep()
    elif cluster:
        batches = map(unpack, reader.batches(types, feed.levels))
    else:
        batches = feed.read(reader, (), frame)
    parts = _even_parts(score, batches, questions, budget)
    return spool(parts, budget, lambda part: memory_needed(questions, len(part.scored.products)))


def _feed(state: ModelState, reader: Reader, sampling: Sampling) -> Feed:
    """Of the model's columns, the outcome's and the weights."""
    outcome, amounts = state.outcome, sampling.amounts(state.outcome)
    types = dict.fromkeys(amounts, ColumnType("number"))
    types |= {column.name: column.type for column in outcome.inputs}
    is_text = isinstance(node := outcome.expression, Name) and types[node.name].kind == "text"
    feed = Feed(state.encoding, types, {outcome.inputs[0].name: outcome.names} if is_text else {})
    feed.check_format(reader)
    absent = [column.name for column in outcome.inputs if not has_column(reader, column.name)]
    if absent and isinstance(reader, TableReader):
        raise OddsmithError(
            f"To be evaluated, {reader.name} needs the outcome's column {quoted(absent)}. "
            "For rows whose outcome is not known, use predict."
        )
    if labels := [name for name in amounts if feed.types[name].kind == "text"]:
        raise OddsmithError(f"The model reads {quoted(labels)} as labels, so it cannot be weights.")
    return feed


def _with_label(rows: NewRows) -> NewRows:
    assert rows.kept is not None
    return NewRows({**rows.columns, "label": values_of(rows.kept["label"])}, rows.n)


def _even_parts(
    score: BatchScorer, batches: Iterator[NewRows], questions: Questions, budget: Budget
) -> Iterator[Gathered]:
    """As large as can be worked on at once, whatever the batches' sizes."""
    size = max(scores_at_once(budget) // questions.family.width, 1)
    waiting: list[Gathered] = []
    start = number = 0
    for batch in batches:
        done, n = 0, batch.n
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
