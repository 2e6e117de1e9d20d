"""Reads and moves the state branch, in a repository on this disk or on a server."""

import re
import shutil
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from bot.git import Git, GitError, Remote, add_origin, remove_all_locks

BRANCH = "countersign-state"
MAX_FAILURES = 3
_HEAD = f"refs/heads/{BRANCH}"
_FETCHED = f"refs/remotes/origin/{BRANCH}"
# Git updates refs in name order, so a kill can leave this ref behind the branch, but never ahead.
_LAST = f"refs/last/{BRANCH}"
"""A ref that follows every commit of ours. It is no branch, so it outlives a deletion or reset."""
_FETCH_OPTIONS = ("--quiet", "--no-tags", "--no-auto-gc", "--filter=blob:none")


class Tips(NamedTuple):
    """Where the state branch is, and where Countersign last put it."""

    branch: str | None
    last: str | None


class Branch(Protocol):
    """The state branch, wherever it is kept."""

    git: Git
    """The repository that holds the commits that `tips` returns and `advance` takes."""
    is_partial: bool
    """Whether a file's content is only fetched when it is read."""

    def prepare(self, *, for_checkout: bool) -> bool:
        """Readies the store's own repository, under its lock. Returns True if it was created."""

    def tips(self) -> Tips:
        """Reads afresh where the branch is, and where Countersign last put it."""

    def deepen(self) -> None:
        """Fetches the history of the commits that `tips` returned."""

    def advance(self, old: str | None, new: str) -> GitError | None:
        """Moves the branch from `old` to `new`, and returns the error if that seems to fail.

        An error doesn't prove that the branch stayed where it was.
        """


def branch_at(path: Path, remote: Remote) -> Branch:
    kind = _LocalBranch if Path(remote.url).is_absolute() else _RemoteBranch
    return kind(path, remote)


class _LocalBranch:
    """A state branch in the workspace's own repository. The checkout borrows its objects."""

    is_partial = False

    def __init__(self, path: Path, remote: Remote) -> None:
        self._path = path
        self.git = Git(Path(remote.url))

    def prepare(self, *, for_checkout: bool) -> bool:
        if not (for_checkout or (self._path / ".git").is_dir()):
            return False
        is_new = _prepare_repository(self._path)
        link = self._path / ".git/objects/info/alternates"
        if not link.exists() or link.read_text() != self._objects:  # the workspace may have moved
            link.write_text(self._objects)
        return is_new

    def tips(self) -> Tips:
        return _resolve(self.git, _HEAD)

    def deepen(self) -> None:
        """Does nothing, because a local repository has its whole history."""

    def advance(self, old: str | None, new: str) -> GitError | None:
        moves = f"update {_HEAD} {new} {old or '0' * len(new)}\nupdate {_LAST} {new}\n"
        done = self.git.attempt("update-ref", "--stdin", stdin=moves.encode())
        return self.git.failure("update-ref", done) if done.returncode else None

    @cached_property
    def _objects(self) -> str:
        if (usual := self.git.path / ".git/objects").is_dir():
            return f"{usual.resolve()}\n"
        return self.git.run("rev-parse", "--path-format=absolute", "--git-path", "objects") + "\n"


class _RemoteBranch:
    """A state branch on a server, fetched one commit deep and with no file until it is read."""

    is_partial = True

    def __init__(self, path: Path, remote: Remote) -> None:
        self._url = remote.url
        self._last: str | None = None
        self.git = Git(path, remote)

    def prepare(self, *, for_checkout: bool) -> bool:
        is_new = _prepare_repository(self.git.path, self._url)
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
        expected = {_HEAD: old, _LAST: self._last}
        leases = (f"--force-with-lease={ref}:{commit or ''}" for ref, commit in expected.items())
        refs = (f"{new}:{ref}" for ref in expected)
        done = self.git.attempt("push", "--quiet", "--atomic", *leases, "origin", *refs)
        if done.returncode:
            return self.git.failure("push", done)
        self._last = new
        return None

    def _fetch(self, depth: str) -> bool:
        """Fetches the branch and its `last` ref. Returns False if the server has neither."""
        # As patterns, because git fails on a plain name that the server doesn't have.
        refs = f"+{_HEAD}*:{_FETCHED}*", f"+{_LAST}*:{_LAST}*"
        for failures in range(MAX_FAILURES):
            time.sleep(failures / 2)
            done = self.git.attempt("fetch", *_FETCH_OPTIONS, "--prune", depth, "origin", *refs)
            if done.returncode == 0:
                return True
            if done.returncode == 1 and not done.stderr:
                return False
        raise self.git.failure("fetch", done)


def _resolve(git: Git, branch: str) -> Tips:
    last = git.resolve(_LAST)  # first, so that a commit in between can't put it ahead of the branch
    return Tips(git.resolve(branch), last)


def _prepare_repository(path: Path, origin: str | None = None) -> bool:
    """Creates the store's repository and returns True, or else clears its leftover locks."""
    git_dir = path / ".git"
    if git_dir.is_dir():
        remove_all_locks(git_dir)
        return False
    # Built aside and moved in whole: with half a `.git`, git would use the workspace's.
    draft = path.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    Git(draft).run("init", "--quiet", "--template=", f"--initial-branch={BRANCH}")
    if origin:
        add_origin(draft / ".git", url=origin)
    (draft / ".git/info").mkdir()
    (draft / ".git/info/attributes").write_text("* -text -filter -ident\n")
    path.mkdir(exist_ok=True)
    (draft / ".git").rename(git_dir)
    draft.rmdir()
    return True
