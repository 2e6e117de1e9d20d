"""Does a thing to the outside world once, however runs are killed, repeated or overlapped."""

import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from bot.errors import Refused, ServiceError
from bot.store.index import REMEMBERED, Effect, LastRun
from bot.store.snapshot import Transaction
from bot.store.store import Store

# JOINED: Names the process that holds a lease, so that a rerun can tell that its holder has died.


class LeaseHolder:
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

    def has_ended(self, other: str) -> bool:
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

    def release(self) -> None:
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


LEASE = timedelta(minutes=65)
"""Longer than any job's deadline, so a lease never runs out under a run that is still going."""


class Busy(Refused):
    reason = "busy"


@dataclass(frozen=True)
class Effects:
    store: Store
    holder: LeaseHolder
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
        to read from the outside world what `record` needs. Raises Busy if another run is at it.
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
        """A run that was killed stays `running`. Its process tells them apart, or else its age."""
        if not run or run.outcome != "running":
            return False
        is_alive = self.holder.sees_alive(run.owner) if run.owner else None
        return self.now() - run.started < LEASE if is_alive is None else is_alive

    def _claim(self, state: Transaction, key: str) -> Effect | None:
        """Takes the lease and gives None, or gives the entry that stands in the way."""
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
        kept = {k: e for k, e in state.index.effects.items() if e.until > now - REMEMBERED}
        state.index.effects = kept | {key: Effect(owner=self.holder.name, until=now, result=result)}
        record(state, result)


def _do_and_confirm(look: Callable[[], str | None], do: Callable[[], str]) -> str:
    try:
        return do()
    except ServiceError:
        found = look()  # an error can come after the write took effect
        if found is None:
            raise
        return found
