"""Choosing the kind of step, and the models of the Hessian that it may use, by their cost."""

import math
from functools import partial

import numpy as np

from oddsmith.kernels.vectors import VECTOR_BYTES
from oddsmith.solve.blocked import Blocked
from oddsmith.solve.curvature import Full, gram_precision
from oddsmith.solve.penalty import Terms
from oddsmith.solve.problem import CALL_COST, Problem
from oddsmith.solve.quasi_newton import ProximalNewton, QuasiNewton, Scheduled
from oddsmith.solve.schedule import Rung

# A dense Hessian of this side takes 200 MB.
MOST_PARAMETERS = 5000
_MOST_NUMBERS = 2 * MOST_PARAMETERS**2
_MOST_GRAMS = 20_000  # 200 classes
_WORTH_SAMPLING = 600_000  # below it, drawing the rows costs as much as it saves
_HEAD = 1000
_CHEAP, _DEAR = 2.5, 16  # passes
_BLOCKED_OVERHEAD = 20 * CALL_COST


def choose_method(problem: Problem, terms: Terms) -> Scheduled:
    rungs = _full_rungs(problem, terms)
    if rows := problem.rows_measured:
        free = Rung(partial(Full, problem, rows=rows), 0.0, problem.size / rows)
        rungs = [free, *(rung for rung in rungs if rung.rate < free.rate)]
    elif problem.independent and not terms.kinks:
        diagonal = partial(Blocked, problem, head=0, rows=np.inf, pooled=True)
        # Priced so as never to be renewed: L-BFGS keeps up with the little that changes.
        rungs = [Rung(diagonal, 8.0, 0.02), *(rung for rung in rungs if rung.rate < 0.02)]
    elif not rungs or rungs[0].cost > _worth_a_whole_hessian(problem, terms):
        ceiling = 0.4 * rungs[0].cost if rungs else np.inf
        rungs[:0] = [rung for rung in _blocked_rungs(problem, terms) if rung.cost < ceiling]
    if not terms.kinks and _is_worth_trying_the_diagonal(problem, rungs[0]):
        rungs.insert(0, _blocked_rung(problem, 0, pooled=True, rate=0.8))
    return (ProximalNewton if terms.kinks else QuasiNewton)(problem, rungs)


def _is_worth_trying_the_diagonal(problem: Problem, cheapest: Rung) -> bool:
    """A strong ridge or loosely related columns may let it finish before a Gram matrix is made."""
    dear = _DEAR * (1 + 4 * CALL_COST / problem.pass_cost)
    if _is_short(problem):
        return cheapest.step > 1 and cheapest.cost + 20 * (cheapest.step - 1) > dear
    return cheapest.rate < 0.8 and cheapest.cost > dear * _slowness(problem, np.inf)


def _is_short(problem: Problem) -> bool:
    """On few rows for each column, a Gram matrix saves few steps, and makes each one dearer."""
    return problem.design.is_dense and problem.design.n_rows < 4 * problem.design.n_columns


def _worth_a_whole_hessian(problem: Problem, terms: Terms) -> float:
    """In passes. Blocked models take several times the steps, and each step has its overhead."""
    overhead = _BLOCKED_OVERHEAD / problem.pass_cost
    if terms.kinks:
        # With about as many columns as rows, which of them are zero changes too often for L-BFGS.
        is_square = problem.shape[1] == 1 and problem.design.n_rows < 3 * problem.size < 6000
        return np.inf if is_square else 40 * overhead + (100 if problem.design.is_dense else 15)
    tall = problem.design.n_rows > 10 * problem.size and problem.shape[1] == 1
    return overhead + (25 if tall else 2 * _CHEAP)


def _slowness(problem: Problem, rows: float) -> float:
    """The time that a model's products take, as a share of float64's in the widest vectors."""
    # Narrow vectors slow a pass as much, unless memory bounds it, as with one predictor.
    dense = problem.design.n_dense * (problem.shape[1] == 1)
    by_vectors = 1 + (VECTOR_BYTES < 64) * 0.8 * dense / (dense + 100)
    return by_vectors * (0.55 if gram_precision(problem, rows) is np.float32 else 1.0)


