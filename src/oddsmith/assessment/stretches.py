"""Rankings of any length, cut into stretches of neighbouring scores that each fit in memory.

No summary of a fixed size gives an exact AUC, so the scores are dealt out by a sample sort. Each
stretch also gets a few weighted rows that stand in for all the lower and higher ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.assessment.forecasts import Cases, Questions
from oddsmith.assessment.observed import Observed
from oddsmith.assessment.ranking import TIE, Ranking
from oddsmith.errors import OddsmithError
from oddsmith.shards import Budget, Held, Shards
from oddsmith.threads import thread_count

_BYTES_A_SCORE = 200  # at the height of the work on it
_LEAST_SCORES, _MOST_SCORES = 1 << 17, 1 << 21
_DRAWN_FOR_A_STRETCH = 100
_ENOUGH_TO_SHARE = 16
# Every shard sends a piece to every stretch, and on a cluster each piece is a task.
_MOST_STRETCHES, _MOST_TASKS = 4096, 2_000_000


class Stretch(NamedTuple):
    """Part of the model's ranking `number`. `observed` is `own` with the stand-ins around it.

    `rows` tells an own row of a multinomial model in each of its rankings, unless a cluster does.
    """

    number: int
    ranking: Ranking
    observed: Observed
    own: Observed
    rows: Array | None


class _Scores(NamedTuple):
    """`keys` are the rows' clusters or numbers, or else empty."""

    score: Floats
    classes: Array
    weight: Floats
    keys: Array


def memory_needed(questions: Questions, n_rows: int) -> int:
    """In bytes, to judge so many rows at once."""
    return n_rows * len(questions) * _BYTES_A_SCORE


def scores_at_once(budget: Budget) -> int:
    """How many scores one thread may work on."""
    room = budget.limit / min(thread_count(), budget.threads) / _BYTES_A_SCORE
    return int(min(max(room, _LEAST_SCORES), _MOST_SCORES))


