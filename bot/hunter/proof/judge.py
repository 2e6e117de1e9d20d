"""Decides whether a patch is proven, as a pure function of the test runs made so far."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from bot.fixes.proof_result import Checks, Objection
from bot.hunter.proof.matching import match_tests
from bot.hunter.proof.split_patch import SplitPatch
from bot.languages import text_pattern
from bot.languages.language import WHOLE_BUILD

_RED = ("failed", "error")
_LOAD_ERROR = text_pattern(
    lambda each: each.load_error,
    r"""
    undefined\ reference | :\d+:\d+:\ (fatal\ )?error: | cannot\ find\ symbol | LoadError
    | :\ (command\ )?not\ found$""",
)
_MISSING_NAME = text_pattern(lambda each: each.missing_name)


class Stage(Enum):
    """The runs that a proof needs, in order, named by the part of the patch that is applied."""

    WHOLE = "the whole patch"
    TESTS = "the patch's tests alone"
    FIX = "the fix alone, under the base's own tests"


@dataclass(frozen=True)
class Run:
    """The results of one run of the verify command."""

    checks: Checks
    messages: Mapping[str, str] = field(default_factory=dict)
    """The failure message of each red test, by the test's name."""
    log: str = ""
    """The run's whole output, of which `checks` keeps only the end."""
    status: int = 0

    def renamed(self, names: Mapping[str, str]) -> "Run":
        """Returns the run with each test that is in `names` under its new name."""
        tests = {names.get(name, name): state for name, state in self.checks.tests.items()}
        messages = {names.get(name, name): text for name, text in self.messages.items()}
        checks = self.checks.model_copy(update={"tests": tests})
        return replace(self, checks=checks, messages=messages)


@dataclass(frozen=True)
class Proven:
    """The verdict on a proven patch, with the tests that went from red to green."""

    turned_green: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    """The tests in `turned_green` that the repository had before the patch."""


Verdict = Proven | Objection


def judge(base: Checks, patch: SplitPatch, runs: Mapping[Stage, Run]) -> Verdict | Stage:
    """Returns the verdict on a patch if `runs` suffice, or else the stage to run next.

    A `Proven` may still be luck, which `rule_out_luck` settles.
    """
    if any(run.checks.timed_out for run in runs.values()):
        return Objection("timed-out")
    if not patch.tests:  # With no test changes, two of the stages would repeat other runs.
        runs = {Stage.TESTS: Run(base), **runs}
        if Stage.WHOLE in runs:
            runs = {Stage.FIX: runs[Stage.WHOLE], **runs}

    if Stage.WHOLE not in runs:
        return Stage.WHOLE
    base, runs = _with_the_same_names(base, patch, runs)
    whole = runs[Stage.WHOLE].checks
    if objection := _regression(base, whole):
        return objection

    if Stage.TESTS not in runs:
        return Stage.TESTS
    if base.tests or whole.tests or runs[Stage.TESTS].checks.tests:
        return _judge_by_test(base, patch, runs)
    return _judge_by_exit_status(base, patch, runs)


def _with_the_same_names(
    base: Checks, patch: SplitPatch, runs: Mapping[Stage, Run]
) -> tuple[Checks, dict[Stage, Run]]:
    """Gives each test, on the base and in every run, the name that it has with the whole patch."""
    whole = runs[Stage.WHOLE].checks.tests
    base_names = match_tests(base.tests, whole, patch.retitles)
    renamed: dict[Stage, Run] = {}
    for stage, run in runs.items():
        if stage is Stage.FIX:
            as_on_base = run.renamed(match_tests(run.checks.tests, base.tests))
            renamed[stage] = as_on_base.renamed(base_names)
        else:
            renamed[stage] = run.renamed(match_tests(run.checks.tests, whole))
    return Run(base).renamed(base_names).checks, renamed


def _regression(base: Checks, after: Checks) -> Objection | None:
    """Returns an objection if some test does worse in this run than on the base."""
    passed = [name for name, state in base.tests.items() if state == "passed"]
    if broken := [name for name in passed if _state(after, name) in _RED]:
        return Objection("breaks-tests", tuple(broken))
    lost = [name for name in passed if after.tests.get(name) != "passed"]
    # A red unit is replaced by its tests once it loads, and a red test may not simply go away.
    ran = [name for name, state in after.tests.items() if state != "skipped"]
    lost += [unit for unit in base.failing if not any(_belongs_to(name, unit) for name in ran)]
    if lost:
        return Objection("tests-vanished", tuple(lost))
    if red := [name for name in after.failing if base.tests.get(name) not in _RED]:
        return Objection("fails-with-fix", tuple(red))
    if base.passed and not after.passed:
        return Objection("breaks-tests")
    return None


