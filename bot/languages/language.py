"""The `Language` record, which each language's module fills in, and the types that it uses.

Patterns are verbose regular expressions, and an empty one matches nothing. A path pattern matches
the end of a path from the start of any folder, or from the root if it starts with `^`. A text
pattern is searched for anywhere, with `^` and `$` at each line. Repositories mix languages, so
every language's patterns, variables and hooks apply to every repository.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple

# Folders inside the sandbox. They never move, so what set-up installed stays valid in each copy.
DEPENDENCIES = "/sandbox/deps"
PROGRAMS = f"{DEPENDENCIES}/bin"
REPORTS = "/sandbox/reports"
HOOKS = f"{REPORTS}/hooks"
"""The folder where a test run finds a copy of each file in this package's `hooks` folder."""

CONFIG_SUFFIX = r"\.([cm]?[jt]s|json[5c]?|ya?ml|toml)"
WHOLE_BUILD = "(build)"
"""The name of the result that stands for every test, when the runner couldn't compile any."""

State = Literal["passed", "failed", "error", "skipped"]


class Case(NamedTuple):
    """One test's result, whichever runner reported it."""

    name: str
    """The test as `unit::test`. A file, module or package that fails whole has its own name."""
    state: State
    message: str = ""


@dataclass(frozen=True)
class Project:
    """What detection may know about a repository."""

    files: Collection[str]
    read: Callable[[str], str]
    setup: str | None = None
    """The owner's `setup` setting. An empty one means that nothing is to be installed."""
    verify: str | None = None
    """The owner's `verify` setting."""
    succeeds: Callable[[str], bool] = lambda command: False
    """Runs a shell line in the sandbox, before set-up, and says whether it exited with 0."""
    verify_languages: Collection[str] = ()
    """The names of the languages whose programs `verify` mentions. `detect` fills this in."""

    def manifest(self, path: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        """Parses a manifest. A missing or broken one is empty: the tests will report the fault."""
        try:
            return table_at(parse(self.read(path))) if path in self.files else {}
        except ValueError:
            return {}


class Commands(NamedTuple):
    """The shell lines that install a project's dependencies and run its tests."""

    setup: str | None
    verify: str


class Evidence(IntEnum):
    """How strongly a repository's files suggest a language, from weakest to strongest."""

    NONE = 0
    DEPENDENCIES = 1
    SOURCE = 2
    TESTS = 3
    PROJECT = 4


@dataclass(frozen=True)
class Toolchain:
    """What the sandbox needs to know to run a language's programs."""

    runtimes: Sequence[str] = ()
    """Programs whose whole installation, the folder above their `bin`, is shown to the sandbox."""
    tools: Sequence[str] = ()
    """Other programs that are shown to the sandbox when they are on the host's PATH."""
    installation: Callable[[Path], Iterable[Path]] = lambda program: ()
    """Finds the host's folders that a program needs, for layouts that `runtimes` doesn't cover."""
    homes: Callable[[Sequence[Path]], Mapping[str, str]] = lambda search_path: {}
    """Finds more host folders to show, each under the variable that names it in the sandbox."""
    search_path: Sequence[str] = ()
    """Folders that go at the front of the sandbox's PATH."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Variables for every command. They keep installs and caches under `DEPENDENCIES`."""
    offline_variables: Mapping[str, str] = field(default_factory=dict)
    """Variables that stop tools from spending minutes on retries when there is no network."""
    inherited_variables: Sequence[str] = ()
    """The host's variables that choose a toolchain, which are passed on to the sandbox."""
    certificate_variables: Sequence[str] = ()
    """The host's variables that name trusted certificates, for commands with the network."""
    host_credentials: Sequence[str] = ()
    """Globs of the credential files to blank under any host folder that the sandbox is shown."""
    setup_credentials: Sequence[str] = ()
    """Names of the files in which set-up may leave credentials. They are deleted after it."""
    caches: Sequence[str] = ()
    """Globs of the names of generated files and folders, which are left out of a patch."""
    is_generated: Callable[[Path], bool] = lambda folder: False
    """Whether a new folder in a checkout is generated, where its name alone doesn't tell."""

    @property
    def programs(self) -> tuple[str, ...]:
        return (*self.runtimes, *self.tools)


@dataclass(frozen=True)
class Runner:
    """How a language's test runners are made to report each test, and what their output means."""

    names: str = ""
    """A pattern for the programs that show that a CI job runs tests."""
    prepare: str = ""
    """Shell lines that run before the verify command, which they can read in `$verify_command`.

    They should work through the environment, which reaches a runner behind make or a script.
    """
    adapt_command: Callable[[str], str] = lambda command: command
    """Rewrites the verify command, for what the environment can't arrange."""
    read_output: Callable[[str], Iterable[Case]] = lambda output: ()
    """Reads the results from a run's output, which may be that of another language's runner."""
    report_readers: Mapping[str, Callable[[bytes, str], Iterable[Case]]] = field(
        default_factory=dict
    )
    """Readers of files in `REPORTS`, by suffix, each given the content and the checkout's path.

    JUnit XML (`.xml`) and JSON lines of `Case` (`.jsonl`) need no reader here.
    """
    cannot_start: str = ""
    """A text pattern for a runner that failed before it ran any test."""
    crashed: Callable[[str, int], str | None] = lambda output, status: None
    """Finds the line which shows that a runner broke down, given its output and exit status."""
    found_no_tests: str = ""
    """A text pattern for a runner that says that there are no tests."""
    ran_none: str = ""
    """A text pattern for a part of a suite that ran no tests, though other parts may have."""
    ran_some: str = ""
    """A text pattern for a part of a suite that ran at least one test."""
    load_error: str = ""
    """A text pattern for code that couldn't be imported or compiled."""
    missing_name: str = ""
    """A text pattern whose groups capture a name that a failure says doesn't exist."""


@dataclass(frozen=True)
class InlineTests:
    """How to find the tests that a language keeps inside its source files."""

    split: Callable[[str], tuple[str, str]]
    """Splits a file's text into its code and its tests, which are valid when joined again."""
    inseparable: Callable[[str], list[str]]
    """Finds the tests in a file's text that `split` leaves in the code."""


@dataclass(frozen=True)
class Tests:
    """Where a language keeps its tests, and which changes to them a proof accepts."""

    paths: str = ""
    """A path pattern for test files, beyond the usual folders such as `tests/`."""
    selectable: str = ""
    """A path pattern for the test files that a command may name without making them harness."""
    only_adds: Callable[[str, str], bool] = lambda old, new: False
    """Whether a test file's new text leaves each old test as strong as it was.

    By default no change to an existing test file is accepted, so a fix must bring a new one.
    """
    inline: InlineTests | None = None
    doctest: str = ""
    """A text pattern for the start of a line of documentation that is a test."""


@dataclass(frozen=True)
class Harness:
    """The changes that alter how a language's tests run, which a proof refuses."""

    paths: str = ""
    """A path pattern for the files that configure or replace the runner."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """For each manifest's name, the dotted keys that affect the tests, separated by spaces."""
    shadows_runner: Callable[[str], bool] = lambda path: False
    """Whether a new file at this path would be loaded in place of a part of the runner."""
    is_started_by: Callable[[str, str], bool] = lambda path, command: False
    """Whether a command starts the file at this path without spelling the path out."""
    takes_over: str = ""
    """A text pattern for the start of a line with which a test file takes control of the run."""
    detects_runner: str = ""
    """A text pattern for source code that asks whether it is being tested."""


@dataclass(frozen=True)
class BuildFiles:
    """The files that CI would run with its secrets, so that a fix which changes one is held.

    The path patterns here are matched against the path in lower case.
    """

    ci: str = ""
    """A path pattern for the files that build or check the code."""
    dependencies: str = ""
    """A path pattern for manifests, lock files and the settings of package managers."""
    harness: str = ""
    """A path pattern for the files that set up or run the tests."""
    by_content: Sequence[tuple[str, str, str]] = ()
    """Build files named like source: the risk, and plain expressions for the path and the text."""
    linters: str = ""
    """A pattern for the programs that show that a CI job only checks style or types."""
    interpreters: str = ""
    """A pattern for the commands that run the script which is named after them."""
    script_paths: Callable[[str, str], Iterable[str]] = lambda launcher, name: ()
    """Lists the other paths that a script's name may mean, after the words that launch it."""
    task_files: Mapping[str, Callable[[str], Mapping[str, str]]] = field(default_factory=dict)
    """For the name of each file that defines tasks, a reader of their commands by task name."""


@dataclass(frozen=True)
class Language:
    """Everything that Countersign knows about one programming language."""

    name: str
    suffixes: tuple[str, ...]
    evidence: Callable[[Project], Evidence]
    """Says how strongly a project's files suggest this language."""
    commands: Callable[[Project], Commands]
    """Gives the default commands of a project for which this language has the best evidence."""
    adapt_setup: Callable[[str], str] = lambda setup: setup
    """Rewrites the owner's `setup` command so that it works in the sandbox."""
    toolchain: Toolchain = Toolchain()
    runner: Runner = Runner()
    tests: Tests = Tests()
    harness: Harness = Harness()
    build_files: BuildFiles = BuildFiles()


def table_at(value: Any, *keys: str) -> dict[str, Any]:
    """The table under `keys` in a parsed manifest, or an empty one if anything else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
