"""The arguments that choose a method, checked before any data is read."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

from oddsmith.errors import OddsmithError
from oddsmith.model.state import Covariance, Method
from oddsmith.tables.wording import quoted

_CHOICES: tuple[Method | Literal["auto"], ...] = ("auto", *get_args(Method))
FOLDS = 5
_L1_RATIOS: dict[str, float] = {"ridge": 0.0, "lasso": 1.0, "elastic-net": 0.5}


def one_of[Option: str](name: str, given: str, options: Sequence[Option]) -> Option:
    for option in options:
        if str(given).lower().replace("_", "-") == option.lower():
            return option
    raise OddsmithError(f"`{name}` cannot be {given!r}. The choices are {quoted(options)}.")


@dataclass(frozen=True)
class Decision:
    """`costs` are those of a false positive and of a false negative."""

    threshold: float
    costs: tuple[float, float] | None

    @classmethod
    def of(cls, costs: Any, threshold: Any) -> Decision | None:
        """Without a `threshold`, the event is predicted where that has the lesser expected cost."""
        if threshold is not None and not (_is_positive(threshold) and threshold < 1):
            raise OddsmithError(
                f"`threshold` is a probability between 0 and 1, such as 0.2, not {threshold!r}."
            )
        if costs is None:
            return None if threshold is None else cls(float(threshold), None)
        is_listed = hasattr(costs, "__len__") and not isinstance(costs, Mapping | Set | bytes)
        if not (is_listed and len(costs) == 2 and all(map(_is_positive, costs))):
            raise OddsmithError(
                "`costs` is two positive numbers, the cost of a false positive and that of a false "
                f"negative, as in (1, 5) or --costs 1,5; not {costs!r}."
            )
        false_positive, false_negative = map(float, costs)
        if threshold is None:
            threshold = false_positive / (false_positive + false_negative)
        return cls(float(threshold), (false_positive, false_negative))


def _is_positive(number: Any) -> bool:
    return isinstance(number, Real) and 0 < float(number) < math.inf


def checked_level_count(given: Any) -> int | None:
    if given is not None and (isinstance(given, bool) or not _is_positive(given) or given % 1):
        raise OddsmithError(
            "`min_level_count` is the fewest observations that a level needs to stand alone: a "
            f"positive whole number, such as 20, not {given!r}."
        )
    return None if given is None else int(given)


@dataclass(frozen=True)
class Settings:
    """`C` is None where cross-validation is to choose it."""

    method: Method | Literal["auto"]
    C: float | None
    l1_ratio: float
    folds: int
    covariance: Covariance
    decision: Decision | None = None

    @classmethod
    def of(
        cls,
        method: str,
        C: float | None,
        l1_ratio: float | None,
        cv: int | None,
        covariance: str | None,
        is_dependent: bool,
        decision: Decision | None,
    ) -> Settings:
        """Under "auto", a `C` or an `l1_ratio` asks for the penalty that it belongs to.

        `is_dependent` says that there are clusters or survey weights.
        """
        chosen = one_of("method", method, _CHOICES)
        _check_ranges(C, l1_ratio, cv)
        if chosen in ("ml", "firth") and (C, l1_ratio, cv) != (None, None, None):
            raise OddsmithError(
                f"`C`, `l1_ratio` and `cv` are for the penalised methods, not for {chosen!r}."
            )
        if chosen == "auto" and (C, l1_ratio) != (None, None):
            chosen = "ridge" if not l1_ratio else "lasso" if l1_ratio == 1 else "elastic-net"
        if covariance is not None and chosen in _L1_RATIOS:
            raise OddsmithError(
                f"A {chosen} fit has no standard errors, so it takes no `covariance`. "
                'For errors, use method="ml" or "firth".'
            )
        usual = _L1_RATIOS.get(chosen, 0.0)
        if chosen != "elastic-net" and l1_ratio not in (None, usual):
            raise OddsmithError(
                f'{chosen} has l1_ratio={usual:g}. For {l1_ratio}, use method="elastic-net".'
            )
        return cls(
            chosen,
            C=None if C is None else float(C),
            l1_ratio=usual if l1_ratio is None else float(l1_ratio),
            folds=FOLDS if cv is None else int(cv),
            covariance=_covariance(covariance, is_dependent),
            decision=decision,
        )

    def check_ordinal(self) -> None:
        if self.method == "firth":
            raise OddsmithError('Firth\'s method is not for ordinal outcomes. Use method="ridge".')


def _covariance(given: str | None, is_dependent: bool) -> Covariance:
    if given is None:
        return "HC0" if is_dependent else "model"
    chosen: Covariance = one_of("covariance", given, get_args(Covariance))
    if chosen == "model" and is_dependent:
        raise OddsmithError(
            "The model's own errors are wrong for clusters and for survey weights. Leave out "
            '`covariance`, or choose from "HC0" to "HC3".'
        )
    return chosen


def _check_ranges(C: float | None, l1_ratio: float | None, cv: int | None) -> None:
    if C is not None and not 0 < C < math.inf:
        raise OddsmithError(
            f'`C` must be positive and finite, not {C}. For no penalty, use method="ml".'
        )
    if l1_ratio is not None and not 0 <= l1_ratio <= 1:
        raise OddsmithError(f"`l1_ratio` must lie between 0 and 1, not {l1_ratio}.")
    if cv is not None and not (isinstance(cv, Integral) and cv >= 2):
        raise OddsmithError(f"`cv` is the number of folds, at least 2, not {cv!r}.")
