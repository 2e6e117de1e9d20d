"""The state branch itself: on this disk, or on a server."""

import shutil
import time
from functools import cached_property
from pathlib import Path
from typing import Protocol

from bot import gitlocks
from bot.git import Git, GitError, Remote

BRANCH = "countersign-state"
OUTAGES = 3
_HEAD = f"refs/heads/{BRANCH}"
_FETCHED = f"refs/remotes/origin/{BRANCH}"


class Branch(Protocol):
    @property
    def git(self) -> Git:
        """Holds the commits that `tip` gives and `advance` takes."""

    @property
    def is_partial(self) -> bool:
        """Whether a file's content is only fetched when it is read."""

    def prepare(self) -> None:
        """Makes the store's own repository ready. The store's lock is held."""

    def tip(self) -> str | None:
        """Read afresh; None if there is no such branch."""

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

    def prepare(self) -> None:
        _make_ready(self._path)
        link = self._path / ".git/objects/info/alternates"
        if not link.exists() or link.read_text() != self._objects:  # the workspace may have moved
            link.write_text(self._objects)

    def tip(self) -> str | None:
        return self.git.resolve(_HEAD)

    def advance(self, old: str | None, new: str) -> GitError | None:
        done = self.git.attempt("update-ref", _HEAD, new, old or "")
        return self.git.failure("update-ref", done) if done.returncode else None

    @cached_property
    def _objects(self) -> str:
        return self.git.run("rev-parse", "--path-format=absolute", "--git-path", "objects") + "\n"


class _Hosted:
    """One commit deep, and with no file until it is read."""

    is_partial = True

    def __init__(self, path: Path, remote: Remote) -> None:
        self._url = remote.url
        self._is_configured = False
        self.git = Git(path, remote)

    def prepare(self) -> None:
        if _make_ready(self.git.path) or not self._is_configured:
            self.git.run("config", "remote.origin.url", self._url)
            self._is_configured = True

    def tip(self) -> str | None:
        narrow = ("--no-tags", "--no-auto-gc", "--depth=1", "--filter=blob:none")
        for outage in range(OUTAGES):
            time.sleep(outage / 2)
            done = self.git.attempt("fetch", "--quiet", *narrow, "origin", f"+{_HEAD}:{_FETCHED}")
            if done.returncode == 0:
                return self.git.resolve(_FETCHED)
            if b"couldn't find remote ref" in done.stderr:
                return None
        raise self.git.failure("fetch", done)

    def advance(self, old: str | None, new: str) -> GitError | None:
        done = self.git.attempt("push", "--quiet", "origin", f"{new}:{_HEAD}")
        return self.git.failure("push", done) if done.returncode else None


def _make_ready(path: Path) -> bool:
    """Gives whether the repository had to be made."""
    git_dir = path / ".git"
    if git_dir.is_dir():
        gitlocks.clear_all(git_dir)
        return False
    # Built aside and moved in whole: half a `.git` would send git to the workspace's own.
    aside = path.with_suffix(".new")
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir()
    Git(aside).run("init", "--quiet", "--template=", f"--initial-branch={BRANCH}")
    (aside / ".git/info").mkdir()
    (aside / ".git/info/attributes").write_text("* -text -filter -ident\n")
    path.mkdir(exist_ok=True)
    (aside / ".git").rename(git_dir)
    aside.rmdir()
    return True
