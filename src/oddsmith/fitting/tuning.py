"""The choice of `C` by cross-validated log loss."""

import math
from collections.abc import Sequence

import numpy as np

from oddsmith import solve
from oddsmith.arrays import Array, Floats
from oddsmith.progress import Show, patient_bar
from oddsmith.solve import Penalty, Problem
from oddsmith.solve.paths import Fold
from oddsmith.sources import Block, MemorySource

_STEPS_A_DECADE = 4
_WEAKEST = 1e3  # on standardised columns, a larger C is as good as no penalty
_NEGLIGIBLE = 1e-7


def choose_C(
    problem: Problem, block: Block, penalty: Penalty, n_folds: int, groups: Array | None = None
) -> tuple[float, int, Floats]:
    """The best `C`, the number of folds that there were rows for, and `Penalisation.tried`.

    `block` is the problem's. Rows with the same number in `groups` share a fold.
    """
    strongest = solve.default_Cs(problem, penalty, 1)[0]
    n_steps = math.ceil(_STEPS_A_DECADE * math.log10(max(_WEAKEST / strongest, 1e4)))
    path = [penalty.at(strongest * 10 ** (step / _STEPS_A_DECADE)) for step in range(n_steps + 1)]
    if groups is not None:
        folds = grouped_folds(block.outcome, groups, n_folds)
    elif (block.weight > 1).any() and not (block.weight % 1).any():
        block, folds = _share_out_repeats(block, n_folds)
        problem = problem.on(MemorySource(block))
    else:
        folds = solve.stratified_folds(block.outcome, n_folds)

    # Weak penalties cost the most, so the path is walked only a decade beyond its best point.
    with patient_bar("Cross-validating") as show:
        first = _scout(problem, path, folds[0], lambda share: show(share / len(folds)))
        rest = _losses(
            problem,
            path[: len(first)],
            folds[1:],
            lambda share: show(0.95 * (1 + share * (len(folds) - 1)) / len(folds)),
        )
        losses = np.vstack([first, rest])
        while (best := solve.best_penalty(-losses)) >= losses.shape[1] - 2:
            done = losses.shape[1]
            if done == len(path) or _is_level(losses):
                break
            further = path[done : done + _STEPS_A_DECADE]
            losses = np.hstack([losses, _losses(problem, further, folds, lambda _: show(0.95))])
    scored = losses[~np.isnan(losses).all(axis=1)]
    error = scored.std(axis=0) / math.sqrt(max(len(scored) - 1, 1))
    tried = np.array([[step.C for step in path[: len(error)]], scored.mean(axis=0), error])
    return float(path[best].C), len(folds), tried[:, np.isfinite(tried).all(axis=0)]


def grouped_folds(outcome: Array, groups: Array, n_folds: int) -> list[Fold]:
    """Whole groups, dealt out by the rarest class that each has, and then by size."""
    _, first, group, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    rarest = np.full(len(sizes), len(outcome))
    np.minimum.at(rarest, group, np.bincount(outcome).argsort().argsort()[outcome])
    shuffled = np.random.default_rng(0).permutation(np.argsort(first))
    dealt = shuffled[np.lexsort((-sizes[shuffled], rarest[shuffled]))]
    fold = (np.argsort(dealt) % n_folds)[group]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def _share_out_repeats(block: Block, n_folds: int) -> tuple[Block, list[Fold]]:
    """A row that stands for many goes to the folds as they would: some of them to each."""
    rng = np.random.default_rng(0)
    shares = rng.multinomial(block.weight.astype(np.int64), np.full(n_folds, 1 / n_folds))
    rows, fold = np.nonzero(shares)
    split = block.rows(rows)
    split = Block(split.design, split.outcome, shares[rows, fold], split.offset)
    return split, [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def _scout(problem: Problem, path: Sequence[Penalty], fold: Fold, show: Show) -> Floats:
    """One fold's losses, until a decade has brought no gain."""
    losses: list[float] = []
    for held_out in solve.cross_validate(problem, path, [fold]):
        losses.append(held_out.loss)
        show(len(losses) / len(path))
        earlier, recent = losses[:-_STEPS_A_DECADE], losses[-_STEPS_A_DECADE:]
        if earlier and not min(recent) < min(earlier) * (1 - _NEGLIGIBLE):
            break
    return np.array(losses or [np.nan] * _STEPS_A_DECADE)


def _losses(problem: Problem, path: Sequence[Penalty], folds: Sequence[Fold], show: Show) -> Floats:
    losses = np.full((len(folds), len(path)), np.nan)
    for held_out in solve.cross_validate(problem, path, folds):
        losses[held_out.fold, held_out.penalty] = held_out.loss
        show((held_out.fold * len(path) + held_out.penalty + 1) / losses.size)
    return losses


def _is_level(losses: Floats) -> bool:
    before, last = np.nansum(losses[:, [-_STEPS_A_DECADE, -1]], axis=0)
    return bool(before - last <= _NEGLIGIBLE * before)
