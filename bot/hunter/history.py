"""Reads a repository's history, and ranks its files by how likely they are to hold the next bug."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bot.git import Git
from bot.languages import all_names, is_test

_COMMITS_READ = 1000
_CHANGE_HALF_LIFE = 20
_FIX_HALF_LIFE = 100
_HEADER_LINES = 10

_SOURCE_SUFFIXES = all_names(
    lambda language: language.suffixes,
    ".rb .php .java .kt .scala .cs .ex .exs .swift .dart .lua .pl .c .h .cc .cpp .hpp .sh .sql"
    " .vue .svelte",
)
_VENDORED = re.compile(r"(^|/)(vendor|node_modules|third_party)/")
_READ_LAST = re.compile(
    r"(^|/)(dist|build|docs?|examples?|_*generated_*|migrations?|migrate|alembic)/"
    r"|\.min\.|[._](gen|generated|pb|pb2|pb2_grpc)\.\w+$"
)
_GENERATED_HEADER = "@generated|do not edit|auto-?generated|automatically generated"
_SAYS_FIX = re.compile(r"\b((bug|hot)?fix(e[sd]|ing)?|bugs?|regression|crash(es)?)\b", re.I)
_RISKY_NAME = re.compile(
    r"handler|controller|route|view|endpoint|api|server|middleware|cron|job|task|worker|schedul"
    r"|queue|auth|login|session|token|permission|(?<![a-z])db|database|model|store|storage|state"
    r"|repositor|quer(y|ies)|cache|hook"
)


@dataclass(frozen=True)
class Commit:
    """One commit, with the files that it changed under the names that they have now."""

    is_fix: bool
    paths: Sequence[str]


@dataclass(frozen=True)
class History:
    """What git knows about a commit's files."""

    commits: Sequence[Commit] = ()
    """The commits that led to it, newest first, without merges."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """The present path of each file that has been renamed, by each of its former paths."""
    generated: Collection[str] = ()
    """The files whose first lines say that a program wrote them."""

    def is_read_last(self, path: str) -> bool:
        """Whether a file is generated code, a migration, an example or part of the docs."""
        return path in self.generated or bool(_READ_LAST.search(path.lower()))

    def rank(self, paths: Iterable[str]) -> list[str]:
        """Sorts source files by their history, then by their names. Ties keep their order."""
        scores = self._scores()
        return sorted(
            paths,
            key=lambda p: (self.is_read_last(p), -scores[p], not _RISKY_NAME.search(p.lower())),
        )

    def _scores(self) -> defaultdict[str, float]:
        """Scores each file by its changes and fixes, which count for less as they grow older.

        Age is counted in commits to source, so that a quiet project's history doesn't fade. A
        commit's weight is shared among its files, so that a reformatting says little about each.
        """
        scores: defaultdict[str, float] = defaultdict(float)
        changes = (([*filter(is_source, each.paths)], each.is_fix) for each in self.commits)
        for age, (paths, is_fix) in enumerate(each for each in changes if each[0]):
            weight = 0.5 ** (age / _CHANGE_HALF_LIFE) + is_fix * 0.5 ** (age / _FIX_HALF_LIFE)
            for path in paths:
                scores[path] += weight / len(paths)
        return scores


NO_HISTORY = History()


def is_source(path: str) -> bool:
    """Whether a file is the repository's own code, and not a test or someone else's."""
    return path.endswith(_SOURCE_SUFFIXES) and not (is_test(path) or _VENDORED.search(path))


def read_history(git: Git, commit: str, files: Collection[str]) -> History:
    """Reads the history that leads to `commit`, whose paths are `files`."""
    commits, moved = [], dict[str, str]()
    for subject, changes in _log(git, commit):
        paths = [moved.get(new, new) for _, new in changes]
        moved |= {old: now for (old, new), now in zip(changes, paths, strict=True) if old != new}
        commits.append(Commit(bool(_SAYS_FIX.search(subject)), paths))
    moved = {old: new for old, new in moved.items() if old not in files and new in files}
    return History(commits, moved, _generated_files(git, commit))


def _log(git: Git, commit: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yields each commit's subject, and the old and new path of each file that it changed.

    A commit with no parent is left out: it is the first, or the edge of a shallow copy, and so
    seems to add every file.
    """
    options = ("--format=%x00%x00%x00%s", "--name-status", "-z", "--find-renames", "--topo-order")
    which = (f"--max-count={_COMMITS_READ}", "--min-parents=1", "--max-parents=1", commit)
    log = os.fsdecode(git.output("log", "--no-show-signature", *options, *which, "--"))
    for entry in re.split("\0{3,}", log)[1:]:
        rows = re.findall(r"[\0\n](?:R\d+\0([^\0]+)|[A-Z])\0([^\0]+)", f"\0{entry}")
        yield entry.partition("\0")[0], [(old or new, new) for old, new in rows]


def _generated_files(git: Git, commit: str) -> frozenset[str]:
    found = git.attempt("grep", "-zIinoE", _GENERATED_HEADER, commit, "--").stdout
    rows = re.findall(r"[^:]+:([^\0]+)\0(\d+)\0.*\n", os.fsdecode(found))
    return frozenset(path for path, line in rows if int(line) <= _HEADER_LINES)
