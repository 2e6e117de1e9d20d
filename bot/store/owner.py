"""Names the process that holds a lease, so that a rerun can tell that its holder has died."""

import os
import uuid
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout


class Owner:
    """Holds a file lock for as long as it lives; the system lets go of it when it is killed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._token = uuid.uuid4().hex[:12]
        self._lock = FileLock(folder / self._token, thread_local=False)
        self._job_run = os.environ.get("GITHUB_RUN_ID", "")
        self._attempt = os.environ.get("GITHUB_RUN_ATTEMPT", "1")

    @cached_property
    def name(self) -> str:
        self._lock.acquire()
        return f"{self._home}/{self._token}/{self._job_run}/{self._attempt}"

    def has_outlived(self, other: str) -> bool:
        """True only when `other` is known to have ended. Otherwise its lease must run out."""
        return self.sees_alive(other) is False

    def sees_alive(self, other: str) -> bool | None:
        """None if that can't be told from here."""
        home, token, job_run, attempt = other.split("/")
        if job_run and job_run == self._job_run and int(attempt) < int(self._attempt):
            return False
        if home != self._home:
            return None
        if token == self._token:
            return True
        try:
            with FileLock(self._folder / token, timeout=0):
                return False
        except Timeout:
            return True

    def leave(self) -> None:
        if self._lock.is_locked:
            self._lock.release(force=True)
            (self._folder / self._token).unlink(missing_ok=True)
        self.__dict__.pop("name", None)

    @cached_property
    def _home(self) -> str:
        """Tells this folder from those on other machines, whose locks we can't see."""
        self._folder.mkdir(parents=True, exist_ok=True)
        marker = self._folder / "home"
        with FileLock(marker.with_suffix(".lock")):
            if not marker.exists() or not marker.read_text():
                marker.write_text(uuid.uuid4().hex[:12])
            return marker.read_text()
