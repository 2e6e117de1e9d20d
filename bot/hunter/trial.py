"""Sets up each project of a repository and runs its tests, trying its recipes until one works."""

import datetime as dt
import json
import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from bot.errors import ServiceError
from bot.fixes.proof_result import Checks
from bot.hunter.proof.causes import Cause, diagnose
from bot.hunter.proof.judge import Run
from bot.hunter.proof.suites import join_runs, run_suite, without_unrunnable
from bot.hunter.recipes.plans import Plan, plan_projects
from bot.hunter.recipes.projects import NotRun
from bot.hunter.recipes.recipes import Recipe, recipe_id
from bot.hunter.recipes.services import start_command
from bot.hunter.sandbox import environment, toolchains
from bot.hunter.sandbox.checkout import PreparedRepo, Suite
from bot.languages.language import DEPENDENCIES
from bot.languages.project import ROOT
from bot.text.secrets import redact

_MOST_ATTEMPTS = 6
_MOST_AFTER_RED = 2
_DRIFT_AFTER = dt.timedelta(days=7)
_FOLLOWS_A_LOCK = re.compile(r"\b(sync|npm ci|poetry|pipenv|pdm|pnpm|yarn)\b")
_ADVICE = {
    "runner": "Correct these commands",
    "package": "Add what is missing to `setup`",
    "variable": "Give the tests their variables in `verify`",
    "service": "Start the server with `service`, or leave those tests out of `verify`",
    "network": "Tests have no network, so leave those that need it out of `verify`",
    "program": "Install that program on this machine, or leave those tests out of `verify`",
    "time": "Raise `proof_minutes`, or run fewer tests in `verify`",
}


@dataclass(frozen=True)
class Attempt:
    """What came of trying one recipe. Its `run` counts only if there is no `error`."""

    recipe: Recipe
    suite: Suite
    run: Run | None = None
    error: ServiceError | None = None
    seconds: float = 0
    """How long the tests took."""

    @property
    def checks(self) -> Checks | None:
        return self.run.checks if self.run and not self.error else None

    @property
    def passes(self) -> bool:
        return bool(self.checks and self.checks.passed and not self.checks.no_tests)

    @property
    def is_red(self) -> bool:
        return bool(self.checks and not self.checks.passed)


@dataclass
class ProjectTrial:
    """What came of one project, and what its owner should know about how it was run."""

    plan: Plan
    attempt: Attempt
    toolchain: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    """What came of trying a whole repository."""

    projects: Sequence[ProjectTrial]
    not_run: Sequence[NotRun]
    checks: Checks
    """The joined results of the projects that ran."""
    error: ServiceError | None
    """Why a project's tests can't be run, unless another project is red."""

    @property
    def recipe_ids(self) -> list[str]:
        """The recipes that worked, for the next trial to start with."""
        worked = (each for each in self.projects if each.attempt.checks)
        return [recipe_id(each.attempt.recipe, each.plan.recipes) for each in worked]


def try_repository(
    repo: PreparedRepo,
    name: str,
    progress: Callable[[str], None] = lambda text: None,
    worked: Collection[str] = (),
) -> Trial:
    """Installs and tests every project, and leaves `repo` ready to test those that ran again.

    `name` is the repository's name in the settings, and `worked` an earlier trial's `recipe_ids`.
    """
    plans, not_run = plan_projects(repo.root, repo.settings, toolchains.installed)
    projects = []
    for number, plan in enumerate(plans):
        is_first = all(other.language != plan.language for other in plans[:number])
        own_folder = DEPENDENCIES if is_first else f"{DEPENDENCIES}/project-{number + 1}"
        project = _ProjectRunner(repo, plan, name, progress).run(own_folder, worked)
        projects.append(project)
        not_run += _not_run_in(project, is_alone=len(plans) == 1)
    not_run += [
        NotRun(path, "This submodule couldn't be fetched.") for path in repo.missing_submodules
    ]
    ran = [each.attempt for each in projects if each.attempt.checks]
    errors = [each.attempt.error for each in projects if each.attempt.error]
    if not ran and not errors:
        errors = [
            ServiceError(
                not_run[0].reason,
                remedy="Set `verify` for this repository.",
                reason="tests-cannot-start",
            )
        ]
    repo.suites = [each.suite for each in ran]
    runs = [each.run for each in ran if each.run]
    checks = join_runs(repo.suites, runs).checks if runs else Checks(command="", passed=False)
    is_red = any(each.is_red for each in ran)
    return Trial(projects, not_run, checks, errors[0] if errors and not is_red else None)


