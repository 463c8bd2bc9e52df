"""Folds for LogisticRegressionCV."""

import warnings
from itertools import chain
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from oddsmith.arrays import Array
from oddsmith.errors import OddsmithError
from oddsmith.shards import Shards
from oddsmith.solve.folds import Dealt, by_class_rank
from oddsmith.sources import Block

Split = tuple[Array, Array]  # the numbers of the training rows and of the test rows

_DEFAULT_FOLDS = 5


def make_folds(
    cv: Any, X: Any, labels: Array, outcome: Array, arguments: dict[str, Any]
) -> list[Split]:
    """The rows to train on and to test on, for each fold."""
    rows = np.arange(len(outcome))  # a splitter may give masks, or count from the end
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            if cv is None or isinstance(cv, int | np.integer):
                splits = _stratified(cv, outcome, arguments.get("groups"))
            else:
                splits = check_cv(cv).split(X, labels, **arguments)
            folds = [(rows[train], rows[test]) for train, test in splits]
    except (IndexError, ValueError) as error:
        raise OddsmithError(f"cv cannot split these rows: {error}") from None
    if not folds:
        raise OddsmithError("cv gave no folds. A generator serves one fit only: pass a list.")
    return folds


def _stratified(count: Any, outcome: Array, groups: Any) -> Any:
    """scikit-learn's stratified folds, but no more than the largest class or the groups fill."""
    most = int(np.bincount(outcome).max())
    if groups is not None:
        most = min(most, len(np.unique(groups)))
    count = min(_DEFAULT_FOLDS if count is None else count, max(2, most))
    splitter = StratifiedKFold(count) if groups is None else StratifiedGroupKFold(count)
    return splitter.split(outcome, outcome, groups)


def refuse_numbered_folds(cv: Any, arguments: dict[str, Any], has_scorer: bool) -> None:
    """Splitters and scorers work on row numbers and whole arrays, which a Dask array lacks."""
    if has_scorer or arguments or not (cv is None or isinstance(cv, int | np.integer)):
        raise OddsmithError(
            "On Dask, `cv` must be a number of folds, the score is the log loss, and there are no "
            "`groups`. oddsmith.fit on a Dask frame keeps each `cluster` in one fold."
        )


def deal_in_order(cv: int | None, rows: Shards[Block], n_classes: int) -> Dealt:
    """The folds that `StratifiedKFold` gives: each class's rows in runs, of sizes taken in turn."""

    def firsts(block: Block) -> list[int]:
        present, places = np.unique(block.outcome, return_index=True)
        return list(present[places.argsort()].tolist())

    order = list(dict.fromkeys(chain.from_iterable(rows.each(firsts, is_narrow=True))))
    wanted = _DEFAULT_FOLDS if cv is None else int(cv)

    def rule(ranks: Array, sizes: Array, k: int) -> Array:
        count, before = min(wanted, max(2, sizes.max())), sizes[order[: order.index(k)]].sum()
        runs = (sizes[k] + count - 1 - (np.arange(count) - before) % count) // count
        return np.asarray(runs.cumsum().searchsorted(ranks, "right"))

    return by_class_rank(rows, n_classes, wanted, rule)