def _judge_by_test(base: Checks, patch: SplitPatch, runs: Mapping[Stage, Run]) -> Verdict | Stage:
    """Judges a patch by the results of single tests, for a runner that reports them."""
    whole, before = runs[Stage.WHOLE].checks, runs[Stage.TESTS]
    green = [name for name, state in whole.tests.items() if state == "passed"]
    candidates = [name for name in green if _state(before.checks, name) in _RED]
    if not candidates:
        return Objection("no-failing-test")
    new_names = patch.new_names
    show_a_bug = {name for name in candidates if _shows_a_bug(before, name, new_names)}
    red_on_base = {name for name in candidates if _state(base, name) in _RED}
    if not show_a_bug and not red_on_base:
        return Objection("only-import-failure", tuple(candidates))

    if Stage.FIX not in runs:
        return Stage.FIX
    fix_alone = runs[Stage.FIX].checks
    # A base with no tests is not compared, since an empty suite may exit with an error.
    if base.tests and (objection := _regression(base, fix_alone)):
        return objection
    # A test that failed on the base counts as known only if it passes with the fix alone.
    known = {name for name in red_on_base if fix_alone.tests.get(name) == "passed"}
    if need_new_tests := [n for n in green if base.tests.get(n) in _RED and n in fix_alone.failing]:
        return Objection("tests-weakened", tuple(need_new_tests))
    if not show_a_bug and not known:
        return Objection("only-import-failure", tuple(candidates))
    turned = tuple(name for name in candidates if name in show_a_bug | known)
    # A file that is its own test passes by its exit status, like a runner with no report.
    if patch.exits_with_zero and not any("::" in name for name in turned):
        return Objection("exits-early")
    return Proven(turned, tuple(name for name in turned if name in known))


def _judge_by_exit_status(
    base: Checks, patch: SplitPatch, runs: Mapping[Stage, Run]
) -> Verdict | Stage:
    """Judges a patch by exit statuses alone, for a runner that names no tests."""
    before = runs[Stage.TESTS]
    if not base.passed and (patch.tests or not runs[Stage.WHOLE].checks.passed):
        return Objection("red-base")
    if before.checks.passed:
        return Objection("no-failing-test")
    is_unloadable = _has_own_load_error(before.log, runs[Stage.WHOLE].log)
    if is_unloadable or _missing_names(before.log) & patch.new_names:
        return Objection("only-import-failure")
    if patch.exits_with_zero:
        return Objection("exits-early")
    if Stage.FIX not in runs:
        return Stage.FIX
    return Proven() if runs[Stage.FIX].checks.passed else Objection("breaks-tests")


def _has_own_load_error(red_log: str, green_log: str) -> bool:
    """Whether a red run's log has a load error that the green one lacks, and so isn't a title."""
    for found in _LOAD_ERROR.finditer(red_log):
        to_line_end = red_log[found.start() :].partition("\n")[0]
        if re.sub(r"[\W\d]*(ms\W*)?$", "", to_line_end) not in green_log:
            return True
    return False


def is_red(checks: Checks, name: str) -> bool:
    return _state(checks, name) in _RED


def _state(checks: Checks, name: str) -> str | None:
    """Returns a test's state in a run. An unrun test is an error if its unit or the run failed."""
    if name in checks.tests:
        return checks.tests[name]
    if not checks.tests:
        return None if checks.passed else "error"
    return "error" if any(_belongs_to(name, unit) for unit in checks.failing) else None


def _shows_a_bug(run: Run, name: str, new_names: set[str]) -> bool:
    """Whether a test ran and failed for a reason other than missing a name that the fix adds."""
    missing = _missing_names(run.messages.get(name, ""))
    return run.checks.tests.get(name) == "failed" and not missing & new_names


def _missing_names(message: str) -> set[str]:
    """Returns the names that a test's failure message says don't exist."""
    return {name for found in _MISSING_NAME.finditer(message) for name in found.groups() if name}


def _belongs_to(name: str, unit: str) -> bool:
    """Whether `name` is the file, module or package `unit`, or one of its tests."""
    return unit in (name, WHOLE_BUILD) or name.startswith((f"{unit}::", f"{unit}."))