def _not_run_in(project: ProjectTrial, *, is_alone: bool) -> list[NotRun]:
    attempt, reasons = project.attempt, list(project.attempt.recipe.not_run)
    if attempt.error:
        reasons.append(attempt.error.what.partition("\n")[0].rstrip(":.") + ".")
    elif attempt.checks and attempt.checks.no_tests and not is_alone:
        reasons.append(f"`{attempt.recipe.verify}` ran no tests.")
    if names := list(attempt.suite.unrunnable):
        shown = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
        reasons.append(f"These tests need the internet or a missing program: {shown}.")
    return [NotRun(project.plan.path, reason) for reason in reasons]


class _ProjectRunner:
    """Tries the recipes of one project."""

    def __init__(
        self, repo: PreparedRepo, plan: Plan, name: str, progress: Callable[[str], None]
    ) -> None:
        self.repo, self.plan, self.name = repo, plan, name
        self.progress = progress
        self.suite, self.toolchain = Suite(plan.path), ""
        self.lacks = [
            f"the submodule {path} couldn't be fetched" for path in repo.missing_submodules
        ]
        """How the sandbox differs from what the project asks for. Any of it may turn a test red."""
        self.installed_before = repo.installed
        self.installed_by: tuple[str, str] | None = None
        self.failed_setups: set[tuple[str, str]] = set()

    def run(self, own_folder: str, worked: Collection[str]) -> ProjectTrial:
        plan, first = self.plan, self.plan.recipes[0]
        if not first.verify:
            return ProjectTrial(plan, Attempt(first, self.suite))
        try:
            self._provide_toolchains(own_folder)
        except ServiceError as error:
            return ProjectTrial(plan, Attempt(first, self.suite, error=error))
        self._provide_services()
        attempts = self._try_in_turn(worked)
        best = _best_of(attempts)
        if best.checks:
            self._set_up(best.recipe)  # again, if another recipe's set-up came after it
        if best.is_red and self.lacks:
            best = self._blame(
                best,
                Cause("program", f"tests fail, but {self.lacks[0]}"),
                advice="Mend that, or change the commands",
            )
        notes = [f"{lack[0].upper()}{lack[1:]}." for lack in self.lacks]
        notes += [f"`{text}` was left out, as it runs no tests." for text in best.recipe.left_out]
        if best.recipe.as_of:
            notes.append(
                f"It works only with the packages of {best.recipe.as_of[:10]}, the commit's day."
            )
        return ProjectTrial(plan, best, self.toolchain, notes)

    def say(self, text: str) -> None:
        self.progress(text if self.plan.path == ROOT else f"{self.plan.path}: {text}")

    def _provide_toolchains(self, own_folder: str) -> None:
        env: dict[str, str] = {}
        programs: list[str] = []
        names = []
        for language, request in self.plan.toolchains:
            asked = f", as {request.source} asks for {request.version}" if request.source else ""
            if not request.options[0].programs:
                self.say(f"fetching {language.name}{asked}")
            option = toolchains.provide(self.repo, language, request)
            names.append(f"{language.name} {option.version}")
            self.say(f"using {names[-1]}{asked}")
            if option.is_substitute:
                self.lacks.append(
                    f"{request.source} asks for {language.name} {request.version}, which can't be had"
                )
            env |= language.project_variables(own_folder, option.version)
            programs += language.project_path(own_folder, self.plan.folder)
            if option.programs not in environment.host_path().split(":"):
                programs.append(option.programs)
        self.suite, self.toolchain = (
            replace(self.suite, env=env, programs=programs),
            ", ".join(names),
        )

    def _provide_services(self) -> None:
        available = [each for each in self.plan.services if self.repo.succeeds(each.probe)]
        for service in self.plan.services:
            if service in available:
                self.say(f"starting {service.name} with each run, as its CI does")
            else:
                self.lacks.append(f"its CI starts {service.name}, which the sandbox doesn't have")
        self.repo.name_loopback([each.host for each in available])
        self.suite = replace(self.suite, services=list(map(start_command, available)))

    def _try_in_turn(self, worked: Collection[str]) -> list[Attempt]:
        """Tries recipes until one passes. After a red run, only a few more are worth their time."""
        settings, recipes = self.repo.settings, self.plan.recipes
        deadline = time.monotonic() + (settings.setup_minutes + settings.proof_minutes) * 60
        known = [each for each in recipes if recipe_id(each, recipes) in worked]
        pending = list(dict.fromkeys([*known, *recipes]))
        attempts: list[Attempt] = []
        while pending and len(attempts) < _MOST_ATTEMPTS and time.monotonic() < deadline:
            recipe = pending.pop(0)
            if (recipe.setup, recipe.as_of) in self.failed_setups:
                continue
            attempts.append(attempt := self._attempt(recipe))
            reds = [number for number, each in enumerate(attempts, 1) if each.is_red]
            is_settled = attempt.checks and (
                recipe in known or (attempt.checks.no_tests and not self.plan.has_tests)
            )
            if (
                _best_of(attempts).passes
                or is_settled
                or (attempt.run and attempt.run.checks.timed_out)
            ):
                break
            if reds and len(attempts) - reds[0] >= _MOST_AFTER_RED:
                break
            if not any(each.recipe.as_of for each in attempts) and (dated := self._dated(attempt)):
                pending.insert(0 if attempt.is_red else 1, dated)
                pending = list(dict.fromkeys(pending))
        return attempts

    def _dated(self, attempt: Attempt) -> Recipe | None:
        """Returns the recipe with the packages of the commit's day, if newer ones may be at fault."""
        setup = attempt.recipe.setup
        if (
            not setup
            or _FOLLOWS_A_LOCK.search(setup)
            or not self.plan.language.as_of_variable
            or self.repo.settings.setup
        ):
            return None
        day = dt.datetime.fromisoformat(self.repo.committed_at).astimezone(dt.UTC)
        is_old = dt.datetime.now(dt.UTC) - day > _DRIFT_AFTER
        return (
            replace(attempt.recipe, as_of=f"{day + dt.timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}")
            if is_old
            else None
        )

    def _attempt(self, recipe: Recipe) -> Attempt:
        suite = replace(self.suite, verify=recipe.verify)
        try:
            self._set_up(recipe)
            self.say(f"testing with `{recipe.verify}`, from {recipe.source}")
            with self.repo.checkout() as checkout:
                started = time.monotonic()
                run = run_suite(checkout, suite, self.repo.settings.proof_minutes * 60)
        except ServiceError as error:
            if error.reason != "setup-failed":
                raise
            self.say(error.what.partition("\n")[0].rstrip(":"))
            self.failed_setups.add((recipe.setup, recipe.as_of))
            remedy = f"{error.remedy} {self._settings_to_paste('Correct `setup`, or set `setup_minutes` or `install_env`', recipe)}"
            return Attempt(
                recipe,
                suite,
                error=ServiceError(error.what, remedy=remedy.strip(), reason=error.reason),
            )
        cause, unrunnable = diagnose(run, self.plan.folder)
        suite = replace(suite, unrunnable=unrunnable)
        if run.checks.no_tests and not run.checks.tests:  # Some runners call that an error.
            run = replace(run, checks=run.checks.model_copy(update={"passed": True}))
        attempt = Attempt(
            recipe, suite, without_unrunnable(suite, run), seconds=time.monotonic() - started
        )
        if cause:
            self.say(f"the tests can't run: {cause.line}")
        elif attempt.is_red:
            self.say(f"{len(run.checks.failing) or 'the'} tests fail")
        return self._blame(attempt, cause) if cause else attempt

    def _set_up(self, recipe: Recipe) -> None:
        command = self.plan.setup_command(recipe)
        if self.installed_by == (command, recipe.as_of):
            return
        if self.installed_by:
            self.repo.uninstall(keep=self.installed_before)
        self.installed_by = ("", "failed")
        if recipe.setup:
            dated = f", and the packages of {recipe.as_of[:10]}" if recipe.as_of else ""
            self.say(f"setting up with `{recipe.setup}`{dated}")
        if command:
            env = {self.plan.language.as_of_variable: recipe.as_of} if recipe.as_of else {}
            self.repo.set_up(self.suite, command, env)
        self.installed_by = (command, recipe.as_of)

    def _blame(self, attempt: Attempt, cause: Cause, advice: str = "") -> Attempt:
        """Returns the attempt as one whose tests can't run, with the settings that may mend it."""
        recipe = attempt.recipe
        if cause.name and cause.lack == "variable":
            recipe = replace(recipe, verify=f"export {cause.name}=VALUE && {recipe.verify}")
        elif cause.lack == "package" and cause.name[:1].isalpha():
            install = f"{self.plan.language.add_package} {re.split(r'[./]', cause.name)[0]}"
            recipe = replace(recipe, setup=" && ".join(filter(None, (recipe.setup, install))))
        minutes = self.repo.settings.proof_minutes
        why = (
            f"didn't finish in {minutes * 60:g} seconds"
            if cause.lack == "time"
            else f"can't start the tests ({redact(cause.line)})"
        )
        remedy = self._settings_to_paste(advice or _ADVICE[cause.lack], recipe, cause)
        error = ServiceError(
            f"`{attempt.recipe.verify}` {why}", remedy=remedy, reason="tests-cannot-start"
        )
        return replace(attempt, error=error)

    def _settings_to_paste(self, advice: str, recipe: Recipe, cause: Cause | None = None) -> str:
        settings = {
            "setup": recipe.setup and Suite(self.plan.setup_path).in_folder(recipe.setup),
            "verify": self.suite.in_folder(recipe.verify),
            "service": "THE COMMAND THAT STARTS THE SERVER"
            if cause and cause.lack == "service"
            else "",
        }
        lines = [
            f"{key} = {json.dumps(value, ensure_ascii=False)}"
            for key, value in settings.items()
            if value
        ]
        return "\n".join(
            [f"{advice}, in countersign.toml:", f"[hunt.repos.{json.dumps(self.name)}]", *lines]
        )


def _best_of(attempts: Sequence[Attempt]) -> Attempt:
    """Returns the attempt that says most about the project. Among equals, that is the earliest."""
    reds = [each for each in attempts if each.is_red]
    failed = {_own_name(name) for each in reds[:1] if each.checks for name in each.checks.failing}

    def merit(attempt: Attempt) -> tuple[bool, ...]:
        tests = attempt.checks.tests if attempt.checks else {}
        passed = {_own_name(name) for name, state in tests.items() if state == "passed"}
        # A recipe that passes over a red test hasn't made it green.
        is_green = attempt.passes and all(
            any(name in each for each in passed) for name in failed - passed
        )
        return is_green, attempt.is_red, bool(attempt.error and attempt.run), bool(attempt.error)

    return max(attempts, key=merit)


def _own_name(test: str) -> str:
    """Returns a test's name in a form that is the same under each runner."""
    return re.sub(r"\W+", " ", test)
