"""Every name that a proof can end with."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

REASONS = {
    "proven": "The tests fail without the fix and pass with it, and nothing else newly fails",
    "empty-patch": "The patch changes nothing",
    "bad-patch": "The patch can't be read, or doesn't apply to the base",
    "links-changed": "The patch changes a symbolic link or a submodule, which could lead anywhere",
    "harness-changed": "The patch changes how the tests run",
    "tests-weakened": "The patch deletes, skips or changes an existing test or its data",
    "runner-sniffed": "The fix looks at the test runner, so it may act differently under test",
    "inline-tests-inseparable": "The tests inside a source file can't be split from the fix",
    "only-tests": "The patch has tests and no fix",
    "timed-out": "The proof ran out of time",
    "breaks-tests": "Something that passed before fails with the patch",
    "tests-vanished": "A test that ran before is skipped or missing with the patch",
    "fails-with-fix": "The patch's tests don't pass with the fix",
    "red-base": "The base is red and the runner names no tests, so a new failure can't be seen",
    "only-import-failure": "Without the fix, the new tests only fail to import or compile",
    "no-failing-test": "No test fails without the fix and passes with it",
    "exits-early": "The fix exits with status 0, and an exit status is all the evidence there is",
    "flaky": "The tests that failed without the fix didn't fail a second time",
}

_NAMED = 5


class Objection(NamedTuple):
    """What stands in the way of a proof."""

    reason: str
    about: tuple[str, ...] = ()
    """The files or tests at fault."""


def explain(reason: str, about: tuple[str, ...] = ()) -> str:
    more = f" and {len(about) - _NAMED} more" if len(about) > _NAMED else ""
    names = f": {', '.join(about[:_NAMED])}{more}" if about else ""
    return f"{REASONS[reason]}{names}."


# JOINED: What the harness found by running a repository's tests itself.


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
