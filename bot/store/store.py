"""Changes the state: fetches, applies, commits and pushes, and retries if another run pushed."""

import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from filelock import FileLock

from bot.errors import InputError, ServiceError
from bot.git import Git, Remote
from bot.store.branch import MAX_FAILURES, branch_at
from bot.store.checkout import Checkout
from bot.store.index import INDEX_PATH
from bot.store.recovery import Recovery
from bot.store.snapshot import Objects, Snapshot, Transaction

_REMEMBERED_TRANSACTIONS = 200
_MAX_RACES = 60
_MAX_SHOW_ATTEMPTS = 3
_DRY_RUN_FIELDS = {"spend", "holds", "outbox", "announced"}  # a nearly used cap is announced

T = TypeVar("T")


class _Seen(NamedTuple):
    """The branch's tip when this store last read or moved it, and the checkout's commit then."""

    tip: str | None
    shown: str | None


class Store:
    """Reads and changes the state, which is kept on a branch of `remote`.

    With `show_files`, `sync_checkout` puts the state's files at `path`. `before_write` is called
    before each commit, and raises to refuse it. `traces` is asked only if there is no state, and
    names whatever shows that there once was.
    """

    def __init__(
        self,
        path: Path,
        remote: Remote,
        *,
        show_files: bool = True,
        before_write: Callable[[], None] = lambda: None,
        traces: Callable[[], Sequence[str]] = tuple,
    ) -> None:
        self._before_write = before_write
        self.path = path
        self._branch = branch_at(path, remote)
        self._objects = Objects(self._branch.git, partial=self._branch.is_partial)
        self._checkout = Checkout(Git(path, remote)) if show_files else None
        self._recovery = Recovery(self._branch, self._objects, self._checkout, remote.url, traces)
        self._is_dry = False
        self._seen: _Seen | None = None
        self._is_sync_due = self._has_committed = False
        self._reported: set[str] = set()

    def read(self) -> Snapshot:
        """Returns the newest state, with the owner's uncommitted edits on top. Commits nothing."""
        with self._locked():
            return self._snapshot_with_edits(self._fetch_tip())

    def read_cached(self) -> Snapshot:
        """Returns the state as this store last saw it, without asking the server again."""
        with self._locked():
            return self._snapshot_with_edits(self._seen.tip if self._seen else self._fetch_tip())

    def sync_checkout(self) -> None:
        """Commits the owner's edits, and puts the state's files on disk. A command ends with this.

        It does nothing unless the state was used, outside a dry run, since the last call.
        """
        checkout = self._checkout
        if not (checkout and self._is_sync_due) or self._is_dry:
            return
        with self._locked(for_checkout=True), suppress(InputError):  # the next read reports it
            seen = self._seen
            # Another command may have shown a newer commit, and an edit needs the newest one.
            if seen and seen.shown == checkout.shown_commit() and not checkout.has_changes():
                self._show(checkout, seen.tip)
            else:
                self._show(checkout, self._commit_owners_edits(checkout, self._fetch_tip()))
            if self._has_committed:  # unlike `git commit`, fast-import never tidies up
                self._branch.git.attempt("gc", "--auto", "--quiet")
        self._is_sync_due = self._has_committed = False

    @contextmanager
    def dry_run(self) -> Iterator[None]:
        """Lets transactions write only what was spent, and the record of the run that spent it.

        Meanwhile, edits in the checkout are read in place, and are not committed or undone.
        """
        before, self._is_dry = self._is_dry, True
        try:
            yield
        finally:
            self._is_dry = before

    def take_set_aside(self, *, only_new: bool = False) -> list[InputError]:
        """Returns an error for each unreadable file that was skipped since the last call.

        With `only_new`, a file that an earlier call returned is left out.
        """
        found, self._objects.unreadable = self._objects.unreadable, {}
        known, self._reported = self._reported, self._reported | found.keys()
        return [error for where, error in found.items() if not (only_new and where in known)]

    def transact(self, message: str, change: Callable[[Transaction], T]) -> T:
        """Applies `change` to the newest state, exactly once.

        `change` may be called several times, so it must touch nothing but the transaction.
        """
        with self._locked():
            if (checkout := self._checkout) and not self._is_dry and checkout.has_changes():
                # Shown at once, or after a crash an edit that `change` undid would come back.
                self._show(checkout, self._commit_owners_edits(checkout, self._fetch_tip()))
            if self._seen and self._branch.is_partial:
                # The push fails if the branch has moved, so no fetch is needed first.
                return self._apply(self._seen.tip, message, change, is_newest=False)[0]
            return self._apply(self._fetch_tip(), message, change)[0]

    def restore(self) -> str | None:
        """Restores a lost state. Returns the commit that it came from, or None if none was lost."""
        with self._locked():
            self._before_write()
            self._seen = None
            return self._recovery.restore()

    def start_over(self, used: Callable[[], Mapping[str, int]]) -> bool:
        """Gives up a lost state, and numbers ids on from `used`. Returns False if none was lost."""
        with self._locked():
            self._before_write()
            self._seen = None
            if not self._recovery.start_over(used):
                return False
            if self._checkout and self._checkout.shown_commit():  # it may be the last copy
                self.path.rename(self.path.with_name(f"state-given-up-{uuid.uuid4().hex[:8]}"))
            return True

    @contextmanager
    def _locked(self, *, for_checkout: bool = False) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            if self._branch.prepare(for_checkout=for_checkout) and self._branch.is_partial:
                self._seen = None
            yield

    def _fetch_tip(self) -> str | None:
        """Fetches the state branch's newest commit. Raises StateLost."""
        self._seen, self._is_sync_due = None, False  # stay reset if the fetch fails
        return self._remember(self._recovery.intact_tip())

    def _remember(self, tip: str | None) -> str | None:
        self._seen = _Seen(tip, self._checkout.shown_commit() if self._checkout else None)
        self._is_sync_due = not self._is_dry
        return tip

    def _snapshot_with_edits(self, tip: str | None) -> Snapshot:
        state = Snapshot(self._objects, tip)
        if self._checkout and (edits := self._checkout.edits(tip)):
            state = preview = Transaction(self._objects, tip)
            preview.changes = edits
        _ = state.index  # a damaged or newer index is refused before anything else is read
        return state

    def _apply(
        self,
        tip: str | None,
        message: str,
        change: Callable[[Transaction], T],
        *,
        is_newest: bool = True,
    ) -> tuple[T, str | None]:
        """Applies `change` and pushes, retrying lost races. Returns its result and the new tip.

        Unless `tip` is known to be the newest, an outcome with no push is checked by a fetch.
        """
        name = uuid.uuid4().hex[:12]
        failures = 0
        for race in range(_MAX_RACES):
            state = Transaction(self._objects, tip)
            may_be_stale = race == 0 and not is_newest
            try:
                index_before = state.index.model_dump()
                result = change(state)
            except Exception:
                if may_be_stale and (tip := self._fetch_tip()) != state.commit:
                    continue
                raise
            if not state.changes and state.index.model_dump() == index_before:
                if may_be_stale and (tip := self._fetch_tip()) != state.commit:
                    continue
                return result, tip
            if self._is_dry:
                _refuse_all_but_spending(state, index_before)
            self._before_write()
            commit = self._commit(state, name, message)
            if not (failure := self._branch.advance(tip, commit)):
                self._has_committed = True
                return result, self._remember(commit)
            time.sleep(random.uniform(0, 0.05 * min(race + 1, 10)) + failures)
            tip = self._fetch_tip()
            if name in Snapshot(self._objects, tip).index.transactions:
                return result, tip  # the push arrived, and only its answer was lost
            failures += tip == state.commit
            if failures == MAX_FAILURES:
                raise failure
        raise ServiceError(
            f"other runs changed the state {_MAX_RACES} times while this one tried to",
            remedy="Run again; this change was not made.",
        )

    def _commit(self, state: Transaction, name: str, message: str) -> str:
        state.index.transactions = [*state.index.transactions, name][-_REMEMBERED_TRANSACTIONS:]
        state.write(INDEX_PATH, state.index.to_json())
        signed = f"{message}\n\nTransaction: {name}"
        return self._branch.git.commit(state.commit, state.changes, signed)

    def _commit_owners_edits(self, checkout: Checkout, tip: str | None) -> str | None:
        def apply_edits(state: Transaction) -> dict[str, bytes | None]:
            edited = checkout.edits(state.commit)
            for path, content in edited.items():
                state.set_content(path, content)
            return edited

        if checkout.edits(tip):
            edited, tip = self._apply(tip, "Keep edits made by hand", apply_edits)
            checkout.committed |= edited
        return tip

    def _show(self, checkout: Checkout, tip: str | None) -> None:
        """Puts the files of `tip` on disk. What the owner saves meanwhile is committed first."""
        for _ in range(_MAX_SHOW_ATTEMPTS):
            if checkout.show(Snapshot(self._objects, tip)):
                self._remember(tip)
                return
            tip = self._commit_owners_edits(checkout, tip)


def _refuse_all_but_spending(state: Transaction, index_before: Mapping[str, Any]) -> None:
    index = state.index.model_dump()
    changed = [key for key in index.keys() - _DRY_RUN_FIELDS if index[key] != index_before.get(key)]
    changed += [path for path in state.changes if not path.startswith("runs/")]
    if changed:
        raise RuntimeError(f"a dry run may not change {', '.join(sorted(changed))}")
