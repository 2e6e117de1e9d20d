"""Every reading of every item, held in columns so that years of them stay small and quick."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

from bot.rules.counters import Counters
from bot.rules.weeks import week_of

Column = list[int | None]


class Details(NamedTuple):
    """What a line says about an item beside its counters. None where it doesn't say."""

    title: str | None
    published: date | None
    tags: tuple[str, ...] | None


@dataclass(frozen=True)
class Item:
    """An article, or whatever else a domain counts. The sequences have one entry a day read."""

    id: str
    days: Sequence[date] = field(repr=False)
    details: Sequence[Details] = field(repr=False)
    columns: Mapping[str, Column] = field(repr=False)

    @cached_property
    def title(self) -> str:
        return next((row.title for row in reversed(self.details) if row.title), "")

    @cached_property
    def published(self) -> date | None:
        return next((row.published for row in reversed(self.details) if row.published), None)

    @cached_property
    def tags(self) -> tuple[str, ...]:
        return next((row.tags for row in reversed(self.details) if row.tags is not None), ())

    @cached_property
    def first_week(self) -> int:
        return week_of(self.days[0])

    def at(self, day: date) -> dict[str, int | None] | None:
        """The counters of the latest row on or before the day, if there is such a row."""
        rows = bisect_right(self.days, day)
        return {name: column[rows - 1] for name, column in self.columns.items()} if rows else None

    def by_week(self, name: str, first: int, length: int) -> Column:
        """A counter at the end of each of some weeks. Before any row, as in the first row."""
        weekly = self._weekly[name]
        start = first - self.first_week
        if 0 <= start <= len(weekly) - length:
            return weekly[start : start + length]
        early = [self.columns[name][0]] * min(-start, length)
        known = early + weekly[max(start, 0) : max(start + length, 0)]
        return known + [weekly[-1]] * (length - len(known))

    def until(self, day: date) -> "Item":
        rows = bisect_right(self.days, day)
        columns = {name: column[:rows] for name, column in self.columns.items()}
        return Item(self.id, self.days[:rows], self.details[:rows], columns)

    @cached_property
    def _weekly(self) -> dict[str, Column]:
        weeks = range(self.first_week, week_of(self.days[-1]) + 1)
        days = list(map(date.toordinal, self.days))
        rows = [bisect_right(days, week * 7 + 7) - 1 for week in weeks]
        return {name: [column[row] for row in rows] for name, column in self.columns.items()}


@dataclass(frozen=True)
class History:
    counters: Counters
    items: tuple[Item, ...] = field(repr=False)
    days: tuple[date, ...] = field(repr=False)
    """The days on which anything was read, in order."""

    @property
    def first_day(self) -> date | None:
        return self.days[0] if self.days else None

    @property
    def last_day(self) -> date | None:
        return self.days[-1] if self.days else None

    def until(self, day: date) -> "History":
        """The history as it stood on that day, with the titles and tags of the time."""
        if not self.days or self.days[-1] <= day:
            return self
        items = tuple(item.until(day) for item in self.items if item.days[0] <= day)
        return History(self.counters, items, self.days[: bisect_right(self.days, day)])
