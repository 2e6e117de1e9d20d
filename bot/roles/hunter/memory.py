"""What is kept about a repository from night to night: `hunts/repos/<repo>.json`."""

import datetime as dt
from collections.abc import Iterable, Sequence

from bot.content.titles import is_repeat
from bot.fixes.identity import MEMORIES
from bot.store.index import Stored
from bot.store.snapshot import Snapshot


class NamedBug(Stored):
    title: str
    path: str = ""
    detail: str = ""
    task: str | None = None
    first_seen: dt.date | None = None
    security: bool = False


class Memory(Stored):
    last_hunted: dt.date | None = None
    base: str | None = None
    """The commit whose recent changes have been looked at."""
    covered: dict[str, str] = {}
    """Path to blob id: the risky files that have been in a night's scope, as they were then."""
    backlog: list[str] = []
    """Changed files that no night has had room for yet."""
    failures_seen: str | None = None
    """The commit whose failing checks have had their night."""
    failing: list[str] | None = None
    """The tests that were red at `base`; None if its checks passed."""
    is_exhausted: bool = False
    leads_seen: list[str] = []
    """The locked tasks that led the last night that was covered."""
    named: list[NamedBug] = []


def path_of(key: str) -> str:
    return f"{MEMORIES}/{key}.json"


def recall(state: Snapshot, keys: Iterable[str]) -> dict[str, Memory]:
    """The memory of each key. One that can't be read is set aside, and has no entry."""
    paths = {key: path_of(key) for key in keys}
    files = state.read_all(filter(state.exists, paths.values()))
    read = state.load_each(files, lambda path: Memory.from_json(files[path], path))
    return {k: read.get(p, Memory()) for k, p in paths.items() if p in read or p not in files}


def with_new(known: Sequence[NamedBug], named: Iterable[NamedBug], day: dt.date) -> list[NamedBug]:
    bugs = list(known)
    for bug in named:
        if not any(is_repeat(bug.title, other.title) for other in bugs):
            bugs.append(bug.model_copy(update={"first_seen": day}))
    return bugs
