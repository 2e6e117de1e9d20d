"""Chooses the files that the agent looks at tonight, and remembers which have been covered."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bot.fixes.identity import MEMORIES
from bot.fixes.severity import Severity
from bot.git import blob_id
from bot.hunter.history import NO_HISTORY, History, is_source
from bot.languages import is_test
from bot.store.index import Stored
from bot.store.snapshot import Snapshot
from bot.text import escape
from bot.text.titles import is_repeat

_MAX_RECENT = 10
_MAX_RISKY = 10

_EMPTY = blob_id(b"")
_MIN_QUOTED_CHARS = 12  # a shorter line, such as `return None`, tells no two bugs apart


class NamedBug(Stored):
    """A bug that an agent reported and left unfixed."""

    title: str
    path: str = ""
    detail: str = ""
    task: str | None = None
    first_seen: dt.date | None = None
    security: bool = False
    quote: str = ""
    """The lines at fault, which code has found in the file."""
    affects: str = ""
    severity: Severity | None = None

    @property
    def file(self) -> str:
        return _file_of(self.path)

    @property
    def notes(self) -> str:
        """The bug in Markdown, for its task."""
        affects = self.affects and f"Who is affected: {self.affects}"
        severity = self.severity and f"How bad it is: {self.severity}"
        quote = escape.code_block(self.quote) if self.quote else "The agent quoted no lines."
        return "\n\n".join(filter(None, [self.path, self.detail, affects, severity, quote]))


class Memory(Stored):
    """What is kept about a repository from night to night, in `hunts/repos/<key>.json`."""

    last_hunted: dt.date | None = None
    base: str | None = None
    """The commit whose recent changes have been looked at."""
    covered: dict[str, str] = {}
    """The source files that have been in a night's scope, with the blob id that each had then."""
    backlog: list[str] = []
    """Changed files that no night has had room for yet."""
    failures_seen: str | None = None
    """The last commit whose failing checks an agent has investigated."""
    failing: list[str] | None = None
    """The tests that failed at `base`, or None if its checks passed."""
    recipes: list[str] = []
    """The ids of the recipes that last installed and tested its projects."""
    is_exhausted: bool = False
    """Whether hunts have covered every source file and recent change."""
    counts_all_source: bool = False
    """False in a memory whose `is_exhausted` speaks only of the files with risky names."""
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
    commit: str,
    files: Mapping[str, str],
    changed: Sequence[str],
    memory: Memory,
    history: History = NO_HISTORY,
    *,
    is_red: bool,
) -> Scope:
    """Returns tonight's scope: the failing checks, or recent changes and the next files by rank.

    `files` maps each path to its blob id. `changed` is the paths changed since the last hunt.
    """
    if is_red and memory.failures_seen != commit:
        seen = memory.model_copy(update={"failures_seen": commit, "is_exhausted": False})
        return Scope(True, [], [], [], seen)
    code = history.rank(path for path in files if is_source(path) and files[path] != _EMPTY)
    by_rank = {path: place for place, path in enumerate(code) if not history.is_read_last(path)}
    newly_changed = sorted(by_rank.keys() & {*changed}, key=by_rank.__getitem__)
    fresh = [path for path in dict.fromkeys([*newly_changed, *memory.backlog]) if path in by_rank]
    recent, backlog = fresh[:_MAX_RECENT], fresh[_MAX_RECENT:] if memory.base else []
    unseen = [p for p in code if memory.covered.get(p) != files[p] and p not in recent]
    if not (recent or unseen):  # something else changed, or the owner asked: cover it all again
        memory, unseen = memory.model_copy(update={"covered": {}}), code
    # The backlog has its own turns. Otherwise a busy repository's quiet files would never get one.
    waiting = set(backlog)
    risky = sorted(unseen, key=lambda path: (path not in by_rank, path in waiting))[:_MAX_RISKY]
    covered = {
        p: files[p] for p in code if p in (*recent, *risky) or memory.covered.get(p) == files[p]
    }
    backlog = [path for path in backlog if path not in risky]
    after = {
        "base": commit,
        "covered": covered,
        "backlog": backlog,
        "is_exhausted": len(covered) == len(code) and not backlog,
        "counts_all_source": True,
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


def find_misquote(path: str, quote: str, read: Callable[[str], bytes | None]) -> str | None:
    """Returns why a named bug's quote isn't in its file, or None if it is. Spacing may differ."""
    content = read(_file_of(path)) if path else None
    if content is None:
        return "the repository has no file at that path"
    wanted, text = (" ".join(each.split()) for each in (quote, content.decode(errors="replace")))
    return None if wanted in text else "those lines aren't in that file"


def add_new_bugs(
    known: Sequence[NamedBug], named: Iterable[NamedBug], moved: Mapping[str, str], day: dt.date
) -> list[NamedBug]:
    """Returns the `known` bugs at the paths to which they have `moved`, and the new of `named`."""
    bugs = [
        bug.model_copy(update={"path": moved[bug.file]}) if bug.file in moved else bug
        for bug in known
    ]
    for bug in named:
        if not any(_is_same_bug(bug, other) for other in bugs):
            bugs.append(bug.model_copy(update={"first_seen": day}))
    return bugs


def _is_same_bug(one: NamedBug, other: NamedBug) -> bool:
    """Whether two bugs have like titles, or most of either's quote is in the other's."""
    ours, theirs = _quoted_lines(one), _quoted_lines(other)
    shares_lines = 2 * len(ours & theirs) > min(len(ours), len(theirs))
    return (one.file == other.file and shares_lines) or is_repeat(one.title, other.title)


def _quoted_lines(bug: NamedBug) -> set[str]:
    lines = ("".join(line.split()) for line in bug.quote.split("\n"))
    return {line for line in lines if len(line) >= _MIN_QUOTED_CHARS}


def _file_of(path: str) -> str:
    """Returns a path without a leading `./`, or a line number such as `:12`."""
    return re.sub(r"^\./|:[\d:,-]+$", "", path)
