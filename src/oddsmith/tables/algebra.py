"""Wilkinson's notation: from `a * (b + c) - 1` to a list of terms, in R's order and coding."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from oddsmith.errors import OddsmithError
from oddsmith.tables.expressions import TESTS, Apply, Expression, Name, Number
from oddsmith.tables.syntax import DOT

MAX_TERMS = 100_000
MAX_ORDER = 12

# A term is the set of its variables' numbers. A dict keeps terms in order, each once.
_Terms = dict[frozenset[int], None]


@dataclass(frozen=True)
class Expansion:
    """The right-hand side, multiplied out. Each term lists positions in `variables`."""

    variables: list[Expression]
    terms: list[tuple[int, ...]]
    offsets: list[Apply]
    intercept: bool

    @cached_property
    def in_use(self) -> list[Expression]:
        """The variables that some term has; others were only ever subtracted."""
        return [self.variables[v] for v in sorted({v for term in self.terms for v in term})]

    @property
    def main_effects(self) -> list[Expression]:
        return [self.variables[term[0]] for term in self.terms if len(term) == 1]


def expand(
    predictors: Expression,
    dot: Sequence[str] = (),
    simplify: Callable[[Expression], Expression] = lambda node: node,
) -> Expansion:
    """Multiply out a right-hand side.

    `dot` holds the columns that `.` stands for. `simplify` gives one spelling to variables that
    are the same, such as `C(sex)` and `sex`.
    """
    expander = _Expander(dot, simplify)
    terms = sorted(expander.terms(predictors), key=len)
    variables = list(expander.numbers)
    marked = {i for i, x in enumerate(variables) if isinstance(x, Apply) and x.op == "offset"}
    offsets, kept = [], []
    for term in terms:
        if marked.isdisjoint(term):
            kept.append(tuple(sorted(term)))
        elif len(term) == 1 and isinstance(node := variables[min(term)], Apply):
            offsets.append(node)
        else:
            raise OddsmithError("An offset() cannot be part of an interaction. Add it with +.")
    return Expansion(variables, kept, offsets, expander.intercept)


def contrast_coding(
    terms: Sequence[tuple[int, ...]], categorical: set[int], intercept: bool
) -> list[tuple[int, ...]]:
    """For each term, the categorical variables whose reference level has no column.

    This is R's rule (Chambers and Hastie 1992, section 2.4.1): a variable takes contrasts if the
    rest of its term lies within an earlier term. Without an intercept, the first one does not.
    """
    if not categorical:
        return [()] * len(terms)
    containing: defaultdict[int, set[int]] = defaultdict(set)
    coding = []
    needs_constant = not intercept
    for position, term in enumerate(terms):
        contrasted = []
        for variable in (each for each in term if each in categorical):
            rest = [containing[other] for other in term if other != variable]
            if not rest or set.intersection(*rest):
                contrasted.append(variable)
        if needs_constant and (first := next((v for v in term if v in categorical), -1)) >= 0:
            contrasted = [variable for variable in contrasted if variable != first]
            needs_constant = False
        coding.append(tuple(contrasted))
        for variable in term:
            containing[variable].add(position)
    return coding


def _check_size(n_terms: int) -> None:
    if n_terms > MAX_TERMS:
        raise OddsmithError(
            f"The formula expands to more than {MAX_TERMS:,} terms. Name the interactions that "
            "you need, instead of crossing everything with * or **."
        )


def _union(*groups: Iterable[frozenset[int]]) -> _Terms:
    terms = dict.fromkeys(term for group in groups for term in group)
    _check_size(len(terms))
    return terms


def _interact(left: _Terms, right: _Terms) -> _Terms:
    terms: _Terms = {}
    # A product repeats terms, as a:b and b:a, so it may take more steps than it yields terms.
    _check_size(len(left) * len(right) // MAX_ORDER)
    for first in left:
        terms.update(dict.fromkeys(first | second for second in right))
        _check_size(len(terms))
    if max(map(len, terms), default=0) > MAX_ORDER:
        raise OddsmithError(
            f"The formula has an interaction of more than {MAX_ORDER} variables. "
            "Limit the order, as (a + b + c)**2 does."
        )
    return terms


class _Expander:
    def __init__(self, dot: Sequence[str], simplify: Callable[[Expression], Expression]) -> None:
        self.dot = dot
        self.simplify = simplify
        self.numbers: dict[Expression, int] = {}
        self.intercept = True

    def terms(self, node: Expression, removing: bool = False) -> _Terms:
        match node:
            case Apply("+", items):
                return self.sum(items, removing)
            case Apply("neg", _) | Number(0 | 1):
                return self.sum([node], removing)
            case Apply(":" | "*" | "/" as op, (left, right)):
                return self.product(op, self.operand(left), self.operand(right))
            case Apply("**", (base, exponent)):
                return self.power(base, exponent)
            case _ if node == DOT:
                return _union(map(self.variable, map(Name, self.dot)))
            case Apply("or", _):
                raise OddsmithError(
                    "There are no random effects such as (1 | group). For related rows, name the "
                    "group in `cluster`. A condition goes inside I()."
                )
            case Name() | Apply() if not (isinstance(node, Apply) and node.op in TESTS):
                return _union([self.variable(node)])
        raise OddsmithError(
            "Outside I(), a formula takes no text, no comparison and no number but 0 and 1. "
            "Write I(2 * x) or I(x > 5), and put a column's name in back-quotes, as in `2020`."
        )

    def variable(self, node: Expression) -> frozenset[int]:
        return frozenset([self.numbers.setdefault(self.simplify(node), len(self.numbers))])

    def sum(self, items: Iterable[Expression], removing: bool) -> _Terms:
        terms: _Terms = {}
        for item in items:
            match item:
                case Number(0 | 1 as value):
                    self.intercept = bool(value) != removing
                case Apply("neg", (inner,)):
                    for term in self.terms(inner, not removing):
                        terms.pop(term, None)
                case _:
                    terms.update(self.terms(item, removing))
            _check_size(len(terms))
        return terms

    def operand(self, node: Expression) -> _Terms:
        if isinstance(node, Number):
            raise OddsmithError(
                "Outside I(), * : and / join terms, so they take no number. "
                "For arithmetic write I(x * 2) or I(x / 10)."
            )
        return self.terms(node)

    def product(self, op: str, left: _Terms, right: _Terms) -> _Terms:
        if op == ":":
            return _interact(left, right)
        if op == "*":
            return _union(left, right, _interact(left, right))
        return _union(left, _interact({frozenset().union(*left): None}, right))

    def power(self, base: Expression, exponent: Expression) -> _Terms:
        if not (isinstance(exponent, Number) and exponent.value >= 1 and exponent.value % 1 == 0):
            raise OddsmithError(
                "Outside I(), ** sets the order of interactions, so it takes a whole number, "
                "as in (a + b + c)**2. For a power of a column write I(x**0.5)."
            )
        if isinstance(base, Name):  # R reads x^2 as x without a word, which nobody means
            power = f"{base.name}**{exponent.value:g}"
            raise OddsmithError(f"{power} would cross a column with itself. Write I({power}).")
        terms = first = self.operand(base)
        for _ in range(min(int(exponent.value), len(first)) - 1):
            terms = _interact(first, terms)
        return terms
