"""The one place where state changes: fetch, apply, commit, push, and again if the race is lost."""

import random
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from bot.errors import ServiceError
from bot.git import Git, Remote
from bot.store.checkout import Checkout
from bot.store.index import INDEX_PATH
from bot.store.objects import Objects
from bot.store.snapshot import Snapshot, Transaction

BRANCH = "countersign-state"
_TIP = f"refs/remotes/origin/{BRANCH}"
_REMEMBERED_TRANSACTIONS = 200
_RACES = 60
_OUTAGES = 3

T = TypeVar("T")


class Store:
    """The state branch of `remote`, through a shallow clone of its own at `path`.

    With `show_files` the clone has a work tree. Without, it fetches only the files that are read.
    """

    def __init__(self, path: Path, remote: Remote, *, show_files: bool = True) -> None:
        self.path = path
        self._git = Git(path, remote)
        self._remote = remote
        self._checkout = Checkout(self._git) if show_files else None
        self._is_ready = False
        self._fetched: str | None = None
        self._objects = Objects(self._git, partial=not show_files)

    def read(self) -> Snapshot:
        """The newest state."""
        return self.transact("", lambda state: Snapshot(self._objects, state.commit))

    def transact(self, message: str, change: Callable[[Transaction], T]) -> T:
        """Applies `change` to the newest state, exactly once.

        `change` may be called several times, so it must touch nothing but the transaction.
        """
        with self._exclusive():
            tip = self._take_owners_edits(self._fetch())
            result, tip = self._apply(tip, message, change)
            if self._checkout:
                self._checkout.show(tip)
            return result

    def _apply(
        self, tip: str | None, message: str, change: Callable[[Transaction], T]
    ) -> tuple[T, str | None]:
        name = uuid.uuid4().hex[:12]
        outages = 0
        for race in range(_RACES):
            state = Transaction(self._objects, tip)
            index_before = state.index.to_json()
            result = change(state)
            if not state.changes and state.index.to_json() == index_before:
                return result, tip
            commit = self._commit(state, name, message)
            pushed = self._git.attempt("push", "--quiet", "origin", f"{commit}:refs/heads/{BRANCH}")
            if pushed.returncode == 0:
                self._fetched = commit
                if commit.startswith("00"):  # now and then is enough
                    self._git.attempt("gc", "--auto", "--quiet")
                return result, commit
            time.sleep(random.uniform(0, 0.05 * min(race + 1, 10)) + outages)
            tip = self._fetch()
            if name in Snapshot(self._objects, tip).index.transactions:
                return result, tip  # the push arrived, and only its answer was lost
            outages += tip == state.commit
            if outages == _OUTAGES:
                raise self._git.failure("push", pushed)
        raise ServiceError(
            f"other runs changed the state {_RACES} times while this one tried to",
            remedy="Run again; this change was not made.",
        )

    def _commit(self, state: Transaction, name: str, message: str) -> str:
        state.index.transactions = [*state.index.transactions, name][-_REMEMBERED_TRANSACTIONS:]
        state.write(INDEX_PATH, state.index.to_json())
        return self._git.commit(state.commit, state.changes, f"{message}\n\nTransaction: {name}")

    def _take_owners_edits(self, tip: str | None) -> str | None:
        checkout = self._checkout
        if not checkout:
            return tip

        def take(state: Transaction) -> None:
            for path, content in checkout.edits(state.commit).items():
                state.write(path, content)

        return self._apply(tip, "Keep edits made by hand", take)[1] if checkout.edits(tip) else tip

    def _fetch(self) -> str | None:
        if self._fetched and self._fetched == self._peek():
            return self._fetched
        narrow = () if self._checkout else ("--filter=blob:none",)
        refspec = f"+refs/heads/{BRANCH}:{_TIP}"
        for outage in range(_OUTAGES):
            time.sleep(outage / 2)
            done = self._git.attempt(
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-auto-gc",
                "--depth=1",
                *narrow,
                "origin",
                refspec,
            )
            if done.returncode == 0:
                self._fetched = self._git.resolve(_TIP)
                return self._fetched
            if b"couldn't find remote ref" in done.stderr:
                self._refuse_to_start_over()
                return None
        raise self._git.failure("fetch", done)

    def _peek(self) -> str | None:
        """The tip of a remote on this disk, which is far cheaper to ask for than to fetch."""
        folder = Path(self._remote.url)
        return Git(folder).resolve(f"refs/heads/{BRANCH}") if folder.is_absolute() else None

    def _refuse_to_start_over(self) -> None:
        if self._git.resolve(_TIP):
            raise ServiceError(
                f"the branch {BRANCH} is gone, though it was there before",
                where=self._remote.url,
                remedy=f"Restore the branch, or move {self.path} away to start with no state.",
            )

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            self._prepare()
            yield

    def _prepare(self) -> None:
        git_dir = self.path / ".git"
        if not git_dir.is_dir():
            self._create(git_dir)
        # We hold the only lock that counts, so these were left by a git that was killed.
        for pattern in ("*.lock", "refs/**/*.lock"):
            for stale in git_dir.glob(pattern):
                stale.unlink(missing_ok=True)
        if not self._is_ready:
            self._git.run("config", "remote.origin.url", self._remote.url)
            self._is_ready = True

    def _create(self, git_dir: Path) -> None:
        """Built aside and moved in whole: half a `.git` would send git to the workspace's own."""
        aside = self.path.with_suffix(".new")
        shutil.rmtree(aside, ignore_errors=True)
        aside.mkdir()
        git = Git(aside)
        git.run("init", "--quiet", "--template=", f"--initial-branch={BRANCH}")
        git.run("config", "remote.origin.fetch", f"+refs/heads/{BRANCH}:{_TIP}")
        (aside / ".git/info").mkdir()
        (aside / ".git/info/attributes").write_text("* -text -filter -ident\n")
        self.path.mkdir(exist_ok=True)
        (aside / ".git").rename(git_dir)
        aside.rmdir()
        self._is_ready, self._fetched = False, None
