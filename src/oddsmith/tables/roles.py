"""The arguments of `fit` that say what the columns mean."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.tables.expressions import Apply, Name
from oddsmith.tables.missing import Policy
from oddsmith.tables.outcomes import (
    Outcome,
)
from oddsmith.tables.syntax import Syntax
from oddsmith.tables.terms import Categorical, Encoding


@dataclass(frozen=True)
class Roles:
    """Column names are as typed, until `resolve` has spelt them as the table does."""

    event: Any = None
    order: Sequence[Any] | None = None
    reference: Mapping[str, Any] = field(default_factory=dict)
    weights: str | None = None
    sampling_weights: str | None = None
    trials: str | None = None
    cluster: str | None = None
    missing: Policy = "drop"
    exact_levels: bool = False
    min_level_count: int | None = None

    @property
    def amounts(self) -> dict[str, str]:
        """The columns that say how much a row counts, by their argument."""
        given = {role: getattr(self, role) for role in ("weights", "sampling_weights", "trials")}
        return {role: name for role, name in given.items() if name is not None}


def resolve(roles: Roles, syntax: Syntax, find: Callable[[str], str]) -> Roles:
    """Spell the columns that arguments name as the table does."""
    calls = {text: node for node, text in syntax.typed.items()}

    def label(key: str) -> str:
        match calls.get(key):
            case None:
                return find(key)
            case Apply("C", (Name(name),)):
                return name
        return key

    return replace(
        roles,
        weights=None if roles.weights is None else find(roles.weights),
        sampling_weights=None if roles.sampling_weights is None else find(roles.sampling_weights),
        cluster=None if roles.cluster is None else find(roles.cluster),
        trials=None if roles.trials is None else find(roles.trials),
        reference={label(key): level for key, level in roles.reference.items()},
    )


def class_column(syntax: Syntax) -> str | None:
    match syntax.outcome:
        case Name(name) | Apply("C", (Name(name),)):
            return name
    return None


def check_references(roles: Roles, encoding: Encoding, outcome: Outcome) -> None:
    known = {f.label for f in encoding.factors if isinstance(f, Categorical)} | {outcome.label}
    for label in roles.reference.keys() - known:
        raise OddsmithError(
            f"`reference` names {label!r}, which is not a category in the model. "
            f"Add it to the formula; a column of numeric codes goes in as C({label})."
        )
