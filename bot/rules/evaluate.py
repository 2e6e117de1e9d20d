"""Gives a rule its state for every week of a history."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from fractions import Fraction
from typing import Any

from bot.errors import InputError
from bot.rules.history import History
from bot.rules.rule import Rule
from bot.rules.weeks import YEARS, complete_weeks, label_of, sunday_of, week_of
from bot.rules.windows import LeftOut, window_totals


class State(StrEnum):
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
    label: str
    sunday: date
    state: State
    value: Fraction | None
    views: int
    """The size of the sample, whichever counter that is."""
    streak: int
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
class Evaluation:
    rule: Rule
    weeks: tuple[Week, ...]
    left_out: tuple[LeftOut, ...] = ()

    @property
    def left_out_now(self) -> list[LeftOut]:
        """The items missing from a week that the present state rests on: any since the last ok."""
        since = max((week_of(w.sunday) for w in self.weeks if w.state == State.OK), default=0)
        return [each for each in self.left_out if each.weeks[-1] >= since]

    @property
    def state(self) -> State:
        return self.weeks[-1].state if self.weeks else State.NO_DATA

    @property
    def in_force(self) -> bool:
        return bool(self.weeks) and self.weeks[-1].streak >= self.rule.for_weeks

    @property
    def judged(self) -> int:
        return sum(week.judged for week in self.weeks)

    def to_json(self) -> dict[str, Any]:
        weeks = [week.to_json() for week in self.weeks]
        left_out = {"left_out": [e.to_json() for e in self.left_out]} if self.left_out else {}
        return {"id": self.rule.id, "state": self.state.value, "weeks": weeks, **left_out}


def evaluate(rule: Rule, history: History, as_of: date) -> Evaluation:
    if as_of.year > YEARS[-1]:
        remedy = f"Use a year up to {YEARS[-1]}."
        raise InputError(f"the as-of date {as_of} is out of range", remedy=remedy)
    history = history.until(as_of)
    if history.first_day is None:
        return Evaluation(rule, ())
    numbers = complete_weeks(history.first_day, as_of)
    weeks_read = set(map(week_of, history.days))

    windows, left_out = window_totals(rule, history, numbers)
    weeks, streak, drought = [], 0, 0
    for number, totals in zip(numbers, windows, strict=True):
        sample = totals[history.counters.sample]
        value, gap = _measure(rule, totals, sample, was_read=number in weeks_read)
        if value is None:
            drought += 1
            state = State.STARVED if drought >= rule.for_weeks else State.NO_DATA
        elif rule.is_breached_by(value):
            streak, drought = streak + 1, 0
            state = State.FIRED if streak >= rule.for_weeks else State.BREACHED
        else:
            streak, drought, state = 0, 0, State.OK
        label, sunday = label_of(number), sunday_of(number)
        weeks.append(Week(label, sunday, state, value, sample, streak, totals, gap))
    return Evaluation(rule, tuple(weeks), tuple(left_out))


def _measure(
    rule: Rule, totals: Mapping[str, int], sample: int, *, was_read: bool
) -> tuple[Fraction | None, Gap | None]:
    if not was_read:
        return None, Gap.NO_ROW
    if sample < rule.min_sample:
        return None, Gap.SMALL_SAMPLE
    value = rule.metric.value(totals)
    return value, Gap.ZERO_DIVISOR if value is None else None
