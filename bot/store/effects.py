"""Performs an outside write exactly once, even if runs are killed, repeated or overlap.

A run first takes a lease in the state. The lease names its process, so that a rerun can tell when
the holder has died.
"""

import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from bot.errors import Refused, ServiceError
from bot.store.index import RETENTION, Effect, LastRun
from bot.store.snapshot import Transaction
from bot.store.store import Store

LEASE = timedelta(minutes=65)
"""How long a lease lasts. It is longer than any job's deadline, so no live run loses one."""


class Busy(Refused):
    """Another run holds the lease on this work."""

    reason = "busy"


@dataclass(frozen=True)
class Effects:
    """Makes writes to the outside world, such as a post or a merge, happen exactly once."""

    store: Store
    holder: "LeaseHolder"
    now: Callable[[], datetime]

    def once(
        self,
        key: str,
        *,
        look: Callable[[], str | None],
        do: Callable[[], str],
        inspect: Callable[[str], object] = lambda result: None,
        record: Callable[[Transaction, str], None] = lambda state, result: None,
    ) -> str:
        """Returns the result of `do`, from this run or from the one that did it.

        `look` asks the outside world for that result, and gives None if it wasn't done.
        `record` runs in the transaction that marks it done, and `inspect` runs just before that,
        to read from the outside world what `record` needs. Raises Busy if another run is doing it.
        """
        earlier = self.store.transact(f"Intend {key}", lambda state: self._claim(state, key))
        if earlier and earlier.result is not None:
            return earlier.result
        result = look() if earlier else self._perform(key, look, do)
        if result is None:
            assert earlier
            raise Busy(
                f"another run is doing this ({key})",
                remedy=f"If that run died, run again after {earlier.until:%H:%M} UTC.",
            )
        inspect(result)
        self.store.transact(f"Finish {key}", lambda state: self._finish(state, key, result, record))
        return result

    def is_running(self, run: LastRun | None) -> bool:
        """Whether a run that is recorded as `running` still is, by its process or else its age."""
        if not run or run.outcome != "running":
            return False
        is_alive = self.holder.is_alive(run.owner) if run.owner else None
        return self.now() - run.started < LEASE if is_alive is None else is_alive

    def _claim(self, state: Transaction, key: str) -> Effect | None:
        """Takes the lease and returns None, or returns the entry that is done or leased."""
        held = state.index.effects.get(key)
        if held and held.result is not None:
            return held
        if held and held.until > self.now() and not self.holder.has_ended(held.owner):
            return held
        state.index.effects[key] = Effect(owner=self.holder.name, until=self.now() + LEASE)
        return None

    def _perform(self, key: str, look: Callable[[], str | None], do: Callable[[], str]) -> str:
        try:
            found = look()
            return _do_and_confirm(look, do) if found is None else found
        except Exception:
            self.store.transact(f"Give up {key}", lambda state: state.index.effects.pop(key, None))
            raise

    def _finish(
        self, state: Transaction, key: str, result: str, record: Callable[[Transaction, str], None]
    ) -> None:
        held = state.index.effects.get(key)
        if held and held.result is not None:
            return
        now = self.now()
        kept = {k: e for k, e in state.index.effects.items() if e.until > now - RETENTION}
        state.index.effects = kept | {key: Effect(owner=self.holder.name, until=now, result=result)}
        record(state, result)


class LeaseHolder:
    """This process as the holder of leases. A file lock shows others that it is still alive."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._token = uuid.uuid4().hex[:12]
        self._lock = FileLock(folder / self._token, thread_local=False)
        self._job_run = os.environ.get("GITHUB_RUN_ID", "")
        self._attempt = os.environ.get("GITHUB_RUN_ATTEMPT", "1")

    @cached_property
    def name(self) -> str:
        """The holder's name in the state. Asking for the name takes the file lock."""
        self._lock.acquire()
        return f"{self._folder_id}/{self._token}/{self._job_run}/{self._attempt}"

    def has_ended(self, other: str) -> bool:
        """Whether the process named `other` is known to have ended. If not, its lease stands."""
        return self.is_alive(other) is False

    def is_alive(self, other: str) -> bool | None:
        """Whether the process named `other` is alive, or None if that can't be told from here."""
        folder_id, token, job_run, attempt = other.split("/")
        if job_run and job_run == self._job_run and int(attempt) < int(self._attempt):
            return False
        if folder_id != self._folder_id:
            return None
        if token == self._token:
            return True
        try:
            with FileLock(self._folder / token, timeout=0):
                return False
        except Timeout:
            return True

    def release(self) -> None:
        if self._lock.is_locked:
            self._lock.release(force=True)
            (self._folder / self._token).unlink(missing_ok=True)
        self.__dict__.pop("name", None)

    @cached_property
    def _folder_id(self) -> str:
        """A random id that tells this folder from other machines', whose locks we can't see."""
        self._folder.mkdir(parents=True, exist_ok=True)
        marker = self._folder / "home"
        with FileLock(marker.with_suffix(".lock")):
            if not marker.exists() or not marker.read_text():
                marker.write_text(uuid.uuid4().hex[:12])
            return marker.read_text()


def _do_and_confirm(look: Callable[[], str | None], do: Callable[[], str]) -> str:
    try:
        return do()
    except ServiceError:
        found = look()  # an error can come after the write took effect
        if found is None:
            raise
        return found
