"""Gives a rule its state in each week, and words the caveats about data that was not counted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from fractions import Fraction
from operator import add
from typing import Any

from bot.errors import InputError
from bot.rules.history import YEARS, Cohort, History, sunday_of, week_label, week_of
from bot.rules.rule import Basis, Rule
from bot.text.wording import count, listed, quoted


class State(StrEnum):
    """A rule's weekly state. It is fired after `for_weeks` breaches, starved after as many gaps."""

    OK = "ok"
    BREACHED = "breached"
    FIRED = "fired"
    NO_DATA = "no-data"
    STARVED = "starved"


class Gap(StrEnum):
    """Why a week has no verdict."""

    NO_ROW = "no-row"
    SMALL_SAMPLE = "small-sample"
    ZERO_DIVISOR = "zero-divisor"


@dataclass(frozen=True)
class Week:
    """A rule's value and state in one ISO week."""

    label: str
    sunday: date
    state: State
    value: Fraction | None
    views: int
    """The size of the week's sample: views, or in the hunter's domain, fixes proposed."""
    streak: int
    """The number of breaches since the rule was last ok. A week with no verdict keeps the count."""
    totals: Mapping[str, int]
    gap: Gap | None

    @property
    def judged(self) -> bool:
        return self.gap is None

    def to_json(self) -> dict[str, Any]:
        return {
            "week": self.label,
            "state": self.state.value,
            "value": None if self.value is None else float(self.value),
            "views": self.views,
            "streak": self.streak,
        }


@dataclass(frozen=True)
class LeftOut:
    """An item that a rule doesn't count in some weeks, because the `unknown` fields are missing."""

    id: str
    unknown: tuple[str, ...]
    weeks: Sequence[int]

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "unknown": list(self.unknown),
            "weeks": len(self.weeks),
            "first_week": week_label(self.weeks[0]),
            "last_week": week_label(self.weeks[-1]),
        }


@dataclass(frozen=True)
class Evaluation:
    """A rule's state in every complete week of a history, oldest first."""

    rule: Rule
    weeks: tuple[Week, ...]
    left_out: tuple[LeftOut, ...] = ()

    @property
    def left_out_now(self) -> list[LeftOut]:
        """The items left out since the rule was last ok, which could change its present state."""
        since = max((week_of(w.sunday) for w in self.weeks if w.state == State.OK), default=0)
        return [each for each in self.left_out if each.weeks[-1] >= since]

    @property
    def state(self) -> State:
        return self.weeks[-1].state if self.weeks else State.NO_DATA

    @property
    def in_force(self) -> bool:
        """Whether plans must obey the rule: it has fired, and has not been ok since."""
        return bool(self.weeks) and self.weeks[-1].streak >= self.rule.for_weeks

    @property
    def judged(self) -> int:
        """The number of weeks that have a verdict."""
        return sum(week.judged for week in self.weeks)

    def to_json(self) -> dict[str, Any]:
        weeks = [week.to_json() for week in self.weeks]
        left_out = {"left_out": [e.to_json() for e in self.left_out]} if self.left_out else {}
        return {"id": self.rule.id, "state": self.state.value, "weeks": weeks, **left_out}


def evaluate(rule: Rule, history: History, as_of: date) -> Evaluation:
    """Gives a rule its state in each complete week from the first metrics up to `as_of`."""
    if as_of.year > YEARS[-1]:
        remedy = f"Use a year up to {YEARS[-1]}."
        raise InputError(f"the as-of date {as_of} is out of range", remedy=remedy)
    history = history.until(as_of)
    if history.first_day is None:
        return Evaluation(rule, ())
    numbers = range(week_of(history.first_day), as_of.toordinal() // 7)  # up to the last Sunday
    weeks_read = set(map(week_of, history.days))

    windows, left_out = _window_totals(rule, history, numbers)
    weeks, streak, unjudged = [], 0, 0
    for number, totals in zip(numbers, windows, strict=True):
        sample = totals[history.counters.sample]
        value, gap = None, None
        if number not in weeks_read:
            gap = Gap.NO_ROW
        elif sample < rule.min_views:
            gap = Gap.SMALL_SAMPLE
        elif (value := rule.metric.value(totals)) is None:
            gap = Gap.ZERO_DIVISOR
        if value is None:
            unjudged += 1
            state = State.STARVED if unjudged >= rule.for_weeks else State.NO_DATA
        elif rule.is_breached_by(value):
            streak, unjudged = streak + 1, 0
            state = State.FIRED if streak >= rule.for_weeks else State.BREACHED
        else:
            streak, unjudged, state = 0, 0, State.OK
        label, sunday = week_label(number), sunday_of(number)
        weeks.append(Week(label, sunday, state, value, sample, streak, totals, gap))
    return Evaluation(rule, tuple(weeks), tuple(left_out))


def _window_totals(
    rule: Rule, history: History, weeks: range
) -> tuple[list[dict[str, int]], list[LeftOut]]:
    """Returns each week's totals of a rule's counters, and the items left out, latest first."""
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
    """Returns the weeks in which the rule counts the cohort's items."""
    published, first = cohort.published_week, cohort.first_week
    if published is None:
        return range(first, weeks.stop) if rule.basis == Basis.GAINED else range(0)
    stop = weeks.stop if rule.basis == Basis.GAINED else published + rule.window_weeks
    return range(max(first, published), min(stop, weeks.stop))


def _gains(
    cohort: Cohort, names: Sequence[str], window: int, weeks: range
) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """Returns each counter's gain in each week's window, and the positions where it is unknown.

    While an item is new its gain is its whole count, so this serves both values of `basis`.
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


def caveats(history: History, evaluations: Iterable[Evaluation]) -> list[str]:
    """Returns sentences on unread data, and on the items that each rule's present state omits."""
    return unread_notes(history) + [
        f"{each.rule.id} leaves out {_describe_items(each.left_out_now)}."
        for each in evaluations
        if each.left_out_now
    ]


def unread_notes(history: History) -> list[str]:
    """Returns sentences naming the files, keys and drafts that were not read into the history."""
    remarks = {
        "These keys are not read": history.unread.keys,
        "These drafts or private items are not counted": history.unread.drafts,
    }
    files = [
        f"{quoted(name)} is not read, as it isn't a .jsonl file: `countersign import` brings it in."
        for name in history.unread.files
    ]
    return files + [
        f"{remark}: {listed([f'{quoted(name)} ({where})' for name, where in places.items()], 30)}."
        for remark, places in remarks.items()
        if places
    ]


def left_out_note(evaluation: Evaluation) -> str | None:
    """Returns a sentence naming the items left out of any week of an evaluation, latest first."""
    return f"Left out: {_describe_items(evaluation.left_out, 30)}." if evaluation.left_out else None


def _describe_items(left_out: Sequence[LeftOut], most: int = 10) -> str:
    names = []
    for each in left_out:
        first, last = week_label(each.weeks[0]), week_label(each.weeks[-1])
        when = last if first == last else f"{count(len(each.weeks), 'weeks')}, {first} to {last}"
        names.append(f"{quoted(each.id)} (no {' or '.join(each.unknown)} in {when})")
    return f"{count(len(names), 'items')} with unknown figures: {listed(names, most)}"
