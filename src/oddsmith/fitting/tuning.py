"""The choice of `C` by cross-validated log loss."""

import math
from collections.abc import Sequence

import numpy as np

from oddsmith import solve
from oddsmith.arrays import Floats
from oddsmith.progress import Show, patient_bar
from oddsmith.shards import Shards
from oddsmith.solve import Penalty, Problem
from oddsmith.solve.folds import Dealt, Fold, repeated_folds, stratified_folds
from oddsmith.sources import Block, source_of

_STEPS_A_DECADE = 4
_WEAKEST = 1e3  # on standardised columns, a larger C is as good as no penalty
_NEGLIGIBLE = 1e-7


def choose_C(problem: Problem, dealt: Dealt, penalty: Penalty) -> tuple[float, int, Floats]:
    """The best `C`, the number of folds that there were rows for, and `Penalisation.tried`."""
    strongest = solve.default_Cs(problem, penalty, 1)[0]
    n_steps = math.ceil(_STEPS_A_DECADE * math.log10(max(_WEAKEST / strongest, 1e4)))
    path = [penalty.at(strongest * 10 ** (step / _STEPS_A_DECADE)) for step in range(n_steps + 1)]
    problem, folds = problem.on(source_of(dealt.blocks, is_lean=True)), dealt.folds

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


def deal(blocks: Shards[Block], n_classes: int, n_folds: int) -> Dealt:
    """Folds for independent observations."""

    def count(block: Block) -> tuple[int, int]:
        return int((block.weight > 1).any()), int((block.weight % 1).any())

    several, fractions = blocks.sum(count, is_narrow=True)
    if several and not fractions:
        return repeated_folds(blocks, n_folds)
    return stratified_folds(blocks, n_classes, n_folds)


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
