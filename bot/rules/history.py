"""Every reading of every item, held in columns so that years of them stay small and quick."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

from bot.rules.requirement import has_label

# JOINED: What a domain counts. The evaluator knows nothing else about a domain.


@dataclass(frozen=True)
class Counters:
    names: tuple[str, ...]
    sample: str
    """The counter that says whether there is enough data for a verdict."""
    tally: str | None = None
    """The counter, if any, that is 1 for each item and so is in no metrics line."""

    @property
    def stored(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name != self.tally)


CONTENT_COUNTERS = Counters(
    ("views", "reactions", "comments", "articles"), "views", tally="articles"
)

HUNTER_DOMAIN = "hunter"
"""The domain that holds the hunter's priorities and counts. It has no articles."""
HUNTER_COUNTERS = Counters(("found", "proposed", "merged", "closed"), sample="proposed")


def counters_of(domain: str) -> Counters:
    return HUNTER_COUNTERS if domain == HUNTER_DOMAIN else CONTENT_COUNTERS


# JOINED: ISO weeks as consecutive numbers, so that a window is a range. Day 1 was a Monday.

YEARS = range(1970, 2101)
"""A date outside these is a mistake, and would make a history of countless empty weeks."""


def week_of(day: date) -> int:
    return (day.toordinal() - 1) // 7


def sunday_of(week: int) -> date:
    return date.fromordinal(week * 7 + 7)


def label_of(week: int) -> str:
    year, number, _ = sunday_of(week).isocalendar()
    return f"{year}-W{number:02}"


def complete_weeks(first_day: date, as_of: date) -> range:
    """From the week of `first_day` to the last whose Sunday is on or before `as_of`."""
    return range(week_of(first_day), as_of.toordinal() // 7)


# JOINED: Items that a window can't tell apart, added up, so that a rule's cost follows weeks, not i
# JOINED: A gain is never below 0 and an unknown counter leaves an item out, and both hold item by i
# JOINED: Where no counter is unknown or ever falls, neither applies: the sum of gains is the gain o

Column = list[int | None]


class Cohort(NamedTuple):
    published_week: int | None
    first_week: int
    last_week: int
    ids: tuple[str, ...]
    columns: Mapping[str, Column]
    """Each counter in the first row, and then at the end of each week from first to last."""

    def by_week(self, name: str, first: int, length: int) -> Column:
        """A counter at the end of each of some weeks. Before any row, as in the first row."""
        column = self.columns[name]
        start = first - self.first_week + 1
        early = column[:1] * min(-start, length)
        known = early + column[max(start, 0) : max(start + length, 0)]
        return known + column[-1:] * (length - len(known))


def cohort_of_one(
    item_id: str, published: date | None, days: Sequence[date], columns: Mapping[str, Column]
) -> Cohort:
    first, last = week_of(days[0]), week_of(days[-1])
    sundays = map(date.fromordinal, range(first * 7 + 7, last * 7 + 8, 7))
    rows = [0] + [bisect_right(days, sunday) - 1 for sunday in sundays]
    weekly = {name: [column[row] for row in rows] for name, column in columns.items()}
    return Cohort(week_of(published) if published else None, first, last, (item_id,), weekly)


def merged(cohorts: Iterable[Cohort]) -> list[Cohort]:
    apart, alike = [], defaultdict(list)
    for cohort in cohorts:
        if all(map(_is_steady, cohort.columns.values())):
            alike[cohort.published_week, cohort.first_week, cohort.last_week].append(cohort)
        else:
            apart.append(cohort)
    return apart + [_sum(group) for group in alike.values()]


def _is_steady(column: Column) -> bool:
    return None not in column and sorted(column) == column  # type: ignore[type-var]


def _sum(group: Sequence[Cohort]) -> Cohort:
    columns: dict[str, Column] = {
        name: list(map(sum, zip(*(each.columns[name] for each in group), strict=True)))
        for name in group[0].columns
    }
    ids = tuple(item_id for each in group for item_id in each.ids)
    return group[0]._replace(ids=ids, columns=columns)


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
