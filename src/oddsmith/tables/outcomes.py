"""The left-hand side: its classes, which one is the event, and the family that suits them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.tables.binding import Binder, find_level
from oddsmith.tables.expressions import (
    Apply,
    Expression,
    Integers,
    Level,
    as_labels,
    evaluate,
    level_name,
    names_in,
)
from oddsmith.tables.rows import Rows
from oddsmith.tables.terms import Input
from oddsmith.tables.wording import quoted

MAX_CLASSES = 1_000
_MOST_COUNTED = 100_000
_MOST_UNMARKED_CLASSES = 20  # whole numbers with more values than this look like a measurement

Family = Literal["binary", "multinomial", "ordinal"]


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is modelled.

    A binary outcome's `levels` are the non-event, then the event; if `pooled`, the first stands
    for all other values. An ordinal outcome's run from low to high. `reference` is the position
    of a multinomial outcome's base level. With `trials`, the expression counts events.
    """

    label: str
    expression: Expression
    inputs: tuple[Input, ...]
    family: Family
    levels: tuple[Level, ...]
    reference: int = 0
    pooled: bool = False
    trials: str | None = None

    @property
    def names(self) -> list[str]:
        return [level_name(level) for level in self.levels]


@dataclass(frozen=True)
class Choices:
    """What the user said about the outcome."""

    event: Any = None
    order: Sequence[Any] | None = None
    reference: Any = None
    declared_order: bool = False
    exact_levels: bool = False


def read_classes(node: Expression, binder: Binder, choices: Choices) -> Outcome:
    label = binder.label(node)
    marked = isinstance(node, Apply) and node.op == "C" and len(node.args) == 1
    expression, kind = _bind(node.args[0] if isinstance(node, Apply) and marked else node, binder)
    binder.check_finite(expression, label)
    counts = binder.rows.levels(expression, most=_MOST_COUNTED)
    levels = _typed(list(counts.sizes), kind)
    many = "at least " * (not counts.is_complete) + f"{len(levels):,}"
    if kind == "time" or not (marked or choices.order):
        _refuse_measurement(label, levels, many, kind, binder.rows.n)
    if kind == "text" and not choices.exact_levels:
        _refuse_respellings(label, levels)
    _check_count(label, levels, many)

    outcome = Outcome(label, expression, _inputs(expression, binder), "binary", tuple(levels))
    return _arrange(outcome, choices)


def read_successes(node: Expression, binder: Binder, trials: str) -> Outcome:
    """An outcome that counts each row's events out of its trials."""
    label = binder.label(node)
    expression = binder.number(node)
    binder.check_finite(expression, label)

    def visit(rows: Rows) -> tuple[str | None, bool, bool]:
        events, total = evaluate(expression, rows.columns), rows.columns[trials]
        bad = np.flatnonzero((events < 0) | (events > total) | (events % 1 != 0) | (total % 1 != 0))
        said = (
            f"{rows.place(row)} has {events[row]:g} out of {total[row]:g}" for row in map(int, bad)
        )
        return next(said, None), events.any(), (events < total).any()

    faults, successes, failures = zip(*binder.rows.shards.each(visit, is_narrow=True), strict=True)
    for fault in filter(None, faults):
        raise OddsmithError(
            f"With trials, {label!r} counts the successes out of {trials!r}, but {fault}. "
            "Both must be whole numbers, and the first no greater than the second."
        )
    if not (any(successes) and any(failures)):
        raise OddsmithError(f"Every trial of {label!r} ended alike, so there is nothing to model.")
    return Outcome(label, expression, _inputs(expression, binder), "binary", (0, 1), trials=trials)


def with_values(outcome: Outcome, values: Mapping[str, Level]) -> Outcome:
    """Give back the numbers or booleans that a categorical column's labels spell."""
    kind = "boolean" if all(isinstance(value, bool) for value in values.values()) else "number"
    typed = dict(zip(values, _typed(list(map(float, values.values())), kind), strict=True))
    levels = tuple(typed.get(name, name) for name in outcome.names)
    return msgspec.structs.replace(outcome, levels=levels)


def _bind(node: Expression, binder: Binder) -> tuple[Expression, str]:
    if isinstance(node, Apply) and node.op in ("+", ":", "."):
        raise OddsmithError(
            "The left of ~ takes one outcome. Put a name with signs in back-quotes, "
            "as in `bad-debt`, and arithmetic inside I()."
        )
    return binder.bind(node)


def _inputs(expression: Expression, binder: Binder) -> tuple[Input, ...]:
    return tuple(Input(name, binder.types[name]) for name in names_in(expression))


def _typed(levels: list[Any], kind: str) -> list[Level]:
    if kind == "boolean":
        return [bool(level) for level in levels]
    whole = kind != "text" and all(level % 1 == 0 and abs(level) < 2**63 for level in levels)
    return [int(level) for level in levels] if whole else levels