def check_size(questions: Questions, n_rows: int, budget: Budget, partitions: int = 0) -> None:
    """Refuse a sort that would spend its time on tiny pieces. `partitions` are a cluster's."""
    size = _MOST_SCORES if partitions else scores_at_once(budget)
    count = questions.n_rankings * max(1, -(-n_rows // size))
    each = f" for each of {questions.n_rankings:,} classes" * questions.is_multinomial
    if count > max(_MOST_STRETCHES, questions.n_rankings):
        most = max(_MOST_STRETCHES // questions.n_rankings, 1) * size
        raise OddsmithError(
            f"Evaluation sorts the rows{each}, and can take {most:,} rows at most. Evaluate a "
            f"sample{', or raise `memory_limit`' * (size < _MOST_SCORES)}."
        )
    if count * partitions > _MOST_TASKS:
        raise OddsmithError(
            f"Evaluation sorts the rows{each}, which from {partitions:,} partitions would take "
            f"{count * partitions:,} of Dask's tasks. Use {_MOST_TASKS // count:,} partitions at "
            "most, or evaluate a sample."
        )


def stretches_of(
    questions: Questions, cases: Shards[Cases], sizes: Sequence[int], budget: Budget
) -> Shards[Stretch]:
    """`sizes` are the shards' numbers of rows. Held rows are one stretch of each ranking."""
    if cases.is_held:
        forecasts, observed = cases.whole("Evaluation")
        has_rows, whole = _needs_rows(questions, observed), []
        for number, (order, ranking) in enumerate(forecasts.rankings):
            own = observed.take(order)
            whole.append(Stretch(number, ranking, own, own, order if has_rows else None))
        return Held(whole)
    n, n_rankings = sum(sizes), questions.n_rankings
    check_size(questions, n, budget, len(cases) * cases.is_remote)
    size = _MOST_SCORES if cases.is_remote else scores_at_once(budget)
    count = max(-(-n // size), min(len(cases), _ENOUGH_TO_SHARE) // n_rankings)
    drawn, like = zip(*cases.each(partial(_draw, _DRAWN_FOR_A_STRETCH * count / n)), strict=True)
    sample = np.sort(np.hstack(drawn), axis=1)
    cuts = sample[:, np.arange(1, count) * sample.shape[1] // count]
    numbered = cases.map(lambda *pair: pair, [0, *accumulate(sizes[:-1])])
    dealt = numbered.regroup(partial(_deal, cuts), n_rankings * count).map(_in_order).keep()
    outlines = dealt.each(_outline)
    around = [
        rows for i in range(0, len(dealt), count) for rows in _stand_ins(outlines[i : i + count])
    ]
    make = partial(_stretch, like[0], _needs_rows(questions, like[0]))
    return dealt.map(make, [i // count for i in range(len(dealt))], around)


def _needs_rows(questions: Questions, observed: Observed) -> bool:
    return questions.is_multinomial and observed.clusters is None


def _draw(share: float, cases: Cases) -> tuple[Floats, Observed]:
    """Some of the scores, and the outcomes of no rows."""
    scores, seen = cases.forecasts.scores, cases.observed
    rows = np.random.default_rng(0).random(int(np.ceil(share * scores.shape[1]))) * scores.shape[1]
    return scores[:, rows.astype(int)], seen.take(np.arange(0))


def _deal(cuts: Floats, numbered: tuple[Cases, int]) -> list[_Scores]:
    """A shard's piece of every stretch of every ranking."""
    (forecasts, observed), start = numbered
    rows = start + np.arange(len(observed.weight))
    keys = rows if _needs_rows(forecasts.questions, observed) else observed.clusters
    classes, pieces = observed.classes.astype(np.int16), []
    for score, edges in zip(forecasts.scores, cuts, strict=True):
        # A score that is so common as to be several cuts is shared among their stretches.
        low, high = edges.searchsorted(score, "left"), edges.searchsorted(score, "right")
        home = (low + rows % (high - low + 1)).astype(np.uint16)
        order = home.argsort(kind="stable")
        ends = [0, *np.bincount(home, minlength=len(edges) + 1).cumsum()]
        columns = [x[order] for x in (score, classes, observed.weight)]
        columns.append(rows[:0] if keys is None else keys[order])
        pieces += [_Scores(*(x[a:b] for x in columns)) for a, b in pairwise(ends)]
    return pieces


def _join(pieces: Sequence[_Scores]) -> _Scores:
    return _Scores(*map(np.concatenate, zip(*pieces, strict=True)))


def _in_order(pieces: Sequence[_Scores]) -> _Scores:
    rows = _join(pieces)
    order = rows.score.argsort()
    return _Scores(*(column[order] if len(column) else column for column in rows))


def _outline(rows: _Scores) -> _Scores:
    """The weight of each class among the lowest ties, the highest ties, and the rows between.

    Each of the three takes its least score. To any row outside, that is as good as the rows.
    """
    score, parts = rows.score, []
    is_low = score <= score.min(initial=np.inf) + TIE
    is_high = ~is_low & (score >= score.max(initial=-np.inf) - TIE)
    for group in (is_low, ~is_low & ~is_high, is_high):
        totals = np.bincount(rows.classes[group], rows.weight[group]).astype(np.float64)
        classes = np.flatnonzero(totals).astype(np.int16)
        least = np.full(len(classes), score[group].min(initial=np.inf))
        parts.append(_Scores(least, classes, totals[classes], np.empty(0, np.int64)))
    return _join(parts)


def _stand_ins(outlines: list[_Scores]) -> Iterator[tuple[_Scores, _Scores]]:
    """For each stretch of a ranking, the outlines of all that is below it and all that is above."""
    nothing = _Scores(*(column[:0] for column in outlines[0]))

    def growing(parts: list[_Scores]) -> list[_Scores]:
        return list(accumulate(parts, lambda *both: _outline(_join(both)), initial=nothing))

    return zip(growing(outlines[:-1]), growing(outlines[:0:-1])[::-1], strict=True)


def _stretch(
    like: Observed, has_rows: bool, own: _Scores, number: int, around: tuple[_Scores, _Scores]
) -> Stretch:
    lower, higher = around
    rows, start = _join([lower, own, higher]), len(lower.score)
    ranking = Ranking(rows.score, slice(start, start + len(own.score)))
    observed = replace(like, classes=rows.classes, weight=rows.weight, clusters=None)
    seen = replace(observed.take(ranking.own), clusters=None if like.clusters is None else own.keys)
    return Stretch(number, ranking, observed, seen, own.keys if has_rows else None)
