"""Which workflows are due on a pull request, and which checks count as CI."""

import json

import pytest

from bot.forge.protocol import Check, Pull
from bot.gate.ci import Ci, Workflow, parse_workflow
from bot.gate.fix_policy import explain_checks

CI = ".github/workflows/ci.yml"
PULL = Pull(1, "", "", "countersign/FIX-0001", "main", "head", "open", True)


@pytest.mark.parametrize(
    ("on", "is_due"),
    [
        ("push", True),
        ("[push, workflow_dispatch]", True),
        ("\n  pull_request:\n  schedule: []", True),
        ("{push: {branches: [main]}}", None),
        ("{push: {branches: ['*']}}", None),
        ("{push: {branches: ['**', '!countersign/**']}}", None),
        ("{push: {tags: ['v[0-9]+']}}", None),
        ("{pull_request: {branches-ignore: [main]}}", None),
        ("{pull_request: {types: [closed]}}", None),
        ("{pull_request: {paths: ['**/*.py']}}", True),
        ("{pull_request: {paths: ['docs/**']}}", False),
        ("{pull_request: {paths-ignore: ['**.py']}}", False),
        ("[unclosed", False),
    ],
)
def test_a_workflow_is_due_by_githubs_filters(on, is_due):
    workflow = parse_workflow(CI, f"on: {on}\n", PULL, ["lib.py"])
    assert (workflow.is_due if workflow.is_watching else None) is is_due


@pytest.mark.parametrize(
    ("types", "due"), [("opened", [True, False]), ("opened, synchronize", [True, True])]
)
def test_a_workflow_that_runs_only_on_opening_is_not_due_on_a_later_head(types, due):
    text = f"on: {{pull_request: {{types: [{types}]}}}}"
    heads = ("opened", "synchronize")
    assert [parse_workflow(CI, text, PULL, ["a"], head).is_due for head in heads] == due


def workflow_of(path, on, **jobs):
    """Each job is a command, or a name and a command."""
    named = {key: job if isinstance(job, tuple) else (key, job) for key, job in jobs.items()}
    jobs = {key: {"name": name, "steps": [{"run": run}]} for key, (name, run) in named.items()}
    return parse_workflow(path, json.dumps({"on": on, "jobs": jobs}), PULL, ["lib.py"])


@pytest.mark.parametrize(
    "lint", ["ruff check src tests", "pip install pytest && bandit -r tests", "test -f a", "true"]
)
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("build", "build"),
        ("build", "build (3.12)"),
        ("Py ${{ matrix.python }} [fast]", "Py 3.12 [fast]"),
        ("${{ matrix.os }}", "ubuntu"),
    ],
)
def test_the_job_that_runs_the_tests_must_pass_whatever_its_name(name, shown, lint):
    workflow = workflow_of(CI, "push", builder=lint, b=(name, "pip install . && pytest"), e2e="x")
    others = [Check("builder", "passed", CI), Check("e2e", "skipped", CI)]
    assert not Ci([*others, Check(shown, "passed", CI)], [workflow]).why_untested()
    assert Ci([*others, Check(shown, "skipped", CI)], [workflow]).why_untested()


@pytest.mark.parametrize("path", [CI, ".github/workflows/lint.yml"])
def test_a_linter_does_not_stand_in_for_tests_that_run_only_on_main(path):
    tests = workflow_of("main.yml", {"push": {"branches": ["main"]}}, build="pytest")
    workflows = [tests, workflow_of(path, "push", lint="ruff check")]
    assert Ci([Check("lint", "passed", path)], workflows).why_untested()
    assert not Ci([Check("ci/circleci: build", "passed")], [tests]).why_untested()
    assert workflow_of("called.yml", "workflow_call", build="pytest") is None


@pytest.mark.parametrize("status", ["pre-commit.ci - pr", "app - web"])
def test_another_service_does_not_stand_in_for_an_external_ci(status):
    assert Ci([Check(status, "passed")], has_external=True).why_untested()


@pytest.mark.parametrize(
    ("has_workflow", "checks", "is_tested"),
    [
        (True, [("test", "passed", CI), ("docs", "skipped", CI)], True),
        (True, [("test", "skipped", CI), ("Acme", "passed")], False),
        (True, [("changes", "passed", CI), ("test", "skipped", CI)], False),
        (True, [("label", "passed", ".github/workflows/triage.yml")], False),
        (False, [("build", "skipped", CI), ("Acme", "passed")], False),
        (False, [("buildkite/app", "passed")], True),
        (False, [("Vercel", "passed"), ("DCO", "passed")], False),
        (False, [], False),
    ],
)
def test_only_the_repositorys_own_ci_counts(has_workflow, checks, is_tested):
    ci = Ci([Check(*check) for check in checks], [Workflow(CI, True, True)] * has_workflow)
    assert (ci.why_untested() is None) is is_tested


def test_a_linter_does_not_stand_in_for_an_external_ci_that_has_not_reported():
    lint = Check("lint", "passed", ".github/workflows/lint.yml")
    assert Ci([lint], has_external=True).why_untested()
    assert not Ci([lint, Check("ci/circleci: build", "passed")], has_external=True).why_untested()


def test_a_failed_dco_check_names_the_setting():
    assert "signoff = true" in explain_checks("checks-failed", Ci([Check("DCO", "failed")]))
