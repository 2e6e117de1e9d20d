"""What the gate's sweep does with a filed fix."""

import pytest

from bot.errors import InputError
from bot.fixes import filing
from bot.store.effects import Effects
from tests.gate.steps import file_fix, fix_status, reason
from tests.support import samples
from tests.support.hunting import FIXED, PYTHON, commit, make_repo
from tests.support.site import git

CI = ".github/workflows/ci.yml"
FIX = "FIX-0001"


@pytest.fixture
def repo(site):
    return site.hub.create_repo("owner/app", PYTHON | {CI: "on: pull_request\n"})


def green(site, repo, **fields):
    pull = file_fix(site, repo, **fields)
    repo.add_check(pull.head, "test", "success", CI)
    return pull


def ruling(site):
    (row,) = site("gate", "--json").run["result"]["proposals"]
    return row["reason"], row["explanation"]


def test_a_file_that_was_force_pushed_away_does_not_come_back(site, repo):
    clean = repo.tip("main")
    repo.commit("main", {"customers.csv": "ana"})
    pull = green(site, repo)
    repo.force_push("main", clean)
    assert site.gate() == (0, {FIX: ("stale", "base-rewritten")})
    assert (repo.tip("main"), pull.state, fix_status(site)) == (clean, "closed", "stale")


def test_locally_commits_that_were_taken_off_do_not_come_back_either(make_site, tmp_path):
    site = make_site("local", samples.NO_MODEL + "[hunt]\nhas_ci = false\n")
    folder = make_repo(tmp_path / "app")
    commit(folder, {"customers.csv": "ana"})
    file_fix(site, folder)
    git(folder, "reset", "-q", "--hard", "HEAD^")
    assert reason(site, name=FIX) == "base-rewritten"
    assert not (folder / "customers.csv").exists()


def test_a_green_preview_is_not_ci_and_the_run_that_is_missing_is_named(site, repo):
    pull = file_fix(site, repo)
    repo.add_status(pull.head, "Acme", "success")
    assert ruling(site) == ("no-checks", f"no run has started on this commit for {CI}")
    repo.add_workflow_run(pull.head, CI, held_at="action_required")
    assert ruling(site) == ("checks-pending", f"checks pending: {CI} (awaits approval)")
    repo.add_check(pull.head, "test", "success", CI)
    assert site.gate() == (0, {FIX: ("merged", "proven")})


@pytest.mark.parametrize("act", ["review", "draft", "pause", "mode"])
def test_an_objection_after_the_lease_is_taken_stops_a_fix(site, repo, monkeypatch, act):
    pull = green(site, repo)
    acts = {
        "review": lambda: pull.review("CHANGES_REQUESTED"),
        "draft": lambda: setattr(pull, "draft", True),
        "pause": lambda: site.open().store.transact(
            "Pause", lambda s: setattr(s.index, "paused", "a")
        ),
        "mode": lambda: site.repo.commit("main", {"repos.txt": "owner/app main pr-only\n"}),
    }
    perform = Effects._perform
    monkeypatch.setattr(Effects, "_perform", lambda *args: (acts[act](), perform(*args))[1])
    assert site.gate() == (0, {FIX: ("waiting", "head-moved")})
    assert not pull.merged


def test_a_bots_closing_is_stale_and_a_reopened_fix_goes_through_the_gate(site, repo):
    pull = green(site, repo)
    pull.close(by="stale[bot]")
    assert (reason(site, name=FIX), fix_status(site)) == ("closed-by-other", "stale")
    pull.reopen()
    assert (reason(site, name=FIX), fix_status(site)) == ("proven", "merged")


def test_a_required_check_that_reports_late_is_named_and_then_it_merges(site, repo):
    pull = green(site, repo)
    repo.add_rule("main", "required_status_checks", required_status_checks=[{"context": "e2e"}])
    assert ruling(site) == ("branch-rule", "the rules of main require the check e2e")
    repo.add_status(pull.head, "e2e", "success")
    assert reason(site, name=FIX) == "proven"


