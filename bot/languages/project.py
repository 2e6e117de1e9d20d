"""The types with which a language says how a project of its own is installed and tested."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

ROOT = "."
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s"'\\])+""")

Kind = Literal["install", "generate", "prepare", "test", "lint", "apart", "service", "unknown"]
"""What a step does.

A `generate` step makes files at the end of set-up. A `prepare` step, such as a build or a
migration, runs before every test run. An `apart` step runs tests that need a browser or a
set-up of their own, and a `service` step starts a server.
"""


@dataclass(frozen=True)
class Folder:
    """A folder of a commit. Its methods take paths from that folder."""

    path: str
    repository: Collection[str] = field(repr=False, compare=False)
    """The path of every file in the commit."""
    read_file: Callable[[str], str] = field(repr=False, compare=False)

    @cached_property
    def files(self) -> list[str]:
        """The files in this folder and under it."""
        prefix = "" if self.path == ROOT else f"{self.path}/"
        return sorted(p.removeprefix(prefix) for p in self.repository if p.startswith(prefix))

    def locate(self, name: str) -> str:
        """Returns the path from the top of the repository."""
        return posixpath.normpath(posixpath.join(self.path, name))

    def has(self, *names: str) -> str | None:
        """Returns the first of `names` that is a file."""
        return next((name for name in names if self.locate(name) in self.repository), None)

    def read(self, name: str) -> str:
        """Returns a file's text, which is empty if there is no such file."""
        return self.read_file(self.locate(name)) if self.has(name) else ""

    def manifest(self, name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        """Parses a manifest. A missing or broken one is empty: the tests will report the fault."""
        try:
            return table_at(parse(self.read(name)))
        except ValueError:
            return {}

    def at(self, name: str) -> "Folder":
        return replace(self, path=self.locate(name))

    def upwards(self) -> Iterator["Folder"]:
        """Yields this folder, and then each one above it."""
        yield self
        if self.path != ROOT and not self.path.startswith(("/", "..")):
            yield from self.at("..").upwards()

    def holds(self, path: str) -> bool:
        """Whether a path from the top of the repository is this folder, or is under it."""
        return self.path in (ROOT, path) or path.startswith(f"{self.path}/")


@dataclass(frozen=True)
class Step:
    """One simple command of a script, with the folder and the variables that it runs with."""

    text: str
    folder: Folder
    env: Mapping[str, str] = field(default_factory=dict)
    """Each variable's value as a shell word, with its quotes."""
    kind: Kind = "unknown"
    language: str = ""

    @property
    def words(self) -> list[str]:
        """The command's words as they were typed, with their quotes."""
        return _WORD.findall(self.text)

    def as_a(self, kind: Kind, text: str | None = None) -> "Step":
        return replace(self, kind=kind, text=self.text if text is None else text)


ReadScript = Callable[[str, Step], list[Step]]
"""Reads the steps of a shell script that starts in a step's folder, with that step's variables."""


class Script(NamedTuple):
    """A shell script that may run a project's tests, and the file that suggests it."""

    source: str
    text: str


class Range(NamedTuple):
    """The versions of a toolchain that a manifest allows."""

    text: str
    source: str
    accepts: Callable[[str], bool]


@dataclass(frozen=True)
class Toolchain:
    """How the versions of a language's compiler or runtime are asked for, found and fetched."""

    probe: str
    """A shell line that prints the default installation's version, then its programs' folder."""
    digits: int
    """How many parts of a version number name a release line: 2 for Python 3.12, 1 for Node 22."""
    pin_files: Sequence[str] = ()
    """The files that hold the version to use."""
    names: Sequence[str] = ()
    """The toolchain's names in `.tool-versions`, and in a workflow's `NAME-version` input."""
    allowed: Callable[[Folder], Range | None] = lambda folder: None
    installations: Sequence[str] = ()
    """Globs of the `bin` folders of version managers. Each path holds the version's number.

    `$PATH` stands for each folder on the PATH, as pyenv is found from its shims.
    """
    download: str = "false"
    """A shell line that puts the newest release of the line `$version` in `$target/bin`."""
    conda_package: str = ""


def version_parts(version: str) -> tuple[int, ...]:
    """Returns the numbers of the first version in a text, or none if there is no version in it."""
    found = re.search(r"\d+(\.\d+)*", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def at_least(lowest: str, source: str) -> Range:
    return Range(f">={lowest}", source, lambda each: version_parts(each) >= version_parts(lowest))


def table_at(value: Any, *keys: str) -> dict[str, Any]:
    """Returns the table under `keys` in a parsed manifest, or an empty table if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings_in(value: Any) -> list[str]:
    """Returns the strings in a manifest's list. Anything but a list holds none."""
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def without_options(words: Sequence[str], flags: str = "(?!)", valued: str = "(?!)") -> list[str]:
    """Drops the words that match `flags`, and the options that match `valued` with their values."""
    kept, pending = [], list(words)
    while pending:
        word = pending.pop(0)
        if re.fullmatch(valued, word):
            del pending[:1]
        elif not re.fullmatch(rf"(?:{flags})|(?:{valued})=.*", word):
            kept.append(word)
    return kept
