"""Formats figures and names for messages, so that every report writes them alike."""

from collections.abc import Sequence
from difflib import get_close_matches
from fractions import Fraction

from bot.text import escape


def count(number: int, noun: str) -> str:
    """Returns a number with its noun, as in `1 week` or `1,200 views`. Pass the plural noun."""
    return f"{number:,} {noun.removesuffix('s') if number == 1 else noun}"


def decimal(value: Fraction, places: int = 2) -> str:
    """Formats a number with at most `places` decimals, and no trailing zeros."""
    return f"{float(value):.{places}f}".rstrip("0").rstrip(".")


def percent(value: Fraction, places: int = 2) -> str:
    return f"{decimal(value * 100, places)}%"


def quoted(value: object) -> str:
    """Returns a value in backticks, on one short line."""
    return f"`{escape.line(str(value), 60)}`"


def listed(names: Sequence[str], most: int = 10) -> str:
    """Joins the first `most` names with commas, and says how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def suggestion(word: str, known: Sequence[str]) -> str:
    """Returns advice for an unknown name: the closest known name, or else all the known names."""
    if close := get_close_matches(word[:60], known, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Use one of: {', '.join(known)}."
