"""A row as its file has it, before any of its values is interpreted."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.errors import InputError

MAX_ROWS = 1_000_000


@dataclass(frozen=True)
class Period:
    """The days that a GA4 report covers, as written. None where the file doesn't say."""

    start: str | None = None
    end: str | None = None
    table: int = 0
    """Tells one table of a file from the next."""


@dataclass(frozen=True)
class Row:
    where: str
    names: tuple[str, ...]
    values: Sequence[object]
    period: Period | None = None
    """Set if the row is GA4's, whose views are those of a period."""


def check_row_count(rows: int, where: str) -> None:
    if rows > MAX_ROWS:
        remedy = "Import them in parts."
        raise InputError(f"there are over {MAX_ROWS:,} rows", where=where, remedy=remedy)
