"""Parses a rule's `metric`, which is arithmetic over named counters. It is never run as code."""

import ast
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from bot.errors import InputError
from bot.rules.history import CONTENT_COUNTERS, Counters
from bot.text.values import parse_number
from bot.text.wording import quoted, suggestion

MAX_LENGTH = 200
MAX_TERMS = 12

_OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
# Python would read 0,5 as two numbers, and 1.500 as one and a half.
_LOCAL_NUMBER = re.compile(r"(?<![\w.])(?:\d[\d.]*,[\d.,]*\d|[1-9]\d{0,2}(?:\.\d{3})+)(?![\w.])")
_REMEDY = "Use counters, numbers, + - * / and brackets, like (reactions + comments) / views."


@dataclass(frozen=True)
class Metric:
    """A parsed metric expression. Two metrics are equal if their normalised texts are."""

    text: str
    counters: frozenset[str] = field(compare=False)
    tree: ast.expr = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.text

    def value(self, totals: Mapping[str, int]) -> Fraction | None:
        """Computes the metric from the counters' totals. Returns None if a divisor is zero."""
        try:
            return _value(self.tree, totals)
        except ZeroDivisionError:
            return None


def parse_metric(typed: str, counters: Counters = CONTENT_COUNTERS, where: str = "") -> Metric:
    """Parses a metric as the owner typed it. Raises InputError unless it is plain arithmetic."""
    text = " ".join(unicodedata.normalize("NFKC", typed).lower().split())
    text = text.translate(str.maketrans("×÷−", "*/-"))
    if len(text) > MAX_LENGTH or len(re.findall(r"[\w.]+", text)) > MAX_TERMS:
        remedy = f"Keep it to {MAX_TERMS} terms and {MAX_LENGTH} characters."
        raise InputError("the metric is too long", where=where, remedy=remedy)
    text = _LOCAL_NUMBER.sub(lambda found: _as_literal(parse_number(found[0], where)), text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, MemoryError):  # the last is how the parser says "too nested"
        tree = None
    if tree is None or not _is_arithmetic(tree):
        raise InputError(f"{quoted(typed)} is not arithmetic", where=where, remedy=_REMEDY)
    names = frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    if not names:
        raise InputError("the metric names no counter", where=where, remedy=_REMEDY)
    if unknown := sorted(names.difference(counters.names)):
        remedy = suggestion(unknown[0], counters.names)
        raise InputError(f"there is no counter {quoted(unknown[0])}", where=where, remedy=remedy)
    return Metric(ast.unparse(tree), names, tree)


def _as_literal(number: Fraction) -> str:
    return str(number if number.denominator == 1 else float(number))


def _is_arithmetic(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, op, right):
            return type(op) in _OPERATORS and _is_arithmetic(left) and _is_arithmetic(right)
        case ast.UnaryOp(ast.USub(), operand):
            return _is_arithmetic(operand)
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return number == 0 or 1e-12 <= number <= 1e12
    return isinstance(node, ast.Name)


def _value(node: ast.expr, totals: Mapping[str, int]) -> Fraction:
    match node:
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_value(left, totals), _value(right, totals))
        case ast.UnaryOp(operand=operand):
            return -_value(operand, totals)
        case ast.Name(name):
            return Fraction(totals[name])
    return Fraction(ast.unparse(node))  # by way of its digits, so that 0.1 is exactly a tenth
