"""Sums a rule's counters over the window that ends with each week."""

from collections.abc import Sequence
from operator import add

from bot.rules.cohorts import Cohort
from bot.rules.history import History
from bot.rules.rule import Basis, Rule


def window_totals(rule: Rule, history: History, weeks: range) -> list[dict[str, int]]:
    """For each week, the sum of the sample and of every counter in the metric."""
    counters = history.counters
    names = sorted(rule.metric.counters | {counters.sample})
    stored = [name for name in names if name != counters.tally]
    sums = {name: [0] * len(weeks) for name in names}
    for cohort in history.cohorts(rule.tag):
        if not (counted := _weeks_counted(cohort, rule, weeks)):
            continue
        gains, unknown = _gains(cohort, stored, rule.window_weeks, counted)
        place = slice(counted.start - weeks.start, counted.stop - weeks.start)
        for name in names:
            share = gains.get(name) or [cohort.size] * len(counted)
            for index in unknown:
                share[index] = 0
            sums[name][place] = map(add, sums[name][place], share)
    return [dict(zip(names, row, strict=True)) for row in zip(*sums.values(), strict=True)]


def _weeks_counted(cohort: Cohort, rule: Rule, weeks: range) -> range:
    """The weeks in whose windows the cohort has a part."""
    published, first = cohort.published_week, cohort.first_week
    if published is None:
        return range(first, weeks.stop) if rule.basis == Basis.GAINED else range(0)
    stop = weeks.stop if rule.basis == Basis.GAINED else published + rule.window_weeks
    return range(max(first, published), min(stop, weeks.stop))


def _gains(
    cohort: Cohort, names: Sequence[str], window: int, weeks: range
) -> tuple[dict[str, list[int]], set[int]]:
    """What each counter gained in each window, and the positions where any of that is unknown.

    While an item is new its gain is its whole count, so this serves both bases.
    """
    new_until = cohort.published_week + window if cohort.published_week else 0
    new = min(max(new_until - weeks.start, 0), len(weeks))
    gains, unknown = {}, set[int]()
    for name in names:
        ends = cohort.by_week(name, weeks.start, len(weeks))
        starts = [0] * new + cohort.by_week(name, weeks.start + new - window, len(weeks) - new)
        for column in (starts, ends):
            if None in column:
                unknown.update(index for index, value in enumerate(column) if value is None)
        gains[name] = [
            end - start if end and start is not None and end > start else 0
            for start, end in zip(starts, ends, strict=True)
        ]
    return gains, unknown
