"""Does a thing to the outside world once, however runs are killed, repeated or overlapped."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.errors import Refused, ServiceError
from bot.store.index import REMEMBERED, Effect, LastRun
from bot.store.owner import Owner
from bot.store.snapshot import Transaction
from bot.store.store import Store

LEASE = timedelta(minutes=65)
"""Longer than any job's deadline, so a lease never runs out under a run that is still going."""


class Busy(Refused):
    reason = "busy"


@dataclass(frozen=True)
class Effects:
    store: Store
    owner: Owner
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

    def is_at_work(self, run: LastRun | None) -> bool:
        """A run that was killed stays `running`. Its process tells them apart, or else its age."""
        if not run or run.outcome != "running":
            return False
        is_alive = self.owner.sees_alive(run.owner) if run.owner else None
        return self.now() - run.started < LEASE if is_alive is None else is_alive

    def _claim(self, state: Transaction, key: str) -> Effect | None:
        """Takes the lease and gives None, or gives the entry that stands in the way."""
        held = state.index.effects.get(key)
        if held and held.result is not None:
            return held
        if held and held.until > self.now() and not self.owner.has_outlived(held.owner):
            return held
        state.index.effects[key] = Effect(owner=self.owner.name, until=self.now() + LEASE)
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
        state.index.effects = kept | {key: Effect(owner=self.owner.name, until=now, result=result)}
        record(state, result)


def _do_and_confirm(look: Callable[[], str | None], do: Callable[[], str]) -> str:
    try:
        return do()
    except ServiceError:
        found = look()  # an error can come after the write took effect
        if found is None:
            raise
        return found
