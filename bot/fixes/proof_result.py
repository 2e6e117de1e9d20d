"""The result of a proof, in which the harness runs a repository's tests to check a fix."""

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
    "flaky": "When repeated, the tests didn't always fail without the fix and pass with it",
}

_MAX_NAMES = 5


class Objection(NamedTuple):
    """A key of REASONS that says why a fix isn't proven, with the files or tests at fault."""

    reason: str
    about: tuple[str, ...] = ()


class Checks(BaseModel):
    """The result of one run of a repository's verify command."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    command: str
    passed: bool
    tests: dict[str, Literal["passed", "failed", "error", "skipped"]] = {}
    """Each test's state, where the runner reports it. `error` is a failure to import or compile."""
    output: str = ""
    """The end of the command's output, with secrets removed."""
    timed_out: bool = False
    no_tests: bool = False
    """Whether the runner found no tests or skipped them all, so that `passed` proves nothing."""

    @property
    def failing(self) -> list[str]:
        return [name for name, state in self.tests.items() if state in ("failed", "error")]


class Doubt(BaseModel):
    """A reason for a human to read a fix before it merges, although its tests may prove it."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: str
    message: str


class Proof(BaseModel):
    """Whether the harness could prove a fix, and the evidence."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    proven: bool
    reason: str
    """`proven`, or the name of the reason why the fix isn't."""
    explanation: str
    tests_pass: bool = False
    """Whether the whole verify command passed with the patch."""
    no_tests: bool = False
    """Whether no test ran, so that `tests_pass` proves nothing."""
    turned_green: tuple[str, ...] = ()
    """The tests that fail without the fix and pass with it."""
    known_tests: tuple[str, ...] = ()
    """The tests in `turned_green` that existed before the patch."""
    already_failing: tuple[str, ...] = ()
    """The tests that fail on the base commit, and still fail with the patch."""
    doubts: tuple[Doubt, ...] = ()
    """A fix with any doubt is still filed, and never merges itself."""
    output_before: str = ""
    output_after: str = ""
    seconds: float = 0


def explain(reason: str, about: tuple[str, ...] = ()) -> str:
    """Returns the sentence for a proof's reason, naming the first files or tests at fault."""
    more = f" and {len(about) - _MAX_NAMES} more" if len(about) > _MAX_NAMES else ""
    names = f": {', '.join(about[:_MAX_NAMES])}{more}" if about else ""
    return f"{REASONS[reason]}{names}."
