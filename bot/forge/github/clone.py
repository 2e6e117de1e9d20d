"""A private bare copy of a repository, holding only what has been asked for."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from bot.errors import ServiceError
from bot.forge.github.retries import RequestFailed, persist
from bot.git import TIMEOUT_SECONDS, Git, Remote

_HTTP_TROUBLE = re.compile(r"(?:returned error:|HTTP) (429|5\d\d)")


class Clone:
    """Fetches commits and trees; git itself gets a file's content when that is first read."""

    def __init__(self, remote: Remote, cache: Path) -> None:
        self._remote = remote
        self._path = cache.absolute() / f"{_digest(remote.url)}.git"

    @cached_property
    def git(self) -> Git:
        with self._exclusive():
            if not self._path.exists():
                self._create()
        return Git(self._path, self._remote)

    def tip(self, branch: str) -> str | None:
        return self._fetch(f"refs/heads/{branch}")

    def default_tip(self) -> str | None:
        return self._fetch("HEAD")

    def fetch_commit(self, commit: str) -> None:
        self._fetch(commit)

    def push(self, commit: str, branch: str) -> None:
        self.git.run("push", "--quiet", "--", "origin", f"{commit}:refs/heads/{branch}")

    def _fetch(self, source: str) -> str | None:
        git = self.git
        # Flat names, so that a deleted branch `a` is never in the way of a new `a/b`.
        ref = f"refs/fetched/{_digest(source)}"

        def attempt() -> str | None:
            with self._exclusive():
                # We hold the lock on these refs, so this can only be left from a killed fetch.
                (self._path / f"{ref}.lock").unlink(missing_ok=True)
                done = git.attempt(
                    "fetch", "--quiet", "--no-write-fetch-head", "--", "origin", f"+{source}:{ref}"
                )
                if not done.returncode:
                    return git.run("rev-parse", "--verify", ref)
            said = done.stderr.decode(errors="replace")
            if "couldn't find remote ref" in said:
                return None
            if trouble := _HTTP_TROUBLE.search(said):
                status = int(trouble[1])
                raise RequestFailed(f"fetch {source}", said, where=self._remote.url, status=status)
            raise git.failure("fetch", done)

        return persist(attempt, repeatable=True)

    def _create(self) -> None:
        """Builds it aside and renames it, so that a kill can't leave half a repository."""
        settings = {
            "remote.origin.url": self._remote.url,
            "remote.origin.promisor": "true",
            "remote.origin.partialCloneFilter": "blob:none",
            "remote.origin.tagOpt": "--no-tags",
        }
        with tempfile.TemporaryDirectory(dir=self._path.parent) as scratch:
            draft = Git(Path(scratch, "draft"))
            draft.path.mkdir(mode=0o700)
            draft.run("init", "--quiet", "--bare", "--template=")
            for key, value in settings.items():
                draft.run("config", key, value)
            draft.path.rename(self._path)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """The system frees this lock when its holder dies."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock"), timeout=2 * TIMEOUT_SECONDS):
                yield
        except OSError as error:
            raise ServiceError(
                f"the cache can't be used: {error}",
                where=str(self._path.parent),
                remedy="Check that the folder is writable and that no other run is stuck.",
            ) from None


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:24]