def _factor_cost(size: int) -> float:
    # Two cores share a pass, but not this.
    return size**3 / 90 + 4 * size**2 + CALL_COST / 4


def _gram_cost(problem: Problem, rows: float) -> float:
    """Of one Gram matrix from about so many rows, with the cost of choosing them."""
    design = problem.design
    products = design.gram_cost() * _slowness(problem, rows) * min(1.0, rows / design.n_rows)
    return products + 3 * design.n_rows + CALL_COST / 4


def _full_rungs(problem: Problem, terms: Terms) -> list[Rung]:
    """Hessians from growing samples of the rows, and last the exact one."""
    size, n_grams = problem.size, problem.family.n_grams
    if size > MOST_PARAMETERS or n_grams > _MOST_GRAMS:
        return []
    unit = problem.pass_cost + 3 * CALL_COST  # Python's share of a step
    # Finding which coefficients are zero costs several factorisations, and several solves a step.
    factorising = _factor_cost(size) * (8 if terms.kinks else 1)
    step = 1 + size**2 * (2.0 if terms.kinks else 0.2) / unit

    def rung(rows: float) -> Rung:
        cost = (n_grams * _gram_cost(problem, rows) + factorising) / unit
        rate = max(1e-6, size / rows - size / problem.design.n_rows) if rows < np.inf else 0.0
        return Rung(partial(Full, problem, rows=rows), cost + (not problem.keeps_memos), rate, step)

    rungs = [rung(np.inf)]
    # A sample would miss rare levels and words.
    is_dear = rungs[0].cost > _CHEAP and n_grams * problem.design.gram_cost() > _WORTH_SAMPLING
    if is_dear and problem.design.is_dense:
        for rows_per_parameter in (1000, 80, 14):
            cheaper = rung(rows_per_parameter * size)
            if rungs[0].cost > _CHEAP and cheaper.cost < 0.7 * rungs[0].cost:
                rungs.insert(0, cheaper)
    return rungs


def _blocked_rungs(problem: Problem, terms: Terms) -> list[Rung]:
    """From one diagonal for all classes to a Gram matrix for each. The rates are typical ones."""
    design, width, dense = problem.design, problem.shape[1], problem.design.is_dense
    rung = partial(_blocked_rung, problem)
    all_fit = design.n_columns <= min(2 * _HEAD, design.n_rows)
    # Solving with a head must not cost much more than the pass does.
    most = min(_HEAD, math.isqrt(int(2 * problem.pass_cost / width)))
    head = design.n_columns if all_fit else min(most, design.n_columns)
    rungs = [] if all_fit and dense else [rung(0, pooled=True, rate=0.8)]
    if width > 1:
        rungs.append(
            rung(head, pooled=True, rate=0.8) if all_fit else rung(0, pooled=False, rate=0.6)
        )
    # A head is no help where it is a small part of dense columns, or to an L1 fit on text.
    helps = (all_fit or not dense) and (design.n_dense or not terms.kinks)
    if helps and width * head**2 < _MOST_NUMBERS:
        rungs.append(rung(head, pooled=False, rate=0.5))
    return rungs or [rung(0, pooled=True, rate=0.8)]


def _blocked_rung(problem: Problem, head: int, pooled: bool, rate: float) -> Rung:
    design, width, dense = problem.design, problem.shape[1], problem.design.is_dense
    sets, rows, cost = 1 if pooled else width, np.inf, 0.0
    if head:
        rows = (3 if dense else 8) * head + 500
        # The heaviest sparse columns hold most of the entries.
        share = (head / design.n_columns) ** (2 if dense else 0.15)
        cost += sets * (_gram_cost(problem, rows) * share + _factor_cost(head) / 2)
    if head < design.n_columns:
        cost += (3 if head else 2) * design.pass_cost(sets) + 10 * design.n_columns * sets
    build = partial(Blocked, problem, head=head, rows=rows, pooled=pooled)
    step = 1 + 0.3 * width * head**2 / problem.pass_cost
    patience = 0.4 if _is_short(problem) and not head else 0.0  # its first steps are its slowest
    return Rung(build, 0.3 + cost / problem.pass_cost, rate, step, patience)
