"""Compares the time after a change with the time before it. It says nothing about cause."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from typing import Literal

from bot.rules.evaluate import Gap, evaluate
from bot.rules.expression import Metric
from bot.rules.history import History
from bot.rules.requirement import has_label
from bot.rules.rule import Rule
from bot.text.wording import count, decimal, percent

Outcome = Literal["met", "missed", "too little data"]
Direction = Literal["up", "down"]

_WEEK = timedelta(weeks=1)
_FEWEST_WEEKS = 2
_STANDARD_ERRORS = 2
_PRECISE = 0.25  # with noise under this share of the level, even no change is an answer
_AMPLE = 10  # times the least sample, from which "nothing before, nothing after" is an answer


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    figures: str


@dataclass(frozen=True)
class Period:
    """The days after `start`, up to and including `end`."""

    start: date
    end: date

    @property
    def previous(self) -> "Period":
        return Period(self.start - (self.end - self.start), self.start)

    def holds(self, day: date) -> bool:
        return self.start < day <= self.end


def of_verdicts(
    old: Sequence[Rule], new: Sequence[Rule], history: History, period: Period, hope: Direction
) -> Result:
    """The share of weeks with a verdict. A week that was never read is no fault of a rule's."""
    was, weeks_before = _judged(old, history, period.previous)
    now, weeks_after = _judged(new, history, period)
    figures = (
        f"Weeks with a verdict, of those with metrics: {was} of {weeks_before} before "
        f"{period.start}, and {now} of {weeks_after} from then to {period.end}."
    )
    if weeks_after < _FEWEST_WEEKS * max(len(new), 1) or (old and not weeks_before):
        return Result("too little data", figures)
    change = Fraction(now, weeks_after) - Fraction(was, weeks_before or 1)
    return Result(_outcome(change, hope), figures)


def of_metric(
    metric: Metric,
    tag: str | None,
    history: History,
    period: Period,
    hope: Direction,
    least_sample: int,
) -> Result:
    """The metric over what was gained in the period, against the one of equal length before it."""
    history, sample = history.until(period.end), history.counters.sample
    before, after = (_gained(metric, tag, history, each) for each in (period.previous, period))
    was, now = metric.value(before), metric.value(after)
    is_ratio = "/" in metric.text
    show = percent if is_ratio and all(-1 <= v <= 1 for v in (was, now) if v) else decimal
    shown = ["unknown" if value is None else show(value) for value in (was, now)]
    figures = (
        f"{metric} was {shown[0]} in the {count((period.end - period.start).days, 'days')} to "
        f"{period.start} ({sample}: {before[sample]:,}), and {shown[1]} from then to {period.end} "
        f"({sample}: {after[sample]:,})."
    )
    # A total over part of a period would pass for a smaller one. A ratio has no such trouble.
    edges = [period.start, period.end, *([] if is_ratio else [period.previous.start + _WEEK])]
    if not all(any(map(Period(edge - _WEEK, edge).holds, history.days)) for edge in edges):
        return Result("too little data", f"{figures} Metrics are missing for part of that time.")
    smallest = min(before[sample], after[sample])
    if was is None or now is None or (is_ratio and smallest < least_sample):
        return Result("too little data", figures)
    noise = _STANDARD_ERRORS * math.sqrt(_variance(metric, before) + _variance(metric, after))
    is_telling = (
        abs(now - was) > noise
        or noise <= _PRECISE * float(abs(was))
        or (now == was == 0 and smallest >= _AMPLE * least_sample)
    )
    if not is_telling:
        return Result("too little data", f"{figures} On so few, chance could make that difference.")
    return Result(_outcome(now - was, hope), figures)


def _outcome(change: Fraction, hope: Direction) -> Outcome:
    return "met" if (change > 0 if hope == "up" else change < 0) else "missed"


def _judged(rules: Sequence[Rule], history: History, period: Period) -> tuple[int, int]:
    weeks = [
        week
        for rule in rules
        for week in evaluate(rule, history, period.end).weeks
        if period.holds(week.sunday) and week.gap != Gap.NO_ROW
    ]
    return sum(week.judged for week in weeks), len(weeks)


def _gained(metric: Metric, tag: str | None, history: History, period: Period) -> Counter[str]:
    """As `basis: gained`, between any two days."""
    tally = history.counters.tally
    names = (metric.counters | {history.counters.sample}) - {tally}
    totals: Counter[str] = Counter()
    for item in history.items:
        last = item.at(period.end)
        if last is None or (tag and not has_label(item.tags, tag)):
            continue
        is_new = item.published is not None and item.published > period.start
        first = item.at(max(period.start, item.days[0])) or {}
        gains = {
            name: max(end - start, 0)
            for name in names
            if (start := 0 if is_new else first[name]) is not None
            and (end := last[name]) is not None
        }
        if len(gains) == len(names):
            totals.update(gains | ({tally: 1} if tally else {}))
    return totals


def _variance(metric: Metric, totals: Counter[str]) -> float:
    """Takes each counter as a count of chance events, whose variance is the count itself."""
    value = metric.value(totals) or 0
    return sum(
        float((metric.value(totals + Counter([name])) or 0) - value) ** 2 * max(totals[name], 1)
        for name in metric.counters
    )
