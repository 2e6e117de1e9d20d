"""What becomes of a filed fix, on both forges."""

import pytest

from bot.fixes import record as records
from bot.fixes.repos import read_repos
from tests.support.hunting import FIXED, commit, fixing, verdict
from tests.support.site import git


def status(site):
    (fix,) = records.of_repo(site.state, *read_repos(site.open().binding))
    return fix.status


@pytest.fixture
def green(hunting):
    """A proven fix whose checks have passed since the night."""
    hunt = hunting(fixing(), "auto-merge", forge="github")
    hunt.night()
    (pull,) = hunt.repo.pulls
    hunt.repo.add_status(hunt.repo.tip(pull.branch), "ci", "success")
    return hunt.site


def test_no_fix_merges_itself_during_a_pause(green):
    green("pause")
    assert green.gate() == (0, {"FIX-0001": ("waiting", "paused")})
    green("resume", typing="")
    assert green.gate() == (0, {"FIX-0001": ("merged", "proven")})


def test_a_merge_by_hand_counts_after_its_branch_is_gone_and_its_lines_are_edited(hunting):
    hunt = hunting(fixing())
    hunt.night()
    git(hunt.repo, "merge", "-q", "countersign/FIX-0001")
    git(hunt.repo, "branch", "-d", "countersign/FIX-0001")
    commit(hunt.repo, {"lib.py": FIXED.replace("first(items)", "first(items: list)")})
    hunt.use(verdict(fixed=0))
    hunt.night()
    assert status(hunt.site) == "merged"
