"""Lists, for each project, the ways in which it may be installed and tested, most likely first."""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.hunter.recipes.projects import Project
from bot.hunter.recipes.scripts import read_script
from bot.hunter.recipes.services import Service, with_addresses
from bot.hunter.recipes.versions import Installed, release_line
from bot.hunter.recipes.workflows import Job
from bot.languages.project import Folder, Step, version_parts

_ENV_EXAMPLES = [
    f"{name}.{kind}"
    for name in (".env", "env")
    for kind in ("example", "sample", "template", "dist")
]
# These would point an installer away from the sandbox's folders, or change how results are printed.
_NOT_TAKEN = re.compile(
    r"(?i)(UV|PIP|POETRY|PDM|TOX|NPM_CONFIG|YARN|CARGO|GITHUB|COVERAGE)_|.*COLOU?R|(PATH|HOME|TOXENV|GOPATH|GOFLAGS|RUSTFLAGS)$"
)
_ADDED_TO = ("NODE_OPTIONS", "PYTEST_ADDOPTS")
_SIDE_JOB = re.compile(
    r"(?i)lint|release|publish|deploy|docs?\b|bench|e2e|integration|downstream|nightly|fuzz|typ(e|ing)|pypy"
    r"|min(imum|imal)?\b|lowest|oldest|\b(main|master|dev|beta|pre)\b|experimental|canary|\dt\b"
)
_TEST_JOB = re.compile(r"(?i)test|unit|\bci\b")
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
    as_of: str = ""
    """If set, set-up takes no package that was published after this time."""


def likeliest_job(
    project: Project, jobs: Sequence[Job], installed: Sequence[Installed]
) -> Job | None:
    """Returns the CI job that runs the project's tests in the plainest way, or may run them."""
    toolchain = project.language.toolchain

    def merit(job: Job) -> tuple[object, ...]:
        line = release_line(toolchain, version_in(job, project)) if toolchain else ""
        lines = [release_line(toolchain, each.version) for each in installed] if toolchain else []
        return (
            bool(_tests_in(job.steps, project)),
            not _SIDE_JOB.search(f"{posixpath.basename(job.source)} {job.name} {job.row}"),
            bool(_TEST_JOB.search(job.name)),
            line in lines[:1],
            line in lines,
            version_parts(line),
        )

    def may_test(job: Job) -> bool:
        return bool(version_in(job, project) and _TEST_JOB.search(job.name))

    return max(
        (job for job in jobs if _tests_in(job.steps, project) or may_test(job)),
        key=merit,
        default=None,
    )


def version_in(job: Job | None, project: Project) -> str:
    """Returns the version of the project's toolchain that a job sets up, as the job writes it."""
    names = project.language.toolchain.names if project.language.toolchain else ()
    return next((job.versions[name] for name in names if job and name in job.versions), "")


def services_of(job: Job | None, project: Project) -> list[Service]:
    """Returns the servers that the project's CI job starts."""
    if not job:
        return []
    texts = [value for step in job.steps for value in step.env.values()]
    names = (".env", ".env.test", *_ENV_EXAMPLES)
    texts += [folder.read(name) for folder in project.folder.upwards() for name in names]
    return [
        with_addresses(each, texts) for each in {s.name: s for s in reversed(job.services)}.values()
    ]


