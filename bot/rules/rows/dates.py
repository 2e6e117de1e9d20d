"""Reads the dates of one file, in which 25/04/2026 settles what 03/04/2026 means."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, tzinfo
from functools import cache

from bot.errors import InputError
from bot.rules.history import YEARS
from bot.text.values import Ambiguous, parse_date
from bot.text.wording import quoted


class UnknownOrder(Ambiguous):
    """Either the day or the month of a date may come first."""


class Dates:
    def __init__(self, zone: tzinfo = UTC, day_first: bool | None = None) -> None:
        """`day_first` is the owner's choice, if there is one."""
        self._zone, self._chosen = zone, day_first
        self._settled: bool | None = None
        self._seen: set[str] = set()
        self.day = cache(self._read)

    def settle(self, later: Iterable[str]) -> None:
        """Takes the order that the dates read so far and the `later` ones show, if they agree."""
        orders = set(map(_only_order, self._seen.union(later))) - {None}
        self._settled = orders.pop() if len(orders) == 1 else None

    def _read(self, text: str) -> date:
        self._seen.add(text)
        try:
            day = parse_date(text, zone=self._zone, day_first=self._chosen)
        except Ambiguous as error:
            if self._settled is None:
                raise UnknownOrder(error.what, remedy=error.remedy) from None
            day = parse_date(text, zone=self._zone, day_first=self._settled)
        if day.year not in YEARS:
            remedy = f"Use a year from {YEARS[0]} to {YEARS[-1]}."
            raise InputError(f"the date {quoted(text)} is out of range", remedy=remedy)
        return day


def _only_order(text: str) -> bool | None:
    """Whether the day comes first, for a date that has one reading and only under one order."""
    fitting = set()
    for day_first in (None, True, False):
        with suppress(InputError):
            parse_date(text, day_first=day_first)
            fitting.add(day_first)
    return True in fitting if None in fitting and len(fitting) == 2 else None
