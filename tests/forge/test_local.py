"""The local forge: branches for proposals, and a human at a terminal for approval."""

import os
import pty
import subprocess
from contextlib import closing

import pytest

from bot.proposals import record
from tests.proposals.drafts import REPAIR, TITLES, TOPICS, draft, edited, propose
from tests.support.samples import PATH, STRATEGY
from tests.support.site import countersign, git, spawn, write_files

BRANCH = "countersign/EVO-0001"


@pytest.fixture
def site(make_site):
    site = make_site()
    propose(site)
    return site


def approve(site, name="EVO-0001", typing="y\n"):
    return site("proposals", "approve", name, typing=typing)


def edit_branch(site, content):
    git(site.root, "switch", "-q", BRANCH)
    site.commit({PATH: content})
    git(site.root, "switch", "-q", "main")


def test_y_at_a_real_terminal_merges(site):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    command = ("-C", site.root, "proposals", "approve", "EVO-0001")
    process = spawn(*command, stdin=terminal, stdout=subprocess.PIPE)
    shown, _ = process.communicate()
    os.close(keyboard)
    os.close(terminal)
    assert (process.returncode, "+basis: gained" in shown) == (0, True)
    assert (site.read(), site.statuses()) == (edited(REPAIR), ["applied"])
    assert not git(site.root, "status", "--porcelain")
    assert not git(site.root, "branch", "--list", BRANCH)


def test_nothing_but_a_typed_yes_merges(site):
    assert "no terminal" in approve(site, typing=None).err
    assert [approve(site, typing=keys).code for keys in (None, "n\n", "\n", "")] == [1] * 4
    assert site.gate() == (0, {"EVO-0001": ("waiting", "unreviewed")})
    assert site.read() == STRATEGY.encode()


def test_a_dirty_work_tree_loses_nothing(site):
    unsaved = {PATH: edited(TITLES), "notes.txt": b"mine"}
    write_files(site.root, unsaved)
    git(site.root, "add", "notes.txt")
    refused = approve(site)
    assert (refused.code, "Commit or stash" in refused.err) == (1, True)
    assert (site.read(), site.statuses()) == (unsaved[PATH], ["open"])
    git(site.root, "commit", "-qm", "Save", "--", PATH)
    assert approve(site).code == 0
    assert site.read() == edited(REPAIR, TITLES)
    assert git(site.root, "status", "--porcelain") == "A  notes.txt"


def test_a_fresh_clone_can_approve(site, tmp_path):
    git(tmp_path, "clone", "-q", site.root, clone := tmp_path / "clone")
    assert countersign("-C", clone, "proposals", "approve", "1", typing="y\n").code == 0
    assert (clone / PATH).read_bytes() == edited(REPAIR)


def test_the_diff_shown_is_the_branchs_own(site):
    edit_branch(site, edited(REPAIR, TITLES))
    assert f"+{TITLES[1]}" in approve(site).out
    assert f"+{TITLES[1]}" in site.proposal().diff


def test_a_fast_forward_by_hand_is_recorded_with_all_its_commits(site):
    edit_branch(site, edited(REPAIR, TITLES))
    git(site.root, "merge", "-q", "--ff-only", BRANCH)
    assert site.gate() == (0, {"EVO-0001": ("applied", "merged-by-hand")})
    assert all(f"+{new}" in site.proposal().diff for _, new in (REPAIR, TITLES))


def test_an_emptied_branch_is_not_taken_for_a_merged_one(site):
    git(site.root, "branch", "-f", BRANCH, "main")
    assert site.gate() == (1, {"EVO-0001": ("refused", "no-change")})
    assert site("proposals", "reject", "1", "--reason", "Empty", typing="").code == 0


def test_a_deleted_branch_is_stale(site):
    git(site.root, "branch", "-D", BRANCH)
    assert site.gate() == (0, {"EVO-0001": ("stale", "branch-gone")})


def test_a_third_proposal_in_a_week_waits(site):
    propose(site, TITLES)
    propose(site, TOPICS)
    assert site.gate()[1]["EVO-0003"] == ("waiting", "postponed")
    assert approve(site, "3").code == 1


def test_rejecting_needs_a_human_and_keeps_the_reason(site):
    command = ("proposals", "reject", "1", "--reason", "Too early")
    assert site(*command).code == 1
    assert site(*command, typing="").code == 0
    assert (site.statuses(), site.proposal().reason_if_rejected) == (["rejected"], "Too early")
    assert approve(site).code == 1
    assert site.gate() == (0, {})


def muted(site):
    return site("proposals", "list", "--json").json["muted"]


def test_a_revert_keeps_the_record_and_counts_towards_a_mute_until_unmuted(site):
    approve(site)
    assert site("proposals", "revert", "1").code == 0
    assert site("proposals", "revert", "1").code == 1
    assert site.read() == edited(REPAIR)
    assert approve(site, "2").code == 0
    assert (site.read(), site.statuses()) == (STRATEGY.encode(), ["reverted", "applied"])
    for number in (3, 4):
        site.wait(weeks=1)
        propose(site, ("min_views: 100", f"min_views: {number}"))
        site("proposals", "reject", number, "--reason", "No", typing="")
    assert muted(site) == ["blog/engagement-floor"]
    assert site("proposals", "unmute", "engagement-floor").code == 1
    assert site("proposals", "unmute", "engagement-floor", typing="").code == 0
    assert muted(site) == []


def test_unmuting_one_theme_leaves_another_that_was_rejected_with_it(site):
    def reject_thrice(state):
        for number in (7, 8, 9):
            record.save(state, draft(REPAIR, TITLES, id=f"EVO-000{number}", status="rejected"))

    with closing(site.open()) as workspace:
        workspace.store.transact("Reject three", reject_thrice)
    assert muted(site) == ["blog/engagement-floor", "blog/titles"]
    site("proposals", "unmute", "titles", typing="")
    assert muted(site) == ["blog/engagement-floor"]
    site("proposals", "unmute", "engagement-floor", typing="")
    assert muted(site) == []