def recipes_for(project: Project, job: Job | None, jobs: Sequence[Job]) -> list[Recipe]:
    """Returns a project's recipes: its CI's, and then those that its other files suggest.

    A recipe with no `verify` means that the project has only tests which can't run in the sandbox.
    """
    folder, language = project.folder, project.language
    start = Step("", folder, job.env if job else {})
    scripts = [
        (folder.locate(each.source), read_script(each.text, start))
        for each in language.test_scripts(folder)
    ]
    usual = list(language.installs(folder)) or [""]
    sources = [(job.source, _with_other_suites(job, jobs, project))] if job else []
    recipes: list[Recipe] = []
    alternatives: list[Recipe] = []
    for source, steps in [*sources, *scripts]:
        own, likely, *others = _recipes(source, steps, project, usual) or (None, None)
        recipes += filter(None, (own, likely))
        alternatives += filter(None, others)
    if not recipes:
        browser = [step.text for _, steps in scripts for step in steps if step.kind == "browser"]
        why = (
            f"`{browser[0]}` needs a browser."
            if browser
            else "No command that runs its tests was found."
        )
        return [Recipe(scripts[-1][0] if scripts else folder.path, "", "", not_run=(why,))]
    first = recipes[0]
    # A recipe that follows another still leaves out the suites that the first one names.
    found = [
        replace(each, not_run=each.not_run or first.not_run) for each in (*recipes, *alternatives)
    ]
    unique = {(each.setup, each.verify): each for each in reversed(found)}
    return list(
        _with_env_file([each for each in found if unique[each.setup, each.verify] is each], folder)
    )


def recipe_id(recipe: Recipe, among: Sequence[Recipe]) -> str:
    """Returns a name for a recipe, which changes when the files suggest any other recipes."""
    return hashlib.sha256(repr((recipe, sorted(map(repr, among)))).encode()).hexdigest()[:16]


def _recipes(
    source: str, steps: Sequence[Step], project: Project, usual: Sequence[str]
) -> list[Recipe | None]:
    """Makes recipes of a script's tests: with its own install steps, if any, and with each `usual`.

    Returns none if the script runs no tests.
    """
    tests = _tests_in(steps, project)
    if not tests:
        return []
    before = steps[: steps.index(tests[0])]
    own = [step for step in before if _serves(step, project)]
    installs = [step for step in own if step.kind == "install"]
    copies = [step for step in own if step.kind == "prepare" and step.text.startswith("cp ")]
    builds = [step for step in own if step.kind == "prepare" and step not in copies]
    # Everything else in a CI job is its own business, but a test script's commands were expected.
    others = [
        s
        for s in steps
        if (s.kind == "lint" and s.language)
        or (s.kind in ("lint", "unknown") and not source.startswith(_CI))
    ]
    browser = [s.text for s in steps if s.kind == "browser" and _serves(s, project)]
    recipe = Recipe(
        source,
        _render([*copies, *installs], project.folder),
        _render([*builds, *tests], project.folder),
        tuple(dict.fromkeys(step.text for step in others if _serves(step, project)))[:_MOST_NAMED],
        tuple(
            f"`{text}` needs a browser, or a set-up of its own." for text in dict.fromkeys(browser)
        ),
    )
    setups = (" && ".join(filter(None, (_render(copies, project.folder), each))) for each in usual)
    return [recipe if installs else None, *(replace(recipe, setup=setup) for setup in setups)]


def _with_other_suites(job: Job, jobs: Sequence[Job], project: Project) -> list[Step]:
    """Returns a job's steps, and then the tests that only other jobs run.

    Tests from a job that installs or starts anything more count as `browser` steps, to be named.
    """
    steps = list(job.steps)
    for other in jobs:
        is_alike = _needs(other, project) <= _needs(job, project)
        for step in other.steps:
            known = [
                _suite(each)
                for each in steps
                if each.kind in ("test", "browser") and _serves(each, project)
            ]
            if (
                step.kind not in ("test", "browser")
                or not _serves(step, project)
                or _suite(step) in known
            ):
                continue
            if step.kind == "test" and (
                not _suite(step) or any(each < _suite(step) and _is_paths(step) for each in known)
            ):
                continue
            is_run = is_alike and not _SIDE_JOB.search(
                f"{other.name} {other.row}".replace("integration", "")
            )
            steps.append(step if is_run else step.as_a("browser"))
    return steps


def _suite(step: Step) -> frozenset[str]:
    """Returns the words that tell a test command from another: the paths and the script it names."""
    words = (word.strip("'\"") for word in step.words[1:])
    return frozenset(
        w.rstrip("/")
        for w in words
        if re.match(r"(test[:-]|e2e)", w)
        or (w[0] != "." and (step.folder.has(w) or step.folder.at(w).files))
        if w
    )


