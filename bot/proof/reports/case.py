"""One test's result, whichever runner reported it."""

from typing import Literal, NamedTuple

State = Literal["passed", "failed", "error", "skipped"]

BUILD = "(build)"
"""Stands for every test, when the runner couldn't compile any."""


class Case(NamedTuple):
    name: str
    """`unit::test`. A unit (file, module or package) that fails as a whole goes by its own name."""
    state: State
    message: str = ""


def covers(unit: str, name: str) -> bool:
    """Whether `name` is `unit` itself or one of its tests."""
    return unit in (name, BUILD) or name.startswith((f"{unit}::", f"{unit}."))
