"""Sums a rule's counters over the window that ends with each week."""

from collections.abc import Sequence
from operator import add

from bot.rules.history import History, Item
from bot.rules.requirement import has_label
from bot.rules.rule import Basis, Rule
from bot.rules.weeks import week_of


def window_totals(rule: Rule, history: History, weeks: range) -> list[dict[str, int]]:
    """For each week, the sum of the sample and of every counter in the metric."""
    counters = history.counters
    names = sorted(rule.metric.counters | {counters.sample})
    stored = [name for name in names if name != counters.tally]
    sums = {name: [0] * len(weeks) for name in names}
    for item in history.items:
        if rule.tag and not has_label(item.tags, rule.tag):
            continue
        if not (counted := _weeks_counted(item, rule, weeks)):
            continue
        gains, unknown = _gains(item, stored, rule.window_weeks, counted)
        place = slice(counted.start - weeks.start, counted.stop - weeks.start)
        for name in names:
            share = gains.get(name) or [1] * len(counted)
            for index in unknown:
                share[index] = 0
            sums[name][place] = map(add, sums[name][place], share)
    return [dict(zip(names, row, strict=True)) for row in zip(*sums.values(), strict=True)]


def _weeks_counted(item: Item, rule: Rule, weeks: range) -> range:
    """The weeks in whose windows the item has a part."""
    if item.published is None:
        return range(item.first_week, weeks.stop) if rule.basis == Basis.GAINED else range(0)
    published = week_of(item.published)
    stop = weeks.stop if rule.basis == Basis.GAINED else published + rule.window_weeks
    return range(max(item.first_week, published), min(stop, weeks.stop))


def _gains(
    item: Item, names: Sequence[str], window: int, weeks: range
) -> tuple[dict[str, list[int]], set[int]]:
    """What each counter gained in each window, and the positions where any of that is unknown.

    While an item is new its gain is its whole count, so this serves both bases.
    """
    new_until = week_of(item.published) + window if item.published else 0
    new = min(max(new_until - weeks.start, 0), len(weeks))
    gains, unknown = {}, set[int]()
    for name in names:
        ends = item.by_week(name, weeks.start, len(weeks))
        starts = [0] * new + item.by_week(name, weeks.start + new - window, len(weeks) - new)
        for column in (starts, ends):
            if None in column:
                unknown.update(index for index, value in enumerate(column) if value is None)
        gains[name] = [
            end - start if end and start is not None and end > start else 0
            for start, end in zip(starts, ends, strict=True)
        ]
    return gains, unknown
