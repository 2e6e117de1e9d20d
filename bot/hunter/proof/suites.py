"""Runs the tests of every project in a checkout, and joins their results into one run."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bot.fixes.proof_result import Checks
from bot.hunter.proof.judge import Run
from bot.hunter.proof.run_tests import KEPT_CHARACTERS, run_tests
from bot.hunter.sandbox.checkout import Checkout, Suite
from bot.languages import text_pattern
from bot.languages.language import State
from bot.languages.project import ROOT

_LOAD_ERROR = text_pattern(lambda each: each.load_error)


def run_suites(checkout: Checkout, seconds: float, **options: Any) -> Run:
    """Runs each project's tests in turn, within `seconds` in all. `options` are for `run_tests`."""
    deadline = time.monotonic() + seconds
    runs = [
        run_suite(checkout, suite, max(deadline - time.monotonic(), 0.01), **options)
        for suite in checkout.suites
    ]
    return join_runs(checkout.suites, runs)


def run_suite(checkout: Checkout, suite: Suite, seconds: float, **options: Any) -> Run:
    """Runs one project's tests, with only that project's variables, programs and servers."""
    run = run_tests(
        replace(checkout, suites=[suite]), suite.in_folder(suite.verify), seconds, **options
    )
    return without_unrunnable(suite, run)


def without_unrunnable(suite: Suite, run: Run) -> Run:
    """Returns a run in which the tests that can't run in the sandbox count as skipped."""
    checks = run.checks
    masked = dict.fromkeys(checks.tests.keys() & suite.unrunnable, "skipped")
    is_excused = (
        bool(checks.failing) and masked.keys() >= set(checks.failing) and not checks.timed_out
    )
    update = {"tests": checks.tests | masked, "passed": checks.passed or is_excused}
    return replace(run, checks=checks.model_copy(update=update))


def join_runs(suites: Sequence[Suite], runs: Sequence[Run]) -> Run:
    """Joins the projects' runs. Each test's name starts with its project's folder."""
    if len(runs) == 1:
        return runs[0]
    tests: dict[str, State] = {}
    messages: dict[str, str] = {}
    for suite, run in zip(suites, runs, strict=True):
        prefix = "" if suite.path == ROOT else f"{suite.path}: "
        tests |= {prefix + name: state for name, state in run.checks.tests.items()}
        messages |= {prefix + name: message for name, message in run.messages.items()}
        if not run.checks.no_tests and (
            not run.checks.tests or not (run.checks.passed or run.checks.failing)
        ):
            # With no test to blame, the project's whole command stands for its tests.
            red: State = "error" if _LOAD_ERROR.search(run.log) else "failed"
            tests[prefix + suite.verify] = "passed" if run.checks.passed else red
    red_last = sorted(runs, key=lambda run: not run.checks.passed)
    checks = Checks(
        command=" && ".join(f"({_with_own_programs(suite, suites)})" for suite in suites),
        passed=all(run.checks.passed or run.checks.no_tests for run in runs),
        tests=tests,
        output="\n".join(run.checks.output for run in red_last)[-KEPT_CHARACTERS:],
        timed_out=any(run.checks.timed_out for run in runs),
        no_tests=all(run.checks.no_tests for run in runs),
    )
    return Run(checks, messages, "\n".join(run.log for run in runs), red_last[-1].status)


def _with_own_programs(suite: Suite, suites: Sequence[Suite]) -> str:
    """Returns a project's command as an agent must type it, whose PATH starts with the first's."""
    is_shadowed = any(
        other.env.keys() & suite.env.keys() for other in suites[: suites.index(suite)]
    )
    path = f'export PATH={":".join(suite.programs)}:"$PATH" && ' if is_shadowed else ""
    return path + suite.in_folder(suite.verify)
