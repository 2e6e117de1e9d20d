"""Picks, from a repository's CI, the job and the steps that concern one project."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from bot.hunter.recipes.projects import Project
from bot.hunter.recipes.versions import Installed, release_line
from bot.hunter.recipes.workflows import Job
from bot.languages.project import Step, version_parts

# Jobs that check something other than the code as it is, or that use unusual versions.
_SIDE_JOB = re.compile(
    r"""lint | release | publish | deploy | docs?\b | bench | e2e | downstream | nightly | fuzz
    | typ(e|ing) | pypy | \bmin(imum|imal)?\b | lowest | oldest | msrv | experimental | canary
    | \b(main|master|dev|beta|pre)\b | \dt\b""",
    re.VERBOSE | re.IGNORECASE,
)
_TEST_JOB = re.compile(r"test|unit|\bci\b", re.IGNORECASE)
_PLAIN_FILE_NAMES = ("test", "tests", "ci", "main")


def likeliest_job(
    project: Project, jobs: Sequence[Job], installed: Sequence[Installed]
) -> Job | None:
    """Returns the job that runs the project's tests in the plainest way, or else one that may."""
    toolchain = project.language.toolchain
    lines = [release_line(toolchain, each.version) for each in installed] if toolchain else []

    def merit(job: Job) -> tuple[object, ...]:
        version = version_in(job, project)
        line = release_line(toolchain, version) if toolchain else ""
        return (
            bool(tests_in(job.steps, project)),
            not _is_side_job(job),
            bool(_TEST_JOB.search(job.name)),
            "integration" not in f"{job.source} {job.name}",
            PurePosixPath(job.source).stem in _PLAIN_FILE_NAMES,
            line in lines[:1] or version == "stable",
            line in lines,
            version_parts(line),
        )

    def may_test(job: Job) -> bool:
        return bool(version_in(job, project) and _TEST_JOB.search(job.name))

    fitting = (job for job in jobs if tests_in(job.steps, project) or may_test(job))
    return max(fitting, key=merit, default=None)


def version_in(job: Job | None, project: Project) -> str:
    """Returns the version of the project's toolchain that a job sets up, as the job writes it."""
    names = project.language.toolchain.names if project.language.toolchain else ()
    return next((job.versions[name] for name in names if job and name in job.versions), "")


def with_other_suites(job: Job, jobs: Sequence[Job], project: Project) -> list[Step]:
    """Returns a job's steps, and then the tests that only other jobs run.

    The tests of a job that installs or starts anything more become `apart` steps.
    """
    steps = list(job.steps)
    known = [_suite(step) for step in steps if _is_suite(step, project)]
    for other in jobs:
        can_join = _needs(other, project) <= _needs(job, project) and not _is_side_job(other)
        for step in (step for step in other.steps if _is_suite(step, project)):
            if _suite(step) not in known and not (step.kind == "test" and _is_part(step, known)):
                known.append(_suite(step))
                steps.append(step if can_join else step.as_a("apart"))
    return steps


def tests_in(steps: Sequence[Step], project: Project) -> list[Step]:
    """Returns the steps that run the project's tests, without those that only repeat them."""
    tests: dict[tuple[str, str], Step] = {}
    for step in steps:
        paths = (step.folder.locate(word.strip("'\"")) for word in (".", *step.words[1:]))
        is_repeat = tests and re.search(r"\bcov(er(age)?)?$", step.text)
        if (
            step.kind == "test"
            and serves(step, project)
            and any(map(project.folder.holds, paths))
            and not is_repeat
        ):
            tests.setdefault((step.folder.path, step.text), step)
    return list(tests.values())


def serves(step: Step, project: Project) -> bool:
    """Whether a step is in the project's language, and runs above the project or by its tests."""
    if step.language not in ("", project.language.name):
        return False
    is_inside = project.folder.holds(step.folder.path) and any(
        map(step.folder.holds, project.tests)
    )
    return is_inside or step.folder.holds(project.path)


def _is_side_job(job: Job) -> bool:
    file_name = posixpath.basename(job.source).removeprefix("main.")
    return bool(_SIDE_JOB.search(f"{file_name} {job.name} {job.row}"))


def _needs(job: Job, project: Project) -> set[str]:
    installs = (step.text for step in job.steps if step.kind == "install" and serves(step, project))
    return {*installs, *(service.name for service in job.services)}


def _is_suite(step: Step, project: Project) -> bool:
    return bool(tests_in([step], project)) or (step.kind == "apart" and serves(step, project))


def _suite(step: Step) -> frozenset[str]:
    """Returns what tells one test command from another: its paths, or its script's name."""
    words = (word.strip("'\"").removeprefix("./").rstrip("/") for word in step.words[1:])
    return frozenset(w for w in words if re.match(r"test[:-]|e2e", w) or _is_path(step, w))


def _is_part(step: Step, known: Sequence[frozenset[str]]) -> bool:
    """Whether a step runs only tests that one of the `known` suites runs already."""
    paths = _suite(step)

    def includes(suite: frozenset[str]) -> bool:
        return not suite or all(path.startswith(tuple(suite)) for path in paths)

    return all(_is_path(step, path) for path in paths) and any(map(includes, known))


def _is_path(step: Step, word: str) -> bool:
    return word[:1].isalnum() and bool(step.folder.has(word) or step.folder.at(word).files)
