"""Every reading of every item, held in columns so that years of them stay small and quick."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

from bot.rules.cohorts import Cohort, Column, cohort_of_one, merged
from bot.rules.counters import Counters
from bot.rules.requirement import has_label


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

    def at(self, day: date) -> dict[str, int | None] | None:
        """The counters of the latest row on or before the day, if there is such a row."""
        rows = bisect_right(self.days, day)
        return {name: column[rows - 1] for name, column in self.columns.items()} if rows else None

    def until(self, day: date) -> "Item":
        rows = bisect_right(self.days, day)
        columns = {name: column[:rows] for name, column in self.columns.items()}
        return Item(self.id, self.days[:rows], self.details[:rows], columns)


@dataclass(frozen=True)
class Unread:
    """What the metrics files hold and the history doesn't, each with the line where it first is."""

    keys: dict[str, str] = field(default_factory=dict)
    drafts: dict[str, str] = field(default_factory=dict)
    """By id."""
    files: list[str] = field(default_factory=list)
    """Those that are named like metrics files, but for their ending."""


@dataclass(frozen=True)
class History:
    counters: Counters
    items: tuple[Item, ...] = field(repr=False)
    days: tuple[date, ...] = field(repr=False)
    """The days on which anything was read, in order."""
    unread: Unread = field(default_factory=Unread, repr=False, compare=False)
    _cohorts: dict[str | None, list[Cohort]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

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
        return History(self.counters, items, self.days[: bisect_right(self.days, day)], self.unread)

    def cohorts(self, tag: str | None) -> list[Cohort]:
        """The items with that tag, or all of them. Rules and backtests share the result."""
        if tag not in self._cohorts:
            pairs = zip(self.items, self._weekly, strict=True)
            chosen = (one for item, one in pairs if not tag or has_label(item.tags, tag))
            self._cohorts[tag] = merged(chosen)
        return self._cohorts[tag]

    @cached_property
    def untagged(self) -> list[Cohort]:
        """The items of which no line says what their tags are."""
        pairs = zip(self.items, self._weekly, strict=True)
        return [one for item, one in pairs if all(row.tags is None for row in item.details)]

    @cached_property
    def _weekly(self) -> list[Cohort]:
        return [cohort_of_one(i.id, i.published, i.days, i.columns) for i in self.items]
