"""`fit`: formula in, answer out."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from oddsmith.errors import OddsmithError
from oddsmith.fitting.results import Fit
from oddsmith.fitting.settings import Decision, Settings, checked_level_count, one_of
from oddsmith.shards import Budget
from oddsmith.tables.files import ReadOptions, open_table
from oddsmith.tables.missing import Policy
from oddsmith.tables.roles import Roles
from oddsmith.tables.syntax import parse
from oddsmith.tables.training import prepare


def fit(
    formula: str,
    data: Any,
    *,
    event: Any = None,
    reference: Mapping[str, Any] | None = None,
    order: Sequence[Any] | None = None,
    method: str = "auto",
    C: float | None = None,
    l1_ratio: float | None = None,
    cv: int | None = None,
    weights: str | None = None,
    sampling_weights: str | None = None,
    trials: str | None = None,
    cluster: str | None = None,
    covariance: str | None = None,
    missing: str = "drop",
    min_level_count: int | None = None,
    costs: Sequence[float] | None = None,
    threshold: float | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    **reading: Any,
) -> Fit:
    """Fit a binary, multinomial or ordinal logistic regression to a table.

    Parameters
    ----------
    formula : str
        Such as ``"low ~ spline(age, 4) + C(race) * smoke"``, or ``"y ~ ."`` for all other columns.
    data : table, path, glob or list of paths
        A pandas, Polars, Arrow or Dask table, or files.
    event : optional
        The outcome value to model. Default: the last level. Of three or more levels, it is
        modelled against all the others.
    reference : dict, optional
        ``{column: level}``, the level that the others are compared with. Default: the first. It
        also sets the base outcome of a multinomial model.
    order : list, optional
        The outcome's levels from low to high, which makes the model ordinal.
    method : {"auto", "ml", "firth", "ridge", "lasso", "elastic-net"}
        "auto" is maximum likelihood where that is sound, and else says what it used and why.
    C, l1_ratio : float, optional
        The penalty, as in scikit-learn, on standardised numbers and on every level of a category.
        Without `C`, cross-validated log loss chooses it.
    cv : int, optional
        The number of folds. Default: 5.
    weights : str, optional
        A column: each row counts that many times.
    sampling_weights : str, optional
        A column of survey weights. Their scale does not matter, and errors are sandwich errors.
    trials : str, optional
        A column: the outcome counts successes out of that many.
    cluster : str, optional
        A column whose equal values mark related rows, such as one patient's. Errors allow for it,
        and folds and resamples keep each cluster whole.
    covariance : {"model", "HC0", "HC1", "HC2", "HC3"}, optional
        The kind of standard error. Default: the model's, or a sandwich with `cluster` or
        `sampling_weights`. "HC3" is the safest for few rows or few clusters.
    missing : {"drop", "impute", "error"}
        "impute" gives a number its median and an indicator, and a category one more level.
    min_level_count : int, optional
        A category's levels with fewer observations are pooled into one, ``(other)``, which also
        takes the levels that training never saw.
    costs : (float, float), optional
        The cost of a false positive and that of a false negative. They set the threshold at which
        a binary model predicts the event, and leave its coefficients alone.
    threshold : float, optional
        That threshold, outright. Default: from `costs`, else 0.5.
    memory_limit : str, optional
        Such as "2GB". Larger data is streamed through temporary files, with the same result.
        Default: half of what the process may use.
    scheduler : str or distributed.Client, optional
        A Dask scheduler's address. Its workers then read the files, and keep the rows.
    **reading
        What a file leaves open: `sheet`, `separator`, `decimal`, `encoding`, `header_line`,
        `missing_values`, `exact_levels`, `date_order`, `categories` and `numbers`.

    Returns
    -------
    Fit

    Raises
    ------
    OddsmithError
        For any mistake in the input; `SeparationError` if `method="ml"` has no solution.
    """
    columns = {"weights": weights, "sampling_weights": sampling_weights}
    _check_kinds(formula, reference, order, columns | {"trials": trials, "cluster": cluster})
    parse(formula)  # a slip in the formula should not wait for a large file
    is_dependent = cluster is not None or sampling_weights is not None
    decision = Decision.of(costs, threshold)
    settings = Settings.of(method, C, l1_ratio, cv, covariance, is_dependent, decision)
    options = ReadOptions.of(reading, list(fit.__annotations__))
    roles = Roles(
        event=event,
        order=None if order is None else list(order),
        reference=reference or {},
        weights=weights,
        sampling_weights=sampling_weights,
        trials=trials,
        cluster=cluster,
        missing=one_of("missing", missing, get_args(Policy)),
        exact_levels=options.exact_levels,
        min_level_count=checked_level_count(min_level_count),
    )
    if len(roles.order or ()) > 2:
        settings.check_ordinal()
    budget = Budget.of(memory_limit)
    reader = open_table(data, options, scheduler)
    prepared = [prepare(formula, reader, roles, budget)]  # popped, so that only `estimate` holds it

    from oddsmith.fitting.methods import estimate  # the compiled engine, which errors need not load

    sample = estimate(formula, prepared.pop(), settings)
    if not sample.setup.is_held:
        reader.check_unchanged()
    return Fit(sample, reader)


def _check_kinds(formula: Any, reference: Any, order: Any, columns: Mapping[str, Any]) -> None:
    if not isinstance(formula, str):
        raise OddsmithError('The formula comes first, as text: fit("y ~ a + b", data).')
    if not isinstance(reference, Mapping | None):
        raise OddsmithError('`reference` maps columns to levels, as in {"race": "white"}.')
    if isinstance(order, str | set | frozenset):
        raise OddsmithError('`order` is a list of levels, as in ["low", "medium", "high"].')
    for name, column in columns.items():
        if not isinstance(column, str | None):
            raise OddsmithError(f"`{name}` is the name of a column. Add the values to the table.")
    if columns["weights"] is not None and columns["sampling_weights"] is not None:
        raise OddsmithError(
            "Give `weights` (each row stands for so many observations) or `sampling_weights` "
            "(each row is one observation, from a survey), not both."
        )
