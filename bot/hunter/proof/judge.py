"""The judgment: a pure function of the runs made so far, which asks for the next one it needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from bot.fixes.proof_result import Checks, Objection
from bot.hunter.languages.reports import covers
from bot.hunter.proof import runner_errors
from bot.hunter.proof.split_patch import SplitPatch

_RED = ("failed", "error")


class Stage(Enum):
    """A run of the suite, by what is applied to the base. Listed in the order they are made."""

    WHOLE = "the whole patch"
    TESTS = "the patch's tests alone"
    FIX = "the fix alone, under the base's own tests"
    TESTS_AGAIN = "the patch's tests alone, a second time"


@dataclass(frozen=True)
class Run:
    checks: Checks
    messages: Mapping[str, str] = field(default_factory=dict)
    """Why each red test failed."""
    log: str = ""
    """All of the output."""


@dataclass(frozen=True)
class Proven:
    turned_green: tuple[str, ...] = ()
    known: tuple[str, ...] = ()


Verdict = Proven | Objection


def judge(base: Checks, patch: SplitPatch, runs: Mapping[Stage, Run]) -> Verdict | Stage:
    """A verdict as soon as the runs allow one, and until then the stage to run next."""
    if any(run.checks.timed_out for run in runs.values()):
        return Objection("timed-out")
    if not patch.tests:  # Two of the stages would only repeat runs that there are already.
        runs = {Stage.TESTS: Run(base), **runs}
        if Stage.WHOLE in runs:
            runs = {Stage.FIX: runs[Stage.WHOLE], **runs}

    if Stage.WHOLE not in runs:
        return Stage.WHOLE
    whole = runs[Stage.WHOLE].checks
    if objection := _regression(base, whole):
        return objection

    if Stage.TESTS not in runs:
        return Stage.TESTS
    if base.tests or whole.tests or runs[Stage.TESTS].checks.tests:
        return _by_test(base, patch, runs)
    return _by_status(base, patch, runs)


def _regression(base: Checks, after: Checks) -> Objection | None:
    """Whether anything is worse than on the base."""
    passed = [name for name, state in base.tests.items() if state == "passed"]
    if broken := [name for name in passed if _state(after, name) in _RED]:
        return Objection("breaks-tests", tuple(broken))
    lost = [name for name in passed if after.tests.get(name) != "passed"]
    # A red unit is replaced by its tests once it loads, and a red test may not simply go away.
    ran = [name for name, state in after.tests.items() if state != "skipped"]
    lost += [unit for unit in base.failing if not any(covers(unit, name) for name in ran)]
    if lost:
        return Objection("tests-vanished", tuple(lost))
    if red := [name for name in after.failing if base.tests.get(name) not in _RED]:
        return Objection("fails-with-fix", tuple(red))
    if base.passed and not after.passed:
        return Objection("breaks-tests")
    return None


def _by_test(base: Checks, patch: SplitPatch, runs: Mapping[Stage, Run]) -> Verdict | Stage:
    whole, before = runs[Stage.WHOLE].checks, runs[Stage.TESTS]
    green = [name for name, state in whole.tests.items() if state == "passed"]
    suspects = [name for name in green if _state(before.checks, name) in _RED]
    if not suspects:
        return Objection("no-failing-test")
    new_names = patch.new_names
    shown = {name for name in suspects if _shows_a_bug(before, name, new_names)}
    red_on_base = {name for name in suspects if _state(base, name) in _RED}
    if not shown and not red_on_base:
        return Objection("only-import-failure", tuple(suspects))

    if Stage.FIX not in runs:
        return Stage.FIX
    alone = runs[Stage.FIX].checks
    if base.tests and (objection := _regression(base, alone)):  # An empty suite may exit non-zero.
        return objection
    # A test that was red on the base is the owner's own only if it is there without the patch's.
    known = {name for name in red_on_base if alone.tests.get(name) == "passed"}
    if propped := [n for n in green if base.tests.get(n) in _RED and n in alone.failing]:
        return Objection("tests-weakened", tuple(propped))
    if not shown and not known:
        return Objection("only-import-failure", tuple(suspects))
    return _confirmed(patch, runs, [name for name in suspects if name in shown | known], known)


def _confirmed(
    patch: SplitPatch, runs: Mapping[Stage, Run], turned: list[str], known: set[str]
) -> Verdict | Stage:
    # A file that is its own test passes by its exit status, like a runner with no report.
    if patch.exits_green and not any("::" in name for name in turned):
        return Objection("exits-early")
    if Stage.TESTS_AGAIN not in runs:
        return Stage.TESTS_AGAIN
    again = runs[Stage.TESTS_AGAIN].checks
    steady = tuple(name for name in turned if _state(again, name) in _RED)
    if not steady:
        return Objection("flaky", tuple(turned))
    return Proven(steady, tuple(name for name in steady if name in known))


def _by_status(base: Checks, patch: SplitPatch, runs: Mapping[Stage, Run]) -> Verdict | Stage:
    before = runs[Stage.TESTS]
    if not base.passed and (patch.tests or not runs[Stage.WHOLE].checks.passed):
        return Objection("red-base")
    if before.checks.passed:
        return Objection("no-failing-test")
    if (
        runner_errors.failed_to_load(before.log)
        or runner_errors.missing_names(before.log) & patch.new_names
    ):
        return Objection("only-import-failure")
    if patch.exits_green:
        return Objection("exits-early")
    if Stage.FIX not in runs:
        return Stage.FIX
    if not runs[Stage.FIX].checks.passed:
        return Objection("breaks-tests")
    if Stage.TESTS_AGAIN not in runs:
        return Stage.TESTS_AGAIN
    return Objection("flaky") if runs[Stage.TESTS_AGAIN].checks.passed else Proven()


def _state(checks: Checks, name: str) -> str | None:
    """A test that never got to run shares the fate of its unit, or of the whole run."""
    if name in checks.tests:
        return checks.tests[name]
    if not checks.tests:
        return None if checks.passed else "error"
    return "error" if any(covers(unit, name) for unit in checks.failing) else None


def _shows_a_bug(run: Run, name: str, new_names: set[str]) -> bool:
    missing = runner_errors.missing_names(run.messages.get(name, ""))
    return run.checks.tests.get(name) == "failed" and not missing & new_names
