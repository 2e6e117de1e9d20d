"""Plans how each project of a repository is tried, from its files and the owner's settings."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bot.errors import InputError
from bot.hunter.recipes.jobs import likeliest_job, version_in
from bot.hunter.recipes.projects import NotRun, Project, choose_projects, find_projects
from bot.hunter.recipes.recipes import ENV_FILES, Recipe, recipes_for
from bot.hunter.recipes.services import Service, with_addresses
from bot.hunter.recipes.versions import Installed, Request, choose_version
from bot.hunter.recipes.workflows import Job, read_jobs
from bot.languages import LANGUAGES
from bot.languages.language import Language
from bot.languages.project import ROOT, Folder
from bot.settings.hunt import RepoHunt

_SETTINGS = "the settings"
_NO_LANGUAGE = Language("", (), manifests="", test_scripts=lambda folder: ())

InstalledVersions = Callable[[Language], Sequence[Installed]]


@dataclass(frozen=True)
class Plan:
    """How one project is to be tried."""

    project: Project
    recipes: Sequence[Recipe]
    toolchains: Sequence[tuple[Language, Request]]
    """The project's own toolchain, and any other that the owner's commands call."""
    services: Sequence[Service]
    is_owners: bool
    """Whether the verify command is the owner's."""
    setup_path: str
    """The folder in which set-up runs. The owner's commands run at the top of the repository."""

    @property
    def path(self) -> str:
        """The folder in which the verify command runs."""
        return ROOT if self.is_owners else self.project.path

    def setup_command(self, recipe: Recipe) -> str:
        """Returns the whole shell line that sets up a recipe, from the top of the repository."""
        command, folder = recipe.setup, replace(self.project.folder, path=self.setup_path)
        for language, _ in self.toolchains:
            command = language.complete_setup(folder, command, recipe.verify)
        return command and f"cd {shlex.quote(self.setup_path)} && {command}"


def plan_projects(
    root: Folder, settings: RepoHunt, installed: InstalledVersions
) -> tuple[list[Plan], list[NotRun]]:
    """Returns a plan for each project that is to be run, and names the tests that won't be."""
    found, jobs = find_projects(root), read_jobs(root)
    if settings.verify:
        return [_plan(_project_of(settings, root, found), jobs, settings, installed)], []
    chosen, not_run = choose_projects(root, found)
    if not chosen:
        *others, last = (each.name for each in LANGUAGES)
        raise InputError(
            f"No {', '.join(others)} or {last} project was found in the repository",
            remedy="Set `verify`, and `setup` if it needs one, under [hunt.repos] in the settings.",
            reason="no-verify-command",
        )
    return [_plan(project, jobs, settings, installed) for project in chosen], not_run


def _plan(
    project: Project, jobs: Sequence[Job], settings: RepoHunt, installed: InstalledVersions
) -> Plan:
    job = likeliest_job(project, jobs, installed(project.language))
    recipes = recipes_for(project, job, jobs)
    if settings.verify:
        usual = [each.setup for each in recipes if each.verify] or project.language.installs(
            project.folder
        )
        recipes = [Recipe(_SETTINGS, setup, settings.verify) for setup in list(usual) or [""]]
    if settings.setup is not None:
        recipes = [replace(each, setup=settings.setup.strip()) for each in recipes]
    called = _languages_in(f"{settings.setup or ''} {settings.verify or ''}")
    toolchains = []
    for language in (project.language, *(each for each in called if each != project.language)):
        if language.toolchain:
            in_ci = version_in(job, replace(project, language=language)), job.source if job else ""
            toolchains.append(
                (
                    language,
                    choose_version(language.toolchain, project.folder, in_ci, installed(language)),
                )
            )
    return Plan(
        project,
        list(dict.fromkeys(recipes)),
        toolchains,
        [] if settings.service else _services_of(job, project),
        is_owners=bool(settings.verify),
        setup_path=project.path if settings.setup is None else ROOT,
    )


def _services_of(job: Job | None, project: Project) -> list[Service]:
    """Returns a job's servers, with the users and databases that the project names."""
    if not job:
        return []
    texts = [value for step in job.steps for value in step.env.values()]
    texts += [
        each.read(name) for each in project.folder.upwards() for name in (*ENV_FILES, ".env.test")
    ]
    first_of_each = {service.name: service for service in reversed(job.services)}
    return [with_addresses(service, texts) for service in first_of_each.values()]


def _project_of(settings: RepoHunt, root: Folder, found: Sequence[Project]) -> Project:
    """Returns the project that the owner's verify command most likely tests."""
    called, words = (
        _languages_in(settings.verify or ""),
        re.findall(r"[\w./-]+", settings.verify or ""),
    )
    fitting = [each for each in found if not called or each.language in called]
    named = [
        each
        for each in fitting
        if each.path != ROOT and any(each.folder.holds(root.locate(w)) for w in words)
    ]
    at_top = sorted(
        (each for each in fitting if each.path == ROOT), key=lambda each: not each.tests
    )
    return next(iter([*named, *at_top]), Project(root, next(iter(called), _NO_LANGUAGE)))


def _languages_in(command: str) -> list[Language]:
    """Returns the languages whose programs a shell line calls."""
    words = set(re.findall(r"\w+", command))
    return [each for each in LANGUAGES if words & {*each.runtimes, *each.tools}]
