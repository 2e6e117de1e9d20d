"""The `Language` record, which each language's module fills in, and the types that it uses.

Patterns in strings are verbose regular expressions, and an empty one matches nothing. A `_paths`
pattern matches the end of a path from the start of any folder, or from the root if it starts with
`^`. A text pattern is searched for anywhere, with `^` and `$` at each line. Repositories mix
languages, so every language's patterns, variables and hooks apply to every repository.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from bot.languages.project import Folder, ReadScript, Script, Step, Toolchain
from bot.languages.syntax import Syntax

# Folders inside the sandbox. They never move, so what set-up installed stays valid in each copy.
WORK = "/sandbox/repo"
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


ReportReader = Callable[[bytes, str], Iterable[Case]]
"""Reads the results from a report's content, given the path of the checkout."""


@dataclass(frozen=True)
class Language:
    """Everything that Countersign knows about one programming language."""

    name: str
    suffixes: tuple[str, ...]

    # How a project is found, installed and tested.
    manifests: str
    """A path pattern for the files that make their folder a project."""
    test_scripts: Callable[[Folder], Iterable[Script]]
    """Suggests the scripts that may run a project's tests, most likely first."""
    runs_without_manifest: str = ""
    """A text pattern for a test file that can be run where no manifest makes a project."""
    installs: Callable[[Folder], Iterable[str]] = lambda folder: ()
    """Suggests the shell lines that may install a project's dependencies, most likely first."""
    read_step: Callable[[Step, ReadScript], list[Step] | None] = lambda step, read: None
    """Says what one of a repository's commands does, or None if it isn't this language's."""
    covers: Callable[[Folder, Folder], bool] = lambda outer, inner: False
    """Whether one project's tests include those of a project inside it, as a workspace's do."""
    complete_setup: Callable[[Folder, str, str], str] = lambda folder, setup, verify: setup
    """Adds to a set-up command what it needs around it, such as its package manager."""
    toolchain: Toolchain | None = None
    project_variables: Callable[[str, str], Mapping[str, str]] = lambda own_folder, version: {}
    """Gives the variables of one project, from its folder in `DEPENDENCIES` and its toolchain."""
    project_path: Callable[[str, Folder], Sequence[str]] = lambda own_folder, folder: ()
    """Gives the folders of one project's programs."""
    add_package: str = ""
    """The command that installs one more package, whose name follows it."""
    as_of_variable: str = ""
    """The variable that makes the installer ignore the packages that are newer than a date."""
    registry_query: Callable[[], Sequence[str]] = lambda: ()
    """Gives the argv of a program on the host that prints the address of the package registry."""

    # What the sandbox is shown of the host.
    runtimes: Sequence[str] = ()
    """Programs that come with their whole installation, the folder above their `bin`."""
    tools: Sequence[str] = ()
    installation: Callable[[Path], Iterable[Path]] = lambda program: ()
    """Finds the folders that a program needs, for layouts that `runtimes` doesn't cover."""
    homes: Callable[[Sequence[Path]], Mapping[str, str]] = lambda search_path: {}
    """Finds more folders, each under the variable that names it in the sandbox."""
    host_credentials: Sequence[str] = ()
    """Globs of the credential files to blank under any folder that is shown."""

    # The sandbox's environment.
    variables: Mapping[str, str] = field(default_factory=dict)
    """Variables for every command. They keep installs and caches under `DEPENDENCIES`."""
    offline_variables: Mapping[str, str] = field(default_factory=dict)
    """Variables that stop tools from spending minutes on retries when there is no network."""
    inherited_variables: Sequence[str] = ()
    proxy_variables: Sequence[str] = ()
    """Variables that name a proxy to the tools which don't read HTTPS_PROXY."""
    certificate_variables: Sequence[str] = ()
    """Variables that are inherited only with the network. The files that they name are shown."""

    # What commands leave behind.
    setup_credentials: Sequence[str] = ()
    """Names of the files in which set-up may leave credentials. They are deleted after it."""
    caches: Sequence[str] = ()
    """Globs of the names of generated files and folders, which are left out of a patch."""
    is_generated: Callable[[Path], bool] = lambda folder: False

    # How runners are made to report each test. A run may be that of another language's runner.
    prepare_run: str = ""
    """Shell lines that run before the verify command, which they can read in `$verify_command`.

    They should work through the environment, which reaches a runner behind make or a script.
    `add NAME TEXT` appends to a variable, in a way that the hooks undo before any test runs.
    """
    adapt_verify: Callable[[str], str] = lambda command: command
    read_output: Callable[[str], Iterable[Case]] = lambda output: ()
    report_readers: Mapping[str, ReportReader] = field(default_factory=dict)
    """Readers of files in `REPORTS`, by suffix. JUnit `.xml` and `.jsonl` of `Case` need none."""
    crashed: Callable[[str, int], str | None] = lambda output, status: None
    """Finds the line which shows that a runner broke down."""

    # Text patterns for a runner's output.
    cannot_start: str = ""
    found_no_tests: str = ""
    ran_none: str = ""
    """A pattern for output saying that no tests ran. `ran_some` can overrule it."""
    ran_some: str = ""
    load_error: str = ""
    """A pattern for output saying that some code couldn't be imported or compiled."""
    missing_name: str = ""
    """A pattern whose groups capture a name that a failure says doesn't exist."""

    missing_package: str = ""
    """A pattern for a failure which says that set-up left out a package, a plugin or a build."""

    # Where the tests are, and which changes to them a proof accepts.
    test_paths: str = ""
    """Test files outside the usual folders, such as `tests/`."""
    syntax: Syntax | None = None
    """How to parse the language. Without it, a proof accepts no change to an old test file."""
    shared_fixture_paths: str = ""
    """Files of the harness that may gain fixtures which no old test uses."""
    inline_tests: re.Pattern[str] | None = None
    """Finds the tests in a source file that are still valid when they are moved to its end."""
    inseparable_tests: re.Pattern[str] | None = None
    """Finds the other tests in a source file, which a fix may not change."""
    doctest: str = ""
    """A text pattern for a line of documentation that is a test."""

    # The changes that alter how the tests run, which a proof refuses.
    harness_paths: str = ""
    harness_settings: Mapping[str, str] = field(default_factory=dict)
    """For each manifest's name, the dotted keys that affect the tests, separated by spaces."""
    shadows_runner: Callable[[str], bool] = lambda path: False
    """Whether a new file at this path would be loaded in place of a part of the runner."""
    is_started_by: Callable[[str, str], bool] = lambda path, command: False
    """Whether a command starts the file at this path without spelling the path out."""
    takes_over: str = ""
    """A text pattern for a line with which a test file takes control of the run."""
    detects_runner: str = ""
    """A text pattern for source code that asks whether it is being tested."""

    # The files that CI would run with its secrets, so that a fix which changes one is held.
    # These paths are matched in lower case.
    held_ci_paths: str = ""
    held_dependency_paths: str = ""
    held_harness_paths: str = ""
    held_by_content: Sequence[tuple[str, str, str]] = ()
    """Build files named like source: the risk, and plain expressions for the path and the text."""

    # How to read a CI job. The first three are patterns for the names of programs.
    runners: str = ""
    linters: str = ""
    interpreters: str = ""
    script_files: Callable[[str, str], Iterable[str]] = lambda launcher, name: ()
    """Lists the other paths that a script's name may mean, after the words that launch it."""
    task_files: Mapping[str, Callable[[str], Mapping[str, str]]] = field(default_factory=dict)
    """For the name of each file that defines tasks, a reader of their commands by task name."""
