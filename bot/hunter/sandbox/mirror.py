"""A cached bare copy of a repository's recent history, so that each night fetches little."""

from pathlib import Path

from filelock import FileLock

from bot import gitlocks
from bot.errors import InputError, ServiceError
from bot.git import Git, Remote

HISTORY = 50


class Mirror:
    """`cache` is this repository's own folder. With no `remote`, it can only be read."""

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
            self._recover()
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
        """The commit that `branch` had when it was last fetched."""
        commit = (self.path / "HEAD").exists() and self.git.resolve(f"refs/heads/{branch}")
        if not commit:
            what = f"The branch {branch!r} hasn't been fetched"
            raise ServiceError(what, where=str(self.path), reason="not-fetched")
        return commit

    def _recover(self) -> None:
        """Clears what a killed fetch left. We hold the lock, so none of it is in use."""
        gitlocks.clear_all(self.path)
        for leftover in self.path.glob("objects/pack/tmp_*"):
            leftover.unlink()
        self.git.run("init", "--quiet", "--bare", "--template=")


def _no_branch(branch: str) -> InputError:
    what = f"The repository has no branch {branch!r}"
    return InputError(what, remedy="Correct its line in repos.txt.", reason="no-branch")
