"""A plan as one SELECT: read the columns, add up the linear predictors, and apply the link."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError, needing
from oddsmith.export import links
from oddsmith.export.dialects import TESTED, Dialect, Portable
from oddsmith.export.inputs import Inputs
from oddsmith.export.operations import Operations
from oddsmith.export.plan import Block, Column, Plan
from oddsmith.export.predictors import Predictors
from oddsmith.export.steps import Steps, TooWideError
from oddsmith.tables.wording import quoted, suggestion

MAX_FEATURES = 100_000
_VALUES_AT_ONCE = (300, 60, 8)  # how many are named before they are added up


def write_sql(
    plan: Plan, dialect: str, table: str | Sequence[str], keep: str | Sequence[str] | None
) -> str:
    name = str(dialect).lower()
    table = table.split(".") if isinstance(table, str) else _names("table", table) or [""]
    keep = list(dict.fromkeys(_names("keep", [] if keep is None else keep)))
    if name in TESTED:
        return _query(plan, TESTED[name], table, keep)
    with needing("sqlglot", "sql", "A dialect other than sqlite, duckdb and postgres"):
        import sqlglot
    known = [each.value for each in sqlglot.Dialects if each.value]
    if name not in known:
        raise OddsmithError(
            f"There is no SQL dialect {dialect!r}. "
            + suggestion(name, list(dict.fromkeys(["sqlite", "duckdb", "postgres", *known])))
        )
    plain = _query(plan, Portable(), table, keep)
    try:
        (translated,) = sqlglot.transpile(
            plain, "duckdb", name, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE
        )
    except sqlglot.errors.UnsupportedError as error:
        raise OddsmithError(f"This model cannot be translated to {name}: {error}.") from None
    return (
        f"-- Translated to {name} by sqlglot, and not run on it. Check it against predict.\n"
        + translated
    )


def _names(argument: str, given: Any) -> list[str]:
    is_single = isinstance(given, str) or not isinstance(given, Iterable)
    names = [given] if is_single else list(given)
    if not all(isinstance(name, str) for name in names):
        raise OddsmithError(
            f"`{argument}` takes a name or a list of names, not this {type(given).__name__}. "
            "to_sql only writes the query, which you then run on your database."
        )
    return names


def _query(plan: Plan, dialect: Dialect, table: list[str], keep: list[str]) -> str:
    """Few, wide steps are the quickest to plan, but a wide table may leave no room for them."""
    for most_values in _VALUES_AT_ONCE[:-1]:
        with suppress(TooWideError):
            return _attempt(plan, Steps(dialect, table), keep, most_values)
    return _attempt(plan, Steps(dialect, table), keep, _VALUES_AT_ONCE[-1])


def _attempt(plan: Plan, steps: Steps, keep: list[str], most_values: int) -> str:
    steps.check_width(len(plan.columns) + sum(len(each.coefficients) for each in plan.features))
    dialect, features = steps.dialect, _feature_columns(plan)
    inputs = Inputs(steps, [*plan.columns, *features], keep)
    blocks = [*plan.blocks, Block((), dict(features.items()))]
    operations = Operations(steps, inputs.values, plan.labels)
    predictors = Predictors(operations, plan, blocks, most_values)
    outputs = links.outputs(steps, plan, predictors.totals(inputs.gate()))
    taken = {dialect.identity(name) for name, _ in outputs}
    if clashes := [name for name in keep if dialect.identity(name) in taken]:
        raise OddsmithError(f"{quoted(clashes)} cannot be kept: the scores have that name too.")
    return steps.select([*inputs.kept.items(), *outputs])


def _feature_columns(plan: Plan) -> dict[Column, Floats]:
    if (n := sum(len(features.coefficients) for features in plan.features)) > MAX_FEATURES:
        raise OddsmithError(
            f"The model has {n:,} features, and SQL takes a column for each, up to "
            f"{MAX_FEATURES:,}. Export it to ONNX."
        )
    return {
        Column(name): row
        for features in plan.features
        for name, row in zip(features.columns(), features.coefficients, strict=True)
    }
