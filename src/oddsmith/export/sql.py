"""A plan as one SELECT: read the columns, add up the linear predictors, and apply the link."""

import math
from collections.abc import Sequence

from oddsmith.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.export import links
from oddsmith.export.dialects import TESTED, Dialect
from oddsmith.export.inputs import Inputs
from oddsmith.export.libraries import needing
from oddsmith.export.operations import Operations
from oddsmith.export.plan import Block, Column, Plan
from oddsmith.export.predictors import Predictors
from oddsmith.export.steps import Steps
from oddsmith.tables.wording import quoted, suggestion

MAX_FEATURES = 100_000
_MOST_VALUES = 300  # computed before they are added up, so that a step's columns stay few


def write_sql(
    plan: Plan, dialect: str, table: str | Sequence[str], keep: str | Sequence[str]
) -> str:
    name = str(dialect).lower()
    table = table.split(".") if isinstance(table, str) else list(table) or [""]
    keep = [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))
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
    plain = _query(plan, Dialect(), table, keep)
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


def _query(plan: Plan, dialect: Dialect, table: list[str], keep: list[str]) -> str:
    steps = Steps(dialect, table)
    features = _feature_columns(plan)
    columns = [*plan.columns, *features]
    inputs = Inputs(steps, columns, keep)
    room = (dialect.max_columns or math.inf) - len(columns) - len(keep) - len(plan.intercepts)
    predictors = Predictors(
        Operations(steps, inputs.values, plan.labels),
        plan,
        [*plan.blocks, Block((), dict(features.items()))],
        most_values=max(min(_MOST_VALUES, room // 2), 8),
    )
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
