"""Keeps a bare copy of a repository's recent history, and reads the commit to hunt from it."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess

from filelock import FileLock

from bot import git
from bot.errors import InputError, ServiceError
from bot.git import BOT, Git, Remote
from bot.hunter.sandbox.submodules import fetch_submodules

HISTORY = 1000
SUBMODULE = "160000"

# A filter names a program, and `-diff` would turn a change to text into a binary patch.
_ATTRIBUTES = "* -filter !diff\n"
# A copy keeps a file's size and time of change, but not its inode.
_CONFIG = f"""\
[core]
repositoryFormatVersion = 0
checkStat = minimal
trustCtime = false
[gc]
auto = 0
[user]
name = {BOT.name}
email = {BOT.email}
"""


class Mirror:
    """A cached bare copy of one repository, so that each night fetches little.

    `cache` is the copy's own folder. A mirror with no `remote` can only be read.
    """

    def __init__(self, cache: Path, remote: Remote | None) -> None:
        self.path = cache.absolute()
        # Named outright, or git would take a half-made cache for part of a repository above it.
        self.git = Git(self.path, remote, {"GIT_DIR": str(self.path)})

    def fetch(self, branch: str) -> str:
        """Brings `branch` up to date, with its tags and its submodules, and returns its commit."""
        ref = f"refs/heads/{branch}"
        with self._fetching():
            if self.git.attempt("check-ref-format", ref).returncode:
                raise _no_branch(branch)
            done = self._fetch_recent(f"+{ref}:{ref}")
            if b"couldn't find remote ref" in done.stderr:
                raise _no_branch(branch)
            if done.returncode:
                raise self.git.failure("fetch", done)
            commit = self.tip(branch)
            fetch_submodules(self.git, self._source, commit)
            return commit

    def fetch_revision(self, revision: str) -> str | None:
        """Fetches a commit by any name that git knows, and returns its id if there is one."""
        name = f"{revision}^{{commit}}"
        with self._fetching():
            if Path(self._source).is_dir():
                if not (found := Git(Path(self._source)).resolve(name)):
                    return None
                name, done = (
                    found,
                    self._fetch_recent(f"+{found}:refs/heads/{found}"),
                )
            else:  # A server can't be asked for an abbreviated id, or for a commit's parent.
                done = self._fetch(
                    "--tags", "+refs/heads/*:refs/heads/*", "+HEAD:refs/remotes/HEAD"
                )
                name = re.sub(r"^HEAD\b", "refs/remotes/HEAD", name)
            if done.returncode:
                raise self.git.failure("fetch", done)
            if commit := self.git.resolve(name):
                fetch_submodules(self.git, self._source, commit)
            return commit

    @property
    def _source(self) -> str:
        if self.git.remote is None:
            raise ServiceError("There is no remote to fetch from", where=str(self.path))
        local = Path(self.git.remote.url)
        return str(local.absolute()) if local.exists() else self.git.remote.url

    @contextmanager
    def _fetching(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / "fetching"):
            # A killed fetch leaves locks and packs behind.
            git.remove_all_locks(self.path)
            for leftover in self.path.glob("objects/pack/tmp_*"):
                leftover.unlink()
            self.git.run("init", "--quiet", "--bare", "--template=")
            yield

    def _fetch_recent(self, refspec: str) -> CompletedProcess[bytes]:
        """Fetches a commit with its history, or alone if the source lacks some older files."""
        done = self._fetch(f"--depth={HISTORY}", refspec)
        is_partial = done.returncode and b"pack-objects died" in done.stderr
        return self._fetch("--depth=1", refspec) if is_partial else done

    def _fetch(self, option: str, *refspecs: str) -> CompletedProcess[bytes]:
        quietly = ("--quiet", "--no-write-fetch-head", "--no-recurse-submodules")
        return self.git.attempt("fetch", *quietly, option, "--", self._source, *refspecs)

    def tip(self, branch: str) -> str:
        """Returns the commit that `branch` had when it was last fetched."""
        commit = (self.path / "HEAD").exists() and self.git.resolve(f"refs/heads/{branch}")
        if not commit:
            what = f"The branch {branch!r} hasn't been fetched"
            raise ServiceError(what, where=str(self.path), reason="not-fetched")
        return commit


def _no_branch(branch: str) -> InputError:
    what = f"The repository has no branch {branch!r}"
    return InputError(what, remedy="Correct its line in repos.txt.", reason="no-branch")


@dataclass(frozen=True)
class TreeEntry:
    """One file, link or submodule of a commit, as `git ls-tree` lists it."""

    mode: str
    blob: str


@dataclass(frozen=True)
class BaseCommit:
    """The commit that a checkout starts from, with its files and folders by path."""

    mirror: Mirror
    commit: str
    entries: dict[str, TreeEntry]
    folders: frozenset[str]
    tags: str
    """The repository's tags, as lines of git's `packed-refs` file."""

    @classmethod
    def read(cls, mirror: Mirror, revision: str) -> "BaseCommit":
        name = f"{revision}^{{commit}}"
        commit = mirror.git.run("rev-parse", "--verify", "--end-of-options", name)
        entries, folders = {}, set()
        listing = os.fsdecode(mirror.git.output("ls-tree", "-rtz", commit))
        for row in listing.split("\0")[:-1]:
            meta, path = row.split("\t", 1)
            mode, kind, blob = meta.split()
            if kind == "tree":
                folders.add(path)
            else:
                entries[path] = TreeEntry(mode, blob)
        tags = mirror.git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        return cls(mirror, commit, entries, frozenset(folders), tags and f"{tags}\n")

    @property
    def objects(self) -> Path:
        return self.mirror.path / "objects"

    def write_git_folder(self, folder: Path, objects: Path | str) -> None:
        """Makes a git folder at this commit, which borrows the mirror's objects from `objects`."""
        files = {
            "HEAD": "ref: refs/heads/hunt\n",
            "refs/heads/hunt": f"{self.commit}\n",
            "packed-refs": self.tags,
            "config": _CONFIG,
            "info/attributes": _ATTRIBUTES,
            "objects/info/alternates": f"{objects}\n",
        }
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        (folder / "hooks").mkdir()
        with suppress(FileNotFoundError):
            shutil.copy(self.mirror.path / "shallow", folder)
