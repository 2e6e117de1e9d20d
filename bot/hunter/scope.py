"""Chooses the files that the agent looks at tonight, and remembers which have been covered."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bot.fixes.identity import MEMORIES
from bot.languages import all_names, is_test
from bot.store.index import Stored
from bot.store.snapshot import Snapshot
from bot.text.titles import is_repeat

_MAX_RECENT = 10
_MAX_RISKY = 10

_CODE_SUFFIXES = all_names(
    lambda language: language.suffixes,
    ".rb .php .java .kt .cs .ex .exs .swift .c .cc .cpp .sh .sql .vue",
)
_NOT_OURS = re.compile(
    r"(^|/)(vendor|node_modules|third_party|dist|build|docs?|examples?)/|\.min\."
)
_RISKY = re.compile(
    r"handler|controller|route|view|endpoint|api|server|middleware|cron|job|task|worker|schedul"
    r"|queue|auth|login|session|token|permission|(?<![a-z])db|database|model|store|storage|state"
    r"|repositor|quer(y|ies)|cache|migrat|hook"
)


class NamedBug(Stored):
    """A bug that an agent reported and left unfixed."""

    title: str
    path: str = ""
    detail: str = ""
    task: str | None = None
    first_seen: dt.date | None = None
    security: bool = False


class Memory(Stored):
    """What is kept about a repository from night to night, in `hunts/repos/<key>.json`."""

    last_hunted: dt.date | None = None
    base: str | None = None
    """The commit whose recent changes have been looked at."""
    covered: dict[str, str] = {}
    """The risky files that have been in a night's scope, each with the blob id that it had then."""
    backlog: list[str] = []
    """Changed files that no night has had room for yet."""
    failures_seen: str | None = None
    """The last commit whose failing checks an agent has investigated."""
    failing: list[str] | None = None
    """The tests that failed at `base`, or None if its checks passed."""
    recipes: list[str] = []
    """The ids of the recipes that last installed and tested its projects."""
    is_exhausted: bool = False
    """Whether hunts have covered every risky file and recent change."""
    leads_seen: list[str] = []
    """The locked tasks that were given to the agent on the last night that was covered."""
    named: list[NamedBug] = []


@dataclass(frozen=True)
class Scope:
    """The files of one night's hunt. Prompt templates read these fields by name."""

    failing: bool
    """Whether the agent is to investigate the failing checks, and nothing else."""
    recent: list[str]
    risky: list[str]
    tests: list[str]
    memory: Memory
    """The repository's memory as it will be once this scope is covered."""


def choose_scope(
    commit: str, files: Mapping[str, str], changed: Sequence[str], memory: Memory, *, is_red: bool
) -> Scope:
    """Returns tonight's scope: the failing checks, or else recent changes and some risky files.

    `files` maps each path to its blob id. `changed` is the paths changed since the last hunt,
    newest first.
    """
    if is_red and memory.failures_seen != commit:
        seen = memory.model_copy(update={"failures_seen": commit, "is_exhausted": False})
        return Scope(True, [], [], [], seen)
    ours = (path for path in files if not _NOT_OURS.search(path))
    code = [path for path in ours if path.endswith(_CODE_SUFFIXES) and not is_test(path)]
    # If no file's name suggests a risk, all the code counts as risky.
    surface = [path for path in code if _RISKY.search(path.lower())] or code
    known = set(code)
    fresh = [path for path in dict.fromkeys([*changed, *memory.backlog]) if path in known]
    recent = fresh[:_MAX_RECENT]
    unseen = [p for p in surface if memory.covered.get(p) != files[p] and p not in recent]
    if not (recent or unseen):  # something else changed, or the owner asked: cover it all again
        memory, unseen = memory.model_copy(update={"covered": {}}), surface
    risky = unseen[:_MAX_RISKY]
    covered = {
        p: files[p] for p in surface if p in (*recent, *risky) or memory.covered.get(p) == files[p]
    }
    after = {
        "base": commit,
        "covered": covered,
        "backlog": fresh[_MAX_RECENT:] if memory.base else [],
        "is_exhausted": len(covered) == len(surface) and not (memory.base and fresh[_MAX_RECENT:]),
    }
    tests = _tests_of([*recent, *risky], files)
    return Scope(False, recent, risky, tests, memory.model_copy(update=after))


def _tests_of(paths: Sequence[str], files: Mapping[str, str]) -> list[str]:
    stems = {PurePosixPath(path).stem for path in paths}
    subject = re.compile(r"^test_|[._](test|spec)$")
    tests = [p for p in files if is_test(p) and subject.sub("", PurePosixPath(p).stem) in stems]
    return tests[: _MAX_RECENT + _MAX_RISKY]


def memory_path(key: str) -> str:
    return f"{MEMORIES}/{key}.json"


def read_memories(state: Snapshot, keys: Iterable[str]) -> dict[str, Memory]:
    """Returns the memory of each repository key. An unreadable one is set aside and left out."""
    paths = {key: memory_path(key) for key in keys}
    files = state.read_all(filter(state.exists, paths.values()))
    read = state.load_each(files, lambda path: Memory.from_json(files[path], path))
    return {k: read.get(p, Memory()) for k, p in paths.items() if p in read or p not in files}


def add_new_bugs(
    known: Sequence[NamedBug], named: Iterable[NamedBug], day: dt.date
) -> list[NamedBug]:
    """Returns the `known` bugs, and those of `named` whose titles don't repeat another's."""
    bugs = list(known)
    for bug in named:
        if not any(is_repeat(bug.title, other.title) for other in bugs):
            bugs.append(bug.model_copy(update={"first_seen": day}))
    return bugs
