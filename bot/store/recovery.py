"""Detects that the state branch was lost, and restores it or starts an empty one."""

import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from bot.errors import InputError, ServiceError
from bot.git import BOT
from bot.settings.load import FILE_NAME
from bot.store.branch import BRANCH, Branch
from bot.store.checkout import Checkout
from bot.store.index import INDEX_PATH, Index, NewerFormat
from bot.store.snapshot import Objects, Snapshot

_RESTORE = "Run `countersign restore-state` to put it back."
_PUSH_BACK = (
    f"To restore it, run `git push origin COMMIT:refs/heads/{BRANCH}` in a clone that has its last "
    "commit, or use the repository's Activity page on GitHub. In a local workspace, run "
    f"`git branch -f {BRANCH} COMMIT`."
)
_GIVE_UP = "`countersign start-over` goes on without it, and forgets its pause and its spending."
_RECORD_PATH = re.compile(r"/([A-Z]+)-(\d+)\.\w+$")


class StateLost(ServiceError):
    """The state branch was deleted, reset or stripped of its index."""

    reason = "state-lost"


@dataclass(frozen=True)
class _Loss:
    what: str
    tip: str | None
    copy: str | None
    """The newest available commit that holds the complete state."""


class Recovery:
    """Detects a lost state, and restores it or starts over. The caller holds the store's lock."""

    def __init__(
        self,
        branch: Branch,
        objects: Objects,
        checkout: Checkout | None,
        where: str,
        traces: Callable[[], Sequence[str]],
    ) -> None:
        self._branch, self._git, self._objects = branch, branch.git, objects
        self._checkout = checkout
        self._where = where
        self._traces = cache(traces)

    def intact_tip(self) -> str | None:
        """Returns the state's newest commit, or None in a new workspace. Raises StateLost."""
        found = self._inspect()
        if isinstance(found, _Loss):
            found = self._inspect()  # another run may have pushed between our reading the two refs
        if isinstance(found, _Loss):
            raise self._error(found)
        return found

    def restore(self) -> str | None:
        """Restores a lost state without rewriting history, and returns the commit that it used."""
        loss = self._inspect(with_damage=True)
        if not isinstance(loss, _Loss):
            return None
        if not loss.copy:
            raise self._error(loss)
        self._branch.deepen()
        message = f"Restore the state from {loss.copy}"
        # A checkout's copy comes without its history, and a server refuses to take it so.
        has_history = self._git.run("rev-parse", "--is-shallow-repository") == "false"
        if not loss.tip and has_history:
            commit = loss.copy
        elif loss.tip and self._git.is_ancestor(loss.copy, loss.tip):
            commit = self._git.commit(loss.tip, self._lost_with_index(loss.tip, loss.copy), message)
        else:
            identity = ("-c", f"user.name={BOT.name}", "-c", f"user.email={BOT.email}")
            parents = [f"-p{each}" for each in (has_history and loss.copy, loss.tip) if each]
            tree = f"{loss.copy}^{{tree}}"
            commit = self._git.run(*identity, "commit-tree", tree, *parents, "-m", message)
        self._advance(loss.tip, commit)
        return loss.copy

    def start_over(self, used: Callable[[], Mapping[str, int]]) -> bool:
        """Accepts what is left of a lost state, and numbers new ids past all that were used."""
        loss = self._inspect(with_damage=True)
        if not isinstance(loss, _Loss):
            return False
        index = self._index(loss.tip) or Index()
        paths = self._git.files(loss.tip) if loss.tip else {}
        numbers = [(m[1], int(m[2])) for m in map(_RECORD_PATH.search, paths) if m]
        numbers += [*used().items(), *(self._index(loss.copy) or index).numbers.items()]
        for prefix, number in numbers:
            index.numbers[prefix] = max(number, index.numbers.get(prefix, 0))
        index.transactions.append(uuid.uuid4().hex[:12])
        is_copy_of_main = FILE_NAME in paths
        changes: dict[str, bytes | None] = dict.fromkeys(paths if is_copy_of_main else ())
        changes[INDEX_PATH] = index.to_json().encode()
        self._advance(loss.tip, self._git.commit(loss.tip, changes, "Start the state over"))
        return True

    def _inspect(self, *, with_damage: bool = False) -> _Loss | str | None:
        """Returns the branch's tip, or a description of the loss if the state is lost.

        `with_damage` counts an unreadable index as a loss. Otherwise its reader reports it.
        """
        tip, last = self._branch.tips()
        if tip and tip == last and not with_damage:
            return tip
        last = last or self._shown_commit()
        state = Snapshot(self._objects, tip)
        if not state.exists(INDEX_PATH):
            copy = last if not tip or self._index(last) else self._newest_with_index(tip)
            was_shown = self._checkout and self._checkout.shown_commit()
            was_there = copy or state.folders("runs") or (was_shown and not tip)
            evidence = ["it was there before"] if was_there else self._traces()
            if not evidence:
                return tip
            what = f"has lost its {INDEX_PATH}" if tip else "is gone"
            return _Loss(f"{what}, though {evidence[0]}", tip, copy)
        assert tip
        if with_damage and not self._index(tip):
            return _Loss(f"has a damaged {INDEX_PATH}", tip, self._newest_with_index(tip))
        if last and last != tip and not self._contains(tip, last):
            return _Loss(f"was reset, and lacks what was stored up to {last[:12]}", tip, last)
        return tip

    def _contains(self, tip: str, last: str) -> bool:
        """Whether `tip` holds what `last` stored, even if the history was squashed or rewritten."""
        now, then = self._index(tip), self._index(last)
        if not now or not then or set(then.transactions[-1:]) <= set(now.transactions):
            return True
        self._branch.deepen()
        return self._git.is_ancestor(last, tip)

    def _shown_commit(self) -> str | None:
        shown = self._checkout.shown_commit() if self._checkout else None
        return self._git.resolve(f"{shown}^{{commit}}") if shown else None

    def _index(self, commit: str | None) -> Index | None:
        """Returns a commit's index, or None if that is missing or damaged. Raises NewerFormat."""
        content = Snapshot(self._objects, commit).read(INDEX_PATH)
        try:
            return Index.parse(content) if content else None
        except NewerFormat:
            raise
        except InputError:
            return None

    def _newest_with_index(self, tip: str | None) -> str | None:
        if not tip:
            return None
        self._branch.deepen()
        ours = self._git.run("rev-list", "--grep=^Transaction: ", tip, "--", INDEX_PATH).split()
        return next(filter(self._index, ours), None)

    def _lost_with_index(self, tip: str, copy: str) -> dict[str, bytes | None]:
        """Returns the index, and the files that were deleted in the same commit, by path."""
        files = {INDEX_PATH: self._git.files(copy, recursive=False)[INDEX_PATH]}
        search = ("log", "--format=%H", "--no-renames", "--diff-filter=D", f"{copy}..{tip}")
        for commit in self._git.run(*search, "--", INDEX_PATH).split():
            left = self._git.files(commit) | self._git.files(tip)
            before = self._git.files(f"{commit}^")
            files = {path: blob for path, blob in before.items() if path not in left} | files
        return dict(zip(files, self._objects.read([*files.values()]), strict=True))

    def _advance(self, old: str | None, new: str) -> None:
        if (failure := self._branch.advance(old, new)) and self._branch.tips().branch != new:
            raise failure

    def _error(self, loss: _Loss) -> StateLost:
        remedy = f"{_RESTORE if loss.copy else _PUSH_BACK} {_GIVE_UP}"
        return StateLost(f"the branch {BRANCH} {loss.what}", where=self._where, remedy=remedy)
