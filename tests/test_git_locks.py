"""Real locks, held by a real git that is in the middle of moving a branch."""

import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

import bot.git
from bot.git import Git
from tests.support import samples
from tests.support.site import Site, git

STATE = "refs/heads/countersign-state"


@contextmanager
def holding(root, instruction):
    command = ["git", "-C", root, "update-ref", "--stdin"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as held:
        print("start", instruction, "prepare", sep="\n", file=held.stdin, flush=True)
        assert [held.stdout.readline() for _ in range(2)] == ["start: ok\n", "prepare: ok\n"]
        yield held


def killed_while(root, instruction):
    with holding(root, instruction) as held:
        held.kill()


@pytest.fixture
def naps(monkeypatch):
    taken = []
    clock = SimpleNamespace(time=bot.git.time.time, sleep=taken.append)
    monkeypatch.setattr(bot.git, "time", clock)
    return taken


def test_a_killed_gits_lock_is_waited_out_and_removed(site, naps):
    killed_while(site.root, f"verify {STATE} {site.state.commit}")
    assert site("evolve").code == 0
    assert site.statuses() == ["open"]
    assert 0 < sum(naps) <= bot.git.ABANDONED_AFTER_SECONDS


def test_a_live_gits_lock_is_left_to_it(site, naps):
    with holding(site.root, "create refs/heads/theirs main") as held:

        def finish(seconds):
            print("commit", file=held.stdin, flush=True)
            naps.append(held.stdout.readline())

        bot.git.time.sleep = finish
        Git(site.root).run("update-ref", "refs/heads/theirs", "main")
    assert naps == ["commit: ok\n"]


def test_a_packed_branch_can_be_deleted_after_a_killed_try(site, naps):
    git(site.root, "branch", "old")
    git(site.root, "pack-refs", "--all")
    killed_while(site.root, "delete refs/heads/old")
    Git(site.root).run("update-ref", "-d", "refs/heads/old")
    assert not git(site.root, "branch", "--list", "old")


def test_the_lock_on_the_owners_index_is_never_removed(site, naps):
    site("evolve")
    (lock := site.root / ".git/index.lock").touch()
    result = site("proposals", "approve", "1", typing="y\n")
    assert (result.code, lock.exists(), site.statuses()) == (1, True, ["open"])
    assert "End git's other work there" in result.out + result.err


def test_a_clone_that_cannot_take_up_its_state_does_not_start_a_new_one(site, tmp_path):
    clone = Site(tmp_path / "clone", {"countersign.toml": samples.NO_MODEL})
    git(clone.root, "fetch", "-q", site.root, f"{STATE}:refs/remotes/origin/countersign-state")
    git(clone.root, "branch", "countersign-state/in-the-way")
    result = clone("status")
    assert (result.code, "git branch failed" in result.err) == (1, True)
