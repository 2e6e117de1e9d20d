"""Picks what the agent looks at tonight: never the whole repository. No I/O."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bot.fixes.identity import MEMORIES
from bot.languages import is_test
from bot.store.index import Stored
from bot.store.snapshot import Snapshot
from bot.text.titles import is_repeat

# JOINED: What is kept about a repository from night to night: `hunts/repos/<repo>.json`.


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


RECENT = 10
SLICE = 10

_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|cs|exs?|swift|c|cc|cpp|sh|sql|vue)$")
_NOT_OURS = re.compile(
    r"(^|/)(vendor|node_modules|third_party|dist|build|docs?|examples?)/|\.min\."
)
_RISKY = re.compile(
    r"handler|controller|route|view|endpoint|api|server|middleware|cron|job|task|worker|schedul"
    r"|queue|auth|login|session|token|permission|(?<![a-z])db|database|model|store|storage|state"
    r"|repositor|quer(y|ies)|cache|migrat|hook"
)


@dataclass(frozen=True)
class Scope:
    failing: bool
    """Tonight is for the failing checks alone."""
    recent: list[str]
    risky: list[str]
    tests: list[str]
    memory: Memory
    """As it will be once this scope is covered."""


def choose(
    commit: str, files: Mapping[str, str], changed: Sequence[str], memory: Memory, *, is_red: bool
) -> Scope:
    """`files` is path to blob id; `changed` is what differs since the last hunt, newest first."""
    if is_red and memory.failures_seen != commit:
        seen = memory.model_copy(update={"failures_seen": commit, "is_exhausted": False})
        return Scope(True, [], [], [], seen)
    code = [p for p in files if _CODE.search(p) and not _NOT_OURS.search(p) and not is_test(p)]
    # Where no name gives the risk away, all the code takes its turn.
    surface = [path for path in code if _RISKY.search(path.lower())] or code
    known = set(code)
    fresh = [path for path in dict.fromkeys([*changed, *memory.backlog]) if path in known]
    recent = fresh[:RECENT]
    unseen = [p for p in surface if memory.covered.get(p) != files[p] and p not in recent]
    if not (recent or unseen):  # something else changed, or the owner asked: start the round again
        memory, unseen = memory.model_copy(update={"covered": {}}), surface
    risky = unseen[:SLICE]
    covered = {
        p: files[p] for p in surface if p in (*recent, *risky) or memory.covered.get(p) == files[p]
    }
    after = {
        "base": commit,
        "covered": covered,
        "backlog": fresh[RECENT:] if memory.base else [],
        "is_exhausted": len(covered) == len(surface) and not (memory.base and fresh[RECENT:]),
    }
    tests = _tests_of([*recent, *risky], files)
    return Scope(False, recent, risky, tests, memory.model_copy(update=after))


def _tests_of(paths: Sequence[str], files: Mapping[str, str]) -> list[str]:
    stems = {PurePosixPath(path).stem for path in paths}
    subject = re.compile(r"^test_|[._](test|spec)$")
    tests = [p for p in files if is_test(p) and subject.sub("", PurePosixPath(p).stem) in stems]
    return tests[: RECENT + SLICE]
