"""ISO weeks as consecutive numbers, so that a window is a range. Day 1 was a Monday."""

from datetime import date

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
