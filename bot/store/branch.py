"""The state branch itself: on this disk, or on a server."""

import re
import shutil
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from bot import git
from bot.git import Git, GitError, Remote, add_origin

BRANCH = "countersign-state"
OUTAGES = 3
_HEAD = f"refs/heads/{BRANCH}"
_FETCHED = f"refs/remotes/origin/{BRANCH}"
# It sorts after the branch, so a git that is killed between the two leaves it behind, never ahead.
LAST = f"refs/last/{BRANCH}"
"""Moves with every commit of ours. It is no branch, so it outlives a deletion or a reset."""
_NARROW = ("--quiet", "--no-tags", "--no-auto-gc", "--filter=blob:none")


class Tips(NamedTuple):
    branch: str | None
    last: str | None
    """The newest commit that Countersign put on the branch."""


class Branch(Protocol):
    @property
    def git(self) -> Git:
        """Holds the commits that `tips` gives and `advance` takes."""

    @property
    def is_partial(self) -> bool:
        """Whether a file's content is only fetched when it is read."""

    def prepare(self, *, for_checkout: bool) -> bool:
        """Makes the store's own repository ready, under its lock. Gives whether it is new."""

    def tips(self) -> Tips:
        """Read afresh."""

    def deepen(self) -> None:
        """Brings the history of the commits that `tips` gave."""

    def advance(self, old: str | None, new: str) -> GitError | None:
        """Gives the failure, which doesn't prove that the branch stayed where it was."""


def branch_at(path: Path, remote: Remote) -> Branch:
    return _Nearby(path, remote) if Path(remote.url).is_absolute() else _Hosted(path, remote)


class _Nearby:
    """Commits are made in the workspace's repository, and the store's own only borrows them."""

    is_partial = False

    def __init__(self, path: Path, remote: Remote) -> None:
        self._path = path
        self.git = Git(Path(remote.url))

    def prepare(self, *, for_checkout: bool) -> bool:
        if not (for_checkout or (self._path / ".git").is_dir()):
            return False
        is_new = _make_ready(self._path)
        link = self._path / ".git/objects/info/alternates"
        if not link.exists() or link.read_text() != self._objects:  # the workspace may have moved
            link.write_text(self._objects)
        return is_new

    def tips(self) -> Tips:
        return _resolve(self.git, _HEAD)

    def deepen(self) -> None:
        """The history is all here."""

    def advance(self, old: str | None, new: str) -> GitError | None:
        moves = f"update {_HEAD} {new} {old or '0' * len(new)}\nupdate {LAST} {new}\n"
        done = self.git.attempt("update-ref", "--stdin", stdin=moves.encode())
        return self.git.failure("update-ref", done) if done.returncode else None

    @cached_property
    def _objects(self) -> str:
        if (usual := self.git.path / ".git/objects").is_dir():
            return f"{usual.resolve()}\n"
        return self.git.run("rev-parse", "--path-format=absolute", "--git-path", "objects") + "\n"


class _Hosted:
    """One commit deep, and with no file until it is read."""

    is_partial = True

    def __init__(self, path: Path, remote: Remote) -> None:
        self._url = remote.url
        self._last: str | None = None
        self.git = Git(path, remote)

    def prepare(self, *, for_checkout: bool) -> bool:
        is_new = _make_ready(self.git.path, self._url)
        config = (self.git.path / ".git/config").read_text(errors="replace")
        if not re.search(rf'url = "?{re.escape(self._url)}"?\n', config):
            self.git.run("config", "remote.origin.url", self._url)
        return is_new

    def tips(self) -> Tips:
        tips = _resolve(self.git, _FETCHED) if self._fetch("--depth=1") else Tips(None, None)
        self._last = tips.last
        return tips

    def deepen(self) -> None:
        self._fetch("--depth=2147483647")  # what --unshallow stands for

    def advance(self, old: str | None, new: str) -> GitError | None:
        # The leases make the push fail unless both refs are exactly where they were last seen.
        expected = {_HEAD: old, LAST: self._last}
        leases = (f"--force-with-lease={ref}:{commit or ''}" for ref, commit in expected.items())
        refs = (f"{new}:{ref}" for ref in expected)
        done = self.git.attempt("push", "--quiet", "--atomic", *leases, "origin", *refs)
        if done.returncode:
            return self.git.failure("push", done)
        self._last = new
        return None

    def _fetch(self, depth: str) -> bool:
        """Gives False if the server has neither ref."""
        # As patterns, because git fails on a plain name that the server doesn't have.
        refs = f"+{_HEAD}*:{_FETCHED}*", f"+{LAST}*:{LAST}*"
        for outage in range(OUTAGES):
            time.sleep(outage / 2)
            done = self.git.attempt("fetch", *_NARROW, "--prune", depth, "origin", *refs)
            if done.returncode == 0:
                return True
            if done.returncode == 1 and not done.stderr:
                return False
        raise self.git.failure("fetch", done)


def _resolve(git: Git, branch: str) -> Tips:
    last = git.resolve(LAST)  # first, so that a commit in between can't put it ahead of the branch
    return Tips(git.resolve(branch), last)


def _make_ready(path: Path, origin: str | None = None) -> bool:
    """Gives whether the repository had to be made."""
    git_dir = path / ".git"
    if git_dir.is_dir():
        git.remove_all_locks(git_dir)
        return False
    # Built aside and moved in whole: half a `.git` would send git to the workspace's own.
    aside = path.with_suffix(".new")
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir()
    Git(aside).run("init", "--quiet", "--template=", f"--initial-branch={BRANCH}")
    if origin:
        add_origin(aside / ".git", url=origin)
    (aside / ".git/info").mkdir()
    (aside / ".git/info/attributes").write_text("* -text -filter -ident\n")
    path.mkdir(exist_ok=True)
    (aside / ".git").rename(git_dir)
    aside.rmdir()
    return True