def _is_paths(step: Step) -> bool:
    return all(step.folder.has(word) or step.folder.at(word).files for word in _suite(step))


def _needs(job: Job, project: Project) -> set[str]:
    installs = (
        step.text for step in job.steps if step.kind == "install" and _serves(step, project)
    )
    return {*installs, *(service.name for service in job.services)}


def _tests_in(steps: Sequence[Step], project: Project) -> list[Step]:
    """Returns the steps that run the project's tests, without those that repeat a suite."""
    tests: dict[object, Step] = {}
    for step in steps:
        is_inside = project.folder.holds(step.folder.path) or _names(step, project.folder)
        if (
            step.kind == "test"
            and step.language == project.language.name
            and is_inside
            and _serves(step, project)
        ):
            tests.setdefault((step.folder.path, step.text), step)
    return list(tests.values())


def _serves(step: Step, project: Project) -> bool:
    """Whether a step is in the project's language, and runs in its folder or in one above it."""
    if step.language not in ("", project.language.name):
        return False
    if step.folder.holds(project.path):
        return True
    return project.folder.holds(step.folder.path) and any(map(step.folder.holds, project.tests))


def _names(step: Step, folder: Folder) -> bool:
    """Whether one of a command's arguments is a path in `folder`."""
    return any(folder.holds(step.folder.locate(word.strip("'\""))) for word in step.words[1:])


def _render(steps: Sequence[Step], folder: Folder) -> str:
    """Writes steps as one shell line that starts in `folder`."""
    variables = [_variables(step.env) for step in steps]
    shared = [
        each for each in (variables[0] if steps else ()) if all(each in own for own in variables)
    ]
    lines = [f"export {' '.join(shared)}"] if shared else []
    for step, own in zip(steps, variables, strict=True):
        extra = [each for each in own if each not in shared]
        before = [f"export {' '.join(extra)}"] if extra else []
        if step.folder != folder:
            before.insert(0, f"cd {shlex.quote(posixpath.relpath(step.folder.path, folder.path))}")
        lines.append(f"({' && '.join([*before, step.text])})" if before else step.text)
    return " && ".join(dict.fromkeys(lines))


def _variables(env: Mapping[str, str]) -> list[str]:
    taken = {name: value for name, value in env.items() if not _NOT_TAKEN.match(name)}
    return [
        f'{name}="${name} "{value}' if name in _ADDED_TO else f"{name}={value}"
        for name, value in taken.items()
    ]


def _with_env_file(recipes: Sequence[Recipe], folder: Folder) -> Iterator[Recipe]:
    """Yields each recipe with the example settings copied to `.env`, and the first in two more ways."""
    place = next((each for each in folder.upwards() if each.has(".env", *_ENV_EXAMPLES)), None)
    example = place and place.has(".env", *_ENV_EXAMPLES)
    if not place or not example:
        yield from recipes
        return
    path = posixpath.relpath(place.locate(example), folder.path)
    copy = f"cp {shlex.quote(path)} {shlex.quote(posixpath.join(posixpath.dirname(path), '.env'))}"

    def copying(recipe: Recipe) -> Recipe:
        return (
            recipe
            if example == ".env"
            else replace(recipe, setup=" && ".join(filter(None, (copy, recipe.setup))))
        )

    pairs = re.findall(
        r"""^(?:export +)?(\w+)=["']?([^"'#$\r\n]+)""", place.read(example), re.MULTILINE
    )
    exports = _variables({name: shlex.quote(value.strip()) for name, value in pairs})
    first, *others = recipes
    # CI has no such file unless it makes one itself.
    variants = [first, copying(first)] if first.source.startswith(_CI) else [copying(first), first]
    yield from dict.fromkeys(variants)
    if exports:
        yield replace(copying(first), verify=f"export {' '.join(exports)} && {first.verify}")
    yield from map(copying, others)
