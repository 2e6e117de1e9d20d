"""How figures and names are put in messages, so that every report puts them alike."""

from collections.abc import Sequence
from difflib import get_close_matches
from fractions import Fraction

from bot.text import escape


def count(number: int, noun: str) -> str:
    """`1 week`, `1,200 views`. The noun is given in the plural."""
    return f"{number:,} {noun.removesuffix('s') if number == 1 else noun}"


def decimal(value: Fraction, places: int = 2) -> str:
    return f"{float(value):.{places}f}".rstrip("0").rstrip(".")


def percent(value: Fraction, places: int = 2) -> str:
    return f"{decimal(value * 100, places)}%"


def quoted(value: object) -> str:
    return f"`{escape.line(str(value), 60)}`"


def listed(names: Sequence[str], most: int = 10) -> str:
    """The first of the names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def suggestion(word: str, known: Sequence[str]) -> str:
    """The remedy for an unknown name."""
    if close := get_close_matches(word[:60], known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Use one of: {', '.join(known)}."
