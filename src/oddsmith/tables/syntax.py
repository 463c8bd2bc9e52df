"""The text of a formula, parsed into expression nodes with R's precedence."""

import math
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from oddsmith.errors import OddsmithError
from oddsmith.tables.expressions import Apply, Expression, Name, Number, Text, names_in

MAX_NESTING = 50

DOT = Apply(".", ())

_WORD = r"""[^\s~+\-*/:^()<>=!&|,'"`]"""
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?!{_WORD}))
      | (?P<word>{_WORD}+)
      | `(?P<quoted>(?:[^`]|``)+)`
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<symbol>\*\*|&&|\|\||[<>=!]=|\S)
    )""",
    re.VERBOSE,
)
_SYNONYMS = {"^": "**", "&": "and", "&&": "and", "|": "or", "||": "or", "!": "not"}
_TRUTH = {"True": 1.0, "TRUE": 1.0, "False": 0.0, "FALSE": 0.0}
_COMPARISON, _SUM, _PRODUCT, _POWER = 4, 5, 6, 8
_PRECEDENCE = {
    "or": 1,
    "and": 2,
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], _COMPARISON),
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/", _PRODUCT),
    ":": 7,
    "**": _POWER,
}


class Syntax(NamedTuple):
    """Both sides of a formula, and each call in it as the user typed it."""

    outcome: Expression
    predictors: Expression
    typed: dict[Expression, str]


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def parse(formula: str, resolve: Callable[[str], str] = str) -> Syntax:
    """Parse `outcome ~ predictors`. `resolve` gives the column that a typed name stands for."""
    if "~" not in formula:  # typed in full-width signs, as Chinese and Japanese keyboards do
        formula = unicodedata.normalize("NFKC", formula)
    parser = _Parser(formula, resolve)
    if not any(token[:2] == ("symbol", "~") for token in parser.tokens):
        raise OddsmithError(
            f"The formula {formula[:80]!r} has no '~'. Write the outcome, then ~, then the "
            "predictors: 'y ~ a + b', or 'y ~ .' for all other columns."
        )
    outcome = parser.expression(0, 0)
    parser.expect("~")
    if not names_in(outcome):
        raise OddsmithError("The left of ~ names no column. Put an odd name in back-quotes.")
    predictors = parser.expression(0, 0)
    parser.expect("")
    return Syntax(outcome, predictors, parser.typed)


def _tokens(formula: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(formula.rstrip()):
        kind = str(match.lastgroup)
        text = match[kind]
        if kind == "symbol" or (kind == "word" and text in ("and", "or", "not", ".")):
            tokens.append(_Token("symbol", _SYNONYMS.get(text, text), match.start(kind)))
        else:
            tokens.append(_Token(kind, text, match.start(kind)))
    return [*tokens, _Token("symbol", "", len(formula))]


def _check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise OddsmithError(
            f"The formula nests more than {MAX_NESTING} operations inside one another. "
            "Compute the inner part as a column of the table."
        )


def _height(node: Expression) -> int:
    return 1 + max(map(_height, node.args), default=0) if isinstance(node, Apply) else 0


class _Parser:
    """Precedence climbing. A sum is one node however long, so that it adds no depth."""

    def __init__(self, formula: str, resolve: Callable[[str], str]) -> None:
        self.formula = formula
        self.resolve = resolve
        self.tokens = _tokens(formula)
        self.position = 0
        self.typed: dict[Expression, str] = {}

    def expression(self, lowest: int, depth: int) -> Expression:
        _check_nesting(depth)
        left = self.operand(lowest, depth)
        while (precedence := _PRECEDENCE.get(self.symbol() or "", -1)) >= lowest:
            if precedence == _SUM:
                left = self.sum(left, depth)
                continue
            op = self.advance().text
            right = self.expression(precedence + (op != "**"), depth + 1)
            left = Apply(op, (left, right))
            _check_nesting(_height(left))
            if precedence == _COMPARISON and _PRECEDENCE.get(self.symbol() or "") == _COMPARISON:
                self.fail("join two comparisons with &, as in (1 < x) & (x < 5)")
        return left

    def sum(self, first: Expression, depth: int) -> Expression:
        items = [first]
        while self.symbol() in ("+", "-"):
            sign = self.advance().text
            item = self.expression(_PRODUCT, depth + 1)
            items.append(item if sign == "+" else Apply("neg", (item,)))
        return Apply("+", tuple(items))

    def operand(self, lowest: int, depth: int) -> Expression:
        if self.symbol() not in (None, "(", ".", "+", "-", "not"):
            self.fail("a column, a number or '(' should come here")
        token = self.advance()
        match token.kind, token.text:
            case "number", text if math.isinf(float(text)):
                raise OddsmithError(f"The formula's number {text[:30]} is too large.")
            case "number", text:
                return Number(float(text))
            case "text", text:
                return Text(text[1:-1])
            case "quoted", text:
                return Name(self.resolve(text.replace("``", "`")))
            case "word", _ if self.symbol() == "(":
                return self.call(token, depth)
            case "word", text:
                return Number(_TRUTH[text]) if text in _TRUTH else Name(self.resolve(text))
            case _, ".":
                return DOT
            case _, "(":
                inner = self.expression(0, depth + 1)
                self.expect(")")
                return inner
            case _, "not":
                return Apply("not", (self.expression(_COMPARISON, depth + 1),))
        signed = self.expression(max(lowest, _PRODUCT), depth + 1)
        return signed if token.text == "+" else Apply("neg", (signed,))

    def call(self, function: _Token, depth: int) -> Expression:
        args: list[Expression] = []
        while not args or self.symbol() == ",":
            self.advance()
            args.append(self.argument(depth + 1))
        end = self.tokens[self.position].start + 1
        self.expect(")")
        node = Apply(function.text, tuple(args))
        self.typed.setdefault(node, " ".join(self.formula[function.start : end].split()))
        return node

    def argument(self, depth: int) -> Expression:
        if self.symbol() is None and self.symbol(ahead=1) == "=":
            keyword = Text(self.advance().text)
            self.advance()
            return Apply("=", (keyword, self.expression(0, depth)))
        return self.expression(0, depth)

    def symbol(self, ahead: int = 0) -> str | None:
        """The next token if it is punctuation, with "" at the end of the formula."""
        token = self.tokens[self.position + ahead]
        return token.text if token.kind == "symbol" else None

    def advance(self) -> _Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def expect(self, symbol: str) -> None:
        if self.symbol() is None:
            self.fail("join terms with +, and back-quote a name with spaces, as in `blood type`")
        if self.symbol() != symbol:
            self.fail(f"{symbol!r} should come here" if symbol else "it should end here")
        self.advance()

    def fail(self, advice: str) -> NoReturn:
        token = self.tokens[self.position]
        if self.symbol() in ("`", "'", '"'):
            advice = "this quote is never closed"
        before = self.formula[max(0, token.start - 30) : token.start].strip()
        place = f"at {token.text!r}" if token.text else "at its end"
        after = f", after {before!r}" if before else ""
        raise OddsmithError(f"The formula cannot be read {place}{after}: {advice}.")
