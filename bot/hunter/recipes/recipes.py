"""Lists the ways in which one project may be installed and tested, most likely first."""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.hunter.recipes.jobs import serves, tests_in, with_other_suites
from bot.hunter.recipes.projects import Project
from bot.hunter.recipes.scripts import read_script
from bot.hunter.recipes.workflows import Job
from bot.languages.project import Folder, Step

ENV_FILES = [".env"] + [
    f"{name}.{kind}"
    for name in (".env", "env")
    for kind in ("example", "sample", "template", "dist")
]

# These would point an installer away from the sandbox's folders, or change how results are printed.
_NOT_TAKEN = re.compile(
    r"""(UV|PIP|POETRY|PDM|NPM_CONFIG|YARN|CARGO|GITHUB|COVERAGE)_ | [TN]OX | .*COLOU?R
    | (PATH|HOME|GOPATH|GOFLAGS|RUSTFLAGS|PYTHONDONTWRITEBYTECODE)$""",
    re.VERBOSE | re.IGNORECASE,
)
_ADDED_TO = ("NODE_OPTIONS", "PYTEST_ADDOPTS")
_MAKES_FILES = ("cp ", "mkdir ", "touch ")
_MOST_NAMED = 5
_CI = ".github/"


@dataclass(frozen=True)
class Recipe:
    """The shell lines that install a project and run its tests, both in the project's folder."""

    source: str
    """The file that the recipe was learnt from."""
    setup: str
    verify: str
    left_out: tuple[str, ...] = ()
    """The linters, and other commands that aren't tests, which the source runs with its tests."""
    not_run: tuple[str, ...] = ()
    """A sentence for each of the project's other test commands, saying why it isn't run."""
    has_several_suites: bool = False
    """Whether `verify` runs test commands in turn, so that one failure would hide the rest."""
    changes_variables: bool = False
    """Whether this differs from the first recipe only in how it uses the example `.env` file."""
    as_of: str = ""
    """If set, set-up takes no package that was published after this time."""


def recipes_for(project: Project, job: Job | None, jobs: Sequence[Job]) -> list[Recipe]:
    """Returns a project's recipes: its CI's, and then those that its other files suggest.

    A recipe with no `verify` means that the project has no tests that can run in the sandbox.
    """
    folder, language = project.folder, project.language
    start = Step("", folder, job.env if job else {})
    sources = [(job.source, with_other_suites(job, jobs, project))] if job else []
    sources += [
        (folder.locate(source), read_script(text, start))
        for source, text in language.test_scripts(folder)
    ]
    usual, *unusual = list(language.installs(folder)) or [""]
    likely, unlikely = [], []
    for source, steps in sources:
        if tests_in(steps, project):
            likely += [
                _recipe(source, steps, project, usual, own_installs=own) for own in (True, False)
            ]
            unlikely += [_recipe(source, steps, project, each) for each in unusual]
    if not likely:
        apart = _not_run(step for _, steps in sources for step in steps if serves(step, project))
        return [
            Recipe(
                folder.path, "", "", not_run=apart or ("No command that runs its tests was found.",)
            )
        ]
    # Another way to install comes early, since a missing package is the commonest fault.
    unique: dict[tuple[str, str], Recipe] = {}
    for each in (*likely[:2], *unlikely[:1], *likely, *unlikely):
        unique.setdefault(
            (each.setup, each.verify), replace(each, not_run=each.not_run or likely[0].not_run)
        )
    return _with_env_file(list(unique.values()), folder)


def recipe_id(recipe: Recipe, among: Sequence[Recipe]) -> str:
    """Returns a name for a recipe, which changes when the files suggest any other recipes."""
    commands = [(each.setup, each.verify) for each in (recipe, *among)]
    return hashlib.sha256(repr(commands).encode()).hexdigest()[:16]


