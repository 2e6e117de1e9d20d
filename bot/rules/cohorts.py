"""Items that a window can't tell apart, added up, so that a rule's cost follows weeks, not items.

A gain is never below 0 and an unknown counter leaves an item out, and both hold item by item.
Where no counter is unknown or ever falls, neither applies: the sum of gains is the gain of the sum.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from bot.rules.weeks import week_of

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
