"""What a merge would land, which CI counts, and which rule blocks, without a forge."""

import json

import pytest

from bot.errors import Refused
from bot.forge.github.merging import Rules
from bot.forge.local import LocalForge
from bot.forge.protocol import Check, Pull
from bot.gate.ci import Ci, Workflow, _is_first_head, parse_workflow
from bot.gate.fix_policy import detail
from bot.gate.landing import Landing, has_landed_as, work_out
from bot.gate.merge import _body
from bot.git import Git
from tests.support.hunting import BUGGY, FIXED, commit, make_repo
from tests.support.site import git

CI = ".github/workflows/ci.yml"
PULL = Pull(1, "", "", "countersign/FIX-0001", "main", "head", "open", True)


@pytest.fixture
def repo(tmp_path, starts_processes):
    return Git(make_repo(tmp_path / "app"))


def fix_on(repo, parent, body=""):
    return repo.commit(parent, {"lib.py": FIXED.encode()}, f"FIX-0001: Count\n\n{body}")


def refusal(repo, tip, head):
    with pytest.raises(Refused) as caught:
        work_out(repo, tip, head, "FIX-0001")
    return caught.value.reason


def test_a_removed_commit_that_the_branch_took_in_later_is_seen(repo):
    clean = repo.resolve("main")
    removed = repo.commit(clean, {"customers.csv": b"ana"}, "Oops")
    own = fix_on(repo, clean)
    rebased = fix_on(repo, removed)
    updated = repo.run("commit-tree", f"{rebased}^{{tree}}", "-p", own, "-p", removed, "-m", "Up")
    assert work_out(repo, removed, updated, "FIX-0001").commits == {own, updated}
    assert [refusal(repo, clean, head) for head in (rebased, updated)] == ["base-rewritten"] * 2


def test_a_patch_does_not_follow_its_file_to_another_path(repo):
    base = repo.resolve("main")
    moved = repo.commit(base, {"lib.py": None, "billing/lib.py": BUGGY.encode()}, "Move")
    assert refusal(repo, moved, fix_on(repo, base)) == "lands-differently"


def test_a_merge_commit_onto_a_base_rewritten_in_the_last_instant_is_noticed(repo):
    clean = repo.resolve("main")
    removed = repo.commit(clean, {"customers.csv": b"ana"}, "Oops")
    landing = work_out(repo, removed, fix_on(repo, removed), "FIX-0001")
    merges = [
        repo.run("commit-tree", landing.tree, "-p", tip, "-p", landing.head, "-m", "Merge")
        for tip in (removed, clean)
    ]
    assert [has_landed_as(repo, landing, merge) for merge in merges] == [True, False]


def test_the_sign_off_stays_a_trailer_and_nothing_else_does(repo):
    base, line = repo.resolve("main"), "Signed-off-by: Ana <ana@example.com>"
    head = fix_on(repo, base, f"skip-checks: true\n{line}")
    body = _body(repo, Landing(base, head, "", frozenset()), PULL)
    assert (body.endswith(f"\n\n{line}"), "skip-checks:" in body) == (True, False)


def test_a_local_branch_follows_its_renamed_base(repo):
    git(repo.path, "branch", "release")
    git(repo.path, "branch", PULL.branch, fix_on(repo, repo.resolve("main"), "Base: release"))
    git(repo.path, "branch", "-m", "release", "stable")
    commit(repo.path, {"notes.md": "more"})
    assert LocalForge(repo.path).find_pull(PULL.branch).base == "stable"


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


def test_an_added_or_amended_commit_is_a_later_head(repo):
    base = repo.resolve("main")
    first = fix_on(repo, base)
    git(repo.path, "switch", "-q", "--detach", first)
    git(repo.path, "commit", "-q", "--amend", "-m", "Reworded")
    heads = first, repo.commit(first, {"a": b""}, "More"), repo.resolve("HEAD")
    assert [_is_first_head(repo, base, head) for head in heads] == [True, False, False]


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
    assert not Ci([*others, Check(shown, "passed", CI)], [workflow]).untested()
    assert Ci([*others, Check(shown, "skipped", CI)], [workflow]).untested()


@pytest.mark.parametrize("path", [CI, ".github/workflows/lint.yml"])
def test_a_linter_does_not_stand_in_for_tests_that_run_only_on_main(path):
    tests = workflow_of("main.yml", {"push": {"branches": ["main"]}}, build="pytest")
    workflows = [tests, workflow_of(path, "push", lint="ruff check")]
    assert Ci([Check("lint", "passed", path)], workflows).untested()
    assert not Ci([Check("ci/circleci: build", "passed")], [tests]).untested()
    assert workflow_of("called.yml", "workflow_call", build="pytest") is None


@pytest.mark.parametrize("status", ["pre-commit.ci - pr", "app - web"])
def test_another_service_does_not_stand_in_for_an_external_ci(status):
    assert Ci([Check(status, "passed")], has_external=True).untested()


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
    assert (ci.untested() is None) is is_tested


def test_a_linter_does_not_stand_in_for_an_external_ci_that_has_not_reported():
    lint = Check("lint", "passed", ".github/workflows/lint.yml")
    assert Ci([lint], has_external=True).untested()
    assert not Ci([lint, Check("ci/circleci: build", "passed")], has_external=True).untested()


def test_a_failed_dco_check_names_the_setting():
    assert "signoff = true" in detail("checks-failed", Ci([Check("DCO", "failed")]))


def test_rules_choose_the_method_and_are_named():
    def rules(kind, **parameters):
        return Rules(
            "main", frozenset({"merge", "rebase"}), [{"type": kind, "parameters": parameters}]
        )

    assert rules("required_linear_history").method(keep_author=False) == "rebase"
    assert "signed commits" in str(rules("required_signatures").blocked())
    reviewed = rules("pull_request", required_approving_review_count=1)
    assert reviewed.blocked().reason == "requires-review"
    with pytest.raises(Refused, match="merge queue"):
        rules("merge_queue").method(keep_author=False)