def test_a_base_that_moves_under_the_merge_is_judged_again_in_the_same_run(site, repo):
    green(site, repo)
    repo.rules = None
    said = "Base branch was modified. Review and try the merge again."
    site.hub.fail("PUT", r"/merge$", 405, message=said)
    assert site.gate() == (0, {FIX: ("merged", "proven")})


def test_what_landed_is_checked_for_a_fix_too(site, repo):
    clean = repo.tip("main")
    repo.commit("main", {"customers.csv": "ana"})
    green(site, repo)
    site.hub.before("PUT", r"/merge$", lambda: repo.force_push("main", clean))
    assert site.gate() == (1, {FIX: ("failed", "merged-differently")})
    assert fix_status(site) == "merged"


def test_a_fix_that_is_left_for_the_owner_leaves_the_list_when_they_merge_it(site, repo):
    pull = file_fix(site, repo, risks=["changes-money"])
    assert reason(site, name=FIX) == "changes-money"
    pull.merge()
    assert reason(site, name=FIX) == "merged-by-hand"
    assert (site.state.index.fixes, repo.read("lib.py").decode()) == ({}, FIXED)


def test_a_fix_in_an_unlisted_repository_leaves_the_list_until_it_is_listed_again(site, repo):
    pull = green(site, repo)
    site.commit({"repos.txt": "# none\n"})
    assert site.gate() == (0, {FIX: ("ignored", "unlisted")})
    assert (site.state.index.fixes, pull.state) == ({}, "open")
    site.commit({"repos.txt": "Owner/App main auto-merge\n"})
    assert reason(site, name=FIX) == "proven"


def test_a_pr_only_fix_that_is_cherry_picked_leaves_the_list(site, repo):
    pull = file_fix(site, repo)
    site.commit({"repos.txt": "owner/app main pr-only\n"})
    repo.commit("main", {"notes.md": "Unrelated"})
    assert reason(site, name=FIX) == "pr-only"
    repo.commit("main", {"lib.py": FIXED})
    assert reason(site, name=FIX) == "merged-by-hand"
    assert (pull.state, site.state.index.fixes) == ("closed", {})


@pytest.mark.parametrize(
    ("is_edited", "ending"), [(False, ("base-rewritten", "closed")), (True, ("pr-only", "open"))]
)
def test_a_pr_only_fix_on_a_rewritten_base_is_closed_unless_edited(site, repo, is_edited, ending):
    clean = repo.tip("main")
    repo.commit("main", {"customers.csv": "ana"})
    pull = file_fix(site, repo)
    site.commit({"repos.txt": "owner/app main pr-only\n"})
    if is_edited:
        repo.commit(pull.branch, {"notes.md": "The owner's work"})
    repo.force_push("main", clean)
    assert (reason(site, name=FIX), pull.state) == ending


def test_a_fix_whose_base_is_gone_is_not_pushed(site, repo, monkeypatch):
    publish = filing.publish

    def rename_then_publish(*args):
        repo.rename_branch("main", "trunk")
        return publish(*args)

    monkeypatch.setattr(filing, "publish", rename_then_publish)
    with pytest.raises(InputError, match="no branch main"):
        file_fix(site, repo)
    assert not repo.git.run("for-each-ref", "refs/heads/countersign")


def test_a_held_fix_leaves_the_list_while_its_repository_is_unlisted(make_site, tmp_path):
    site, repo = make_site("local"), make_repo(tmp_path / "app")
    file_fix(site, repo, risks=["changes-ci"])
    site.commit({"repos.txt": "# None\n"})
    site("gate")
    assert (fix_status(site), site.state.index.fixes) == ("dropped", {})
    site.commit({"repos.txt": f"{repo} main\n"})
    site("gate")
    assert fix_status(site) == "held"
    assert not git(repo, "for-each-ref", "refs/heads/countersign")
