"""What the harness found by running a repository's tests itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Checks(BaseModel):
    """One run of the verify command."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    command: str
    passed: bool
    tests: dict[str, Literal["passed", "failed", "error", "skipped"]] = {}
    """By test, where the runner can report that. `error`: it couldn't be imported or compiled."""
    output: str = ""
    """The end of it, with secrets removed."""
    timed_out: bool = False
    no_tests: bool = False
    """The runner found none, or skipped them all, so `passed` says nothing of the code."""

    @property
    def failing(self) -> list[str]:
        return [name for name, state in self.tests.items() if state in ("failed", "error")]


class Proof(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    proven: bool
    reason: str
    """`proven`, or the name of what stood in the way."""
    explanation: str
    tests_pass: bool = False
    """Whether the whole verify command passed with the patch."""
    no_tests: bool = False
    """There were none to pass or fail."""
    turned_green: tuple[str, ...] = ()
    known_tests: tuple[str, ...] = ()
    """Those of `turned_green` that the base had already."""
    already_failing: tuple[str, ...] = ()
    """Red on the base, and still red."""
    output_before: str = ""
    output_after: str = ""
    seconds: float = 0
