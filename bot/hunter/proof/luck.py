"""Repeats the tests that decide a proof, with and without the fix, until luck can't explain them.

A proof has one run on each side already. With five more on each, a test that fails at random
shows the right result every time once in 4,096, or once in 2,048 if it was picked for being red on
the base. The repeats get two attempts, which doubles that.
"""

import math
import re
from collections.abc import Collection

from bot.fixes.proof_result import Objection
from bot.hunter.proof.judge import Proven, Run, Stage, Verdict, is_red
from bot.hunter.proof.matching import match_tests
from bot.hunter.proof.patch_runner import PatchRunner

_REPEATS = 5
_EXIT_STATUS = ""
"""Stands for the deciding test where the runner names none."""


def rule_out_luck(
    runner: PatchRunner, proven: Proven, whole: Run
) -> tuple[Verdict, Collection[str]]:
    """Returns the verdict after the repeats, and the tests that may be run without the others.

    The first attempt is the cheap one: it selects the deciding tests, and reuses the checkout. A
    test that needs its neighbours or a clean folder fails that, and gets whole, fresh runs.
    """
    deciding = set(proven.turned_green or [_EXIT_STATUS])
    are_tests_or_files = all(re.search(r"::|^\S+\.\w+$", name) for name in deciding)
    only = proven.turned_green if are_tests_or_files else ()

    def steady_in(stage: Stage, run: Run) -> set[str]:
        if run.checks.timed_out:
            raise TimeoutError
        return {name for name in deciding if is_green(run, name, whole) is (stage is Stage.WHOLE)}

    def holds(stage: Stage) -> bool:
        runner.start_afresh(stage)
        return all(steady_in(stage, runner.run(only)) == deciding for _ in range(_REPEATS))

    if holds(Stage.TESTS) and holds(Stage.WHOLE):
        return proven, only

    # Any one test may now carry the proof, so each doubling of their number costs one more run.
    for stage in (Stage.TESTS, Stage.WHOLE) * (_REPEATS + math.ceil(math.log(len(deciding), 4))):
        runner.start_afresh(stage)
        if not (deciding := steady_in(stage, runner.run())):
            return Objection("flaky", proven.turned_green), ()
    turned, known = proven.turned_green, proven.known
    return Proven(*(tuple(n for n in names if n in deciding) for names in (turned, known))), ()


def is_green(run: Run, name: str, whole: Run) -> bool | None:
    """Whether the test that has `name` in `whole` passed in `run`. None if it didn't run."""
    if name == _EXIT_STATUS:
        return run.checks.passed
    checks = run.renamed(match_tests(run.checks.tests, whole.checks.tests)).checks
    return True if checks.tests.get(name) == "passed" else False if is_red(checks, name) else None
