"""Keeps a bare copy of a repository's recent history, and reads the commit to hunt from it."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bot import git
from bot.errors import InputError, ServiceError
from bot.git import BOT, Git, Remote

HISTORY = 50
SUBMODULE = "160000"

# Checks files out with no conversion. This outranks every .gitattributes.
_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !diff\n"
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
        """Brings `branch` up to date and returns its commit."""
        remote = self.git.remote
        if remote is None:
            raise ServiceError("There is no remote to fetch from", where=str(self.path))
        self.path.mkdir(parents=True, exist_ok=True)
        ref = f"refs/heads/{branch}"
        local = Path(remote.url)
        source = str(local.absolute()) if local.exists() else remote.url
        with FileLock(self.path / "fetching"):
            # A killed fetch leaves locks and packs behind.
            git.remove_all_locks(self.path)
            for leftover in self.path.glob("objects/pack/tmp_*"):
                leftover.unlink()
            self.git.run("init", "--quiet", "--bare", "--template=")
            if self.git.attempt("check-ref-format", ref).returncode:
                raise _no_branch(branch)
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", f"--depth={HISTORY}")
            done = self.git.attempt("fetch", *options, "--", source, f"+{ref}:{ref}")
            if b"couldn't find remote ref" in done.stderr:
                raise _no_branch(branch)
            if done.returncode:
                raise self.git.failure("fetch", done)
            return self.tip(branch)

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
    size: int


@dataclass(frozen=True)
class BaseCommit:
    """The commit that a checkout starts from, with its files and folders by path."""

    mirror: Mirror
    commit: str
    entries: dict[str, TreeEntry]
    folders: frozenset[str]

    @classmethod
    def read(cls, mirror: Mirror, revision: str) -> "BaseCommit":
        name = f"{revision}^{{commit}}"
        commit = mirror.git.run("rev-parse", "--verify", "--end-of-options", name)
        entries, folders = {}, set()
        listing = os.fsdecode(mirror.git.output("ls-tree", "-rtlz", commit))
        for row in listing.split("\0")[:-1]:
            meta, path = row.split("\t", 1)
            mode, kind, blob, size = meta.split()
            if kind == "tree":
                folders.add(path)
            else:
                entries[path] = TreeEntry(mode, blob, int(size) if kind == "blob" else 0)
        return cls(mirror, commit, entries, frozenset(folders))

    @property
    def objects(self) -> Path:
        return self.mirror.path / "objects"

    def write_git_folder(self, folder: Path, objects: Path | str) -> None:
        """Makes a git folder at this commit, which borrows the mirror's objects from `objects`."""
        files = {
            "HEAD": "ref: refs/heads/hunt\n",
            "refs/heads/hunt": f"{self.commit}\n",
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