def _recipe(
    source: str,
    steps: Sequence[Step],
    project: Project,
    install: str,
    *,
    own_installs: bool = False,
) -> Recipe:
    """Makes a recipe of a script's tests. With `own_installs`, its installs replace `install`."""
    tests = tests_in(steps, project)
    before = [step for step in steps[: steps.index(tests[0])] if serves(step, project)]
    installs = [step for step in before if step.kind == "install" and own_installs]
    files = [
        step for step in before if step.kind == "prepare" and step.text.startswith(_MAKES_FILES)
    ]
    builds = [step for step in before if step.kind == "prepare" and step not in files]
    own = [step for step in steps if serves(step, project)]
    # The rest of a CI job is its own business, but whoever runs a test script expects all of it.
    expected = (step for step in own if step.language or not source.startswith(_CI))
    left_out = dict.fromkeys(step.text for step in expected if step.kind in ("lint", "unknown"))
    return Recipe(
        source,
        _joined(
            _render([replace(step, env={}) for step in files], project.folder),
            _render(installs, project.folder) or install,
            _render([step for step in before if step.kind == "generate"], project.folder),
        ),
        _render([*builds, *tests], project.folder),
        tuple(left_out)[:_MOST_NAMED],
        _not_run(own),
        has_several_suites=len(tests) > 1,
    )


def _not_run(steps: Iterable[Step]) -> tuple[str, ...]:
    apart = dict.fromkeys(step.text for step in steps if step.kind == "apart")
    return tuple(f"`{text}` needs a browser, or a set-up of its own." for text in apart)[
        :_MOST_NAMED
    ]


def _render(steps: Sequence[Step], folder: Folder) -> str:
    """Writes steps as one shell line that starts in `folder`."""
    variables = [_assignments(step.env) for step in steps]
    shared = [
        each for first in variables[:1] for each in first if all(each in own for own in variables)
    ]
    lines = [_export(shared)]
    for step, own in zip(steps, variables, strict=True):
        path = posixpath.relpath(step.folder.path, folder.path)
        before = _joined(
            "" if path == "." else f"cd {shlex.quote(path)}",
            _export([each for each in own if each not in shared]),
        )
        lines.append(f"({before} && {step.text})" if before else step.text)
    return _joined(*dict.fromkeys(lines))


def _assignments(env: Mapping[str, str]) -> list[str]:
    taken = {name: value for name, value in env.items() if not _NOT_TAKEN.match(name)}
    return [f'{k}="${k} "{v}' if k in _ADDED_TO else f"{k}={v}" for k, v in taken.items()]


def _export(assignments: Sequence[str]) -> str:
    return " ".join(["export", *assignments]) if assignments else ""


def _joined(*lines: str) -> str:
    return " && ".join(filter(None, lines))


def _with_env_file(recipes: list[Recipe], folder: Folder) -> list[Recipe]:
    """Makes the recipes copy an example `.env` file, and adds other ways to use that file."""
    found = ((place, place.has(*ENV_FILES)) for place in folder.upwards())
    place, name = next(((place, name) for place, name in found if name), (folder, ""))
    if not name:
        return recipes
    paths = (posixpath.relpath(place.locate(each), folder.path) for each in (name, ".env"))
    copy = "" if name == ".env" else shlex.join(["cp", *paths])
    copying = [replace(each, setup=_joined(copy, each.setup)) for each in recipes]
    # CI has no such file unless it makes one itself.
    chosen = [
        plain if plain.source.startswith(_CI) else other
        for plain, other in zip(recipes, copying, strict=True)
    ]
    pairs = re.findall(r"""^(?:export +)?(\w+)=["']?([^"'#$\r\n]+)""", place.read(name), re.M)
    exports = _export(_assignments({key: shlex.quote(value.strip()) for key, value in pairs}))
    variants = (
        copying[0],
        recipes[0],
        replace(copying[0], verify=_joined(exports, recipes[0].verify)),
    )
    new = (each for each in dict.fromkeys(variants) if each not in chosen)
    return [*chosen, *(replace(each, changes_variables=True) for each in new)]
