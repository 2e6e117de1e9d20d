"""What a merge would land, and which rule blocks it, without a forge."""

import pytest

from bot.errors import Refused
from bot.forge.github.merging import Rules
from bot.forge.local import LocalForge
from bot.forge.protocol import Pull
from bot.gate.ci import _is_first_head
from bot.gate.merge import TrialMerge, _message_body, matches_trial, trial_merge
from bot.git import Git
from tests.support.hunting import BUGGY, FIXED, commit, make_repo
from tests.support.site import git

PULL = Pull(1, "", "", "countersign/FIX-0001", "main", "head", "open", True)


@pytest.fixture
def repo(tmp_path, starts_processes):
    return Git(make_repo(tmp_path / "app"))


def fix_on(repo, parent, body=""):
    return repo.commit(parent, {"lib.py": FIXED.encode()}, f"FIX-0001: Count\n\n{body}")


def refusal(repo, tip, head):
    with pytest.raises(Refused) as caught:
        trial_merge(repo, tip, head, "FIX-0001")
    return caught.value.reason


def test_a_removed_commit_that_the_branch_took_in_later_is_seen(repo):
    clean = repo.resolve("main")
    removed = repo.commit(clean, {"customers.csv": b"ana"}, "Oops")
    own = fix_on(repo, clean)
    rebased = fix_on(repo, removed)
    updated = repo.run("commit-tree", f"{rebased}^{{tree}}", "-p", own, "-p", removed, "-m", "Up")
    assert trial_merge(repo, removed, updated, "FIX-0001").commits == {own, updated}
    assert [refusal(repo, clean, head) for head in (rebased, updated)] == ["base-rewritten"] * 2


def test_a_patch_does_not_follow_its_file_to_another_path(repo):
    base = repo.resolve("main")
    moved = repo.commit(base, {"lib.py": None, "billing/lib.py": BUGGY.encode()}, "Move")
    assert refusal(repo, moved, fix_on(repo, base)) == "lands-differently"


def test_a_merge_commit_onto_a_base_rewritten_in_the_last_instant_is_noticed(repo):
    clean = repo.resolve("main")
    removed = repo.commit(clean, {"customers.csv": b"ana"}, "Oops")
    trial = trial_merge(repo, removed, fix_on(repo, removed), "FIX-0001")
    merges = [
        repo.run("commit-tree", trial.tree, "-p", tip, "-p", trial.head, "-m", "Merge")
        for tip in (removed, clean)
    ]
    assert [matches_trial(repo, trial, merge) for merge in merges] == [True, False]


def test_the_sign_off_stays_a_trailer_and_nothing_else_does(repo):
    base, line = repo.resolve("main"), "Signed-off-by: Ana <ana@example.com>"
    head = fix_on(repo, base, f"skip-checks: true\n{line}")
    body = _message_body(repo, TrialMerge(base, head, "", frozenset()), PULL)
    assert (body.endswith(f"\n\n{line}"), "skip-checks:" in body) == (True, False)


def test_a_local_branch_follows_its_renamed_base(repo):
    git(repo.path, "branch", "release")
    git(repo.path, "branch", PULL.branch, fix_on(repo, repo.resolve("main"), "Base: release"))
    git(repo.path, "branch", "-m", "release", "stable")
    commit(repo.path, {"notes.md": "more"})
    assert LocalForge(repo.path).find_pull(PULL.branch).base == "stable"


def test_an_added_or_amended_commit_is_a_later_head(repo):
    base = repo.resolve("main")
    first = fix_on(repo, base)
    git(repo.path, "switch", "-q", "--detach", first)
    git(repo.path, "commit", "-q", "--amend", "-m", "Reworded")
    heads = first, repo.commit(first, {"a": b""}, "More"), repo.resolve("HEAD")
    assert [_is_first_head(repo, base, head) for head in heads] == [True, False, False]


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