def _refuse_measurement(label: str, levels: list[Level], many: str, kind: str, n_rows: int) -> None:
    n = len(levels)
    if kind == "time":
        raise OddsmithError(
            f"The outcome {label!r} holds dates, but logistic regression models classes. "
            f"Model a condition, such as I({label} > '2024-12-31')."
        )
    if kind == "text" and n > max(_MOST_UNMARKED_CLASSES, n_rows / 2):
        raise OddsmithError(
            f"The outcome {label!r} has {many} different labels in {n_rows:,} rows, so it looks "
            f"like a name or an identifier. If they are classes, write C({label}) ~ ..."
        )
    if kind == "number" and n > (2 if isinstance(levels[0], float) else _MOST_UNMARKED_CLASSES):
        low, middle, high = (float(levels[i]) for i in (0, n // 2, -1))
        shares = " For shares, give the successes, and the totals in `trials`."
        raise OddsmithError(
            f"The outcome {label!r} looks continuous: it has {many} different numbers from {low:g} "
            f"to {high:g}, and logistic regression models classes. Model a condition, such as "
            f"I({label} > {middle:g}); or, if they are classes, write C({label}) ~ ..."
            + shares
            * (low >= 0 and high <= 1)
        )


def _refuse_respellings(label: str, levels: list[Level]) -> None:
    """Refuse "No" beside "no", unless case is all that tells the classes apart (AA, Aa, aa)."""
    alike = defaultdict(list)
    for level in map(str, levels):
        alike[level.strip().casefold()].append(level)
    spellings = [level for group in alike.values() if len(group) > 1 for level in group]
    if spellings and len(alike) > 1:
        raise OddsmithError(
            f"The outcome {label!r} has labels that differ only in case or spaces: "
            f"{quoted(spellings)}. Spell each class one way, or pass exact_levels=True "
            "(--exact-levels) if they are different classes."
        )


def _check_count(label: str, levels: list[Level], many: str) -> None:
    if len(levels) < 2:
        raise OddsmithError(
            f"The outcome {label!r} is {level_name(levels[0])!r} in every row used. "
            "A model needs rows of at least two classes."
        )
    if len(levels) > MAX_CLASSES:
        raise OddsmithError(
            f"The outcome {label!r} has {many} classes, and the limit is "
            f"{MAX_CLASSES:,}. Group the rare ones."
        )


def _arrange(outcome: Outcome, choices: Choices) -> Outcome:
    """Put the levels in their final order, and choose the family."""
    if choices.order is not None:
        outcome = msgspec.structs.replace(outcome, levels=_ordered(outcome, choices.order))
    owner, levels = f"The outcome {outcome.label!r}", outcome.levels
    event, base = (
        None if wanted is None else find_level(wanted, outcome.names, owner)
        for wanted in (choices.event, choices.reference)
    )
    if event is not None and (event == base or (len(levels) > 2 and base is not None)):
        raise OddsmithError(f"{owner} takes an event or a reference level, not both.")
    if len(levels) == 2:
        return msgspec.structs.replace(outcome, levels=levels[:: -1 if event == 0 or base else 1])
    if choices.order is not None and (event, base) != (None, None):
        raise OddsmithError(
            f"{owner} is ordered, so it has no event or reference level. Leave out `order`, "
            "or leave out `event` and the outcome's `reference`."
        )
    if event is not None:
        name = outcome.names[event]
        return msgspec.structs.replace(outcome, levels=(f"not {name}", levels[event]), pooled=True)
    if choices.order is not None or (choices.declared_order and base is None):
        return msgspec.structs.replace(outcome, family="ordinal")
    return msgspec.structs.replace(outcome, family="multinomial", reference=base or 0)


def _ordered(outcome: Outcome, order: Sequence[Any]) -> tuple[Level, ...]:
    """The levels in the given order. It may list levels that no row has, but must omit none."""
    names, positions, unknown = outcome.names, [], []
    for wanted in order:
        try:
            positions.append(find_level(wanted, names, ""))
        except OddsmithError:
            unknown.append(level_name(wanted))
    if omitted := [name for i, name in enumerate(names) if i not in positions]:
        raise OddsmithError(
            f"`order` must list every level of {outcome.label!r}, but leaves out {quoted(omitted)}."
            + f" No row has {quoted(unknown)}." * bool(unknown)
        )
    if len(positions) > len(names):
        raise OddsmithError(f"`order` lists a level of {outcome.label!r} twice.")
    return tuple(outcome.levels[i] for i in positions)


def classes_of(outcome: Outcome, rows: Rows) -> Integers:
    """Each training row's position in the outcome's levels."""
    labels = as_labels(evaluate(outcome.expression, rows.columns))
    position = {level: i for i, level in enumerate(outcome.levels)}
    table = [position.get(level, 0) for level in labels.levels]
    if table == list(range(len(table))):
        return labels.codes
    return np.array(table, dtype=np.int32).take(labels.codes)
