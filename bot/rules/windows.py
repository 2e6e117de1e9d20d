"""Sums a rule's counters over the window that ends with each week."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

from bot.rules.cohorts import Cohort
from bot.rules.history import History
from bot.rules.rule import Basis, Rule
from bot.rules.weeks import label_of


@dataclass(frozen=True)
class LeftOut:
    """An item that some weeks of a rule don't count, because something about it is unknown."""

    id: str
    unknown: tuple[str, ...]
    weeks: Sequence[int]

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "unknown": list(self.unknown),
            "weeks": len(self.weeks),
            "first_week": label_of(self.weeks[0]),
            "last_week": label_of(self.weeks[-1]),
        }


def window_totals(
    rule: Rule, history: History, weeks: range
) -> tuple[list[dict[str, int]], list[LeftOut]]:
    """For each week, the sum of the sample and of every counter in the metric.

    Also gives the items that were left out, those of the latest weeks first.
    """
    counters = history.counters
    names = sorted(rule.metric.counters | {counters.sample})
    stored = [name for name in names if name != counters.tally]
    sums = {name: [0] * len(weeks) for name in names}
    left_out = []
    for cohort in history.cohorts(rule.tag):
        if not (counted := _weeks_counted(cohort, rule, weeks)):
            is_undated = cohort.published_week is None
            if is_undated and (since := range(cohort.first_week, weeks.stop)):
                left_out += [LeftOut(each, ("published_at",), since) for each in cohort.ids]
            continue
        gains, unknown = _gains(cohort, stored, rule.window_weeks, counted)
        if gaps := sorted(set().union(*unknown.values())):
            missed = [counted[index] for index in gaps]
            left_out += [LeftOut(each, tuple(unknown), missed) for each in cohort.ids]
        place = slice(counted.start - weeks.start, counted.stop - weeks.start)
        for name in names:
            share = gains.get(name) or [len(cohort.ids)] * len(counted)
            for index in gaps:
                share[index] = 0
            sums[name][place] = map(add, sums[name][place], share)
    for cohort in history.untagged if rule.tag else ():
        if counted := _weeks_counted(cohort, rule, weeks):
            left_out += [LeftOut(each, ("tags",), counted) for each in cohort.ids]
    left_out.sort(key=lambda each: (-each.weeks[-1], each.id))
    totals = [dict(zip(names, row, strict=True)) for row in zip(*sums.values(), strict=True)]
    return totals, left_out


def _weeks_counted(cohort: Cohort, rule: Rule, weeks: range) -> range:
    """The weeks in whose windows the cohort has a part."""
    published, first = cohort.published_week, cohort.first_week
    if published is None:
        return range(first, weeks.stop) if rule.basis == Basis.GAINED else range(0)
    stop = weeks.stop if rule.basis == Basis.GAINED else published + rule.window_weeks
    return range(max(first, published), min(stop, weeks.stop))


def _gains(
    cohort: Cohort, names: Sequence[str], window: int, weeks: range
) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """What each counter gained in each window, and the positions where that is unknown.

    While an item is new its gain is its whole count, so this serves both bases.
    """
    new_until = cohort.published_week + window if cohort.published_week else 0
    new = min(max(new_until - weeks.start, 0), len(weeks))
    gains, unknown = {}, dict[str, list[int]]()
    for name in names:
        ends = cohort.by_week(name, weeks.start, len(weeks))
        starts = [0] * new + cohort.by_week(name, weeks.start + new - window, len(weeks) - new)
        for column in (starts, ends):
            if None in column:
                gaps = (index for index, value in enumerate(column) if value is None)
                unknown.setdefault(name, []).extend(gaps)
        gains[name] = [
            end - start if end and start is not None and end > start else 0
            for start, end in zip(starts, ends, strict=True)
        ]
    return gains, unknown
