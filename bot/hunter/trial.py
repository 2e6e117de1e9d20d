"""Sets up each project of a repository and runs its tests, trying its recipes until one works."""

import datetime as dt
import json
import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from bot.errors import CountersignError, InputError, ServiceError
from bot.fixes.proof_result import Checks
from bot.hunter.attempts import Attempt, best_attempt, next_recipe
from bot.hunter.proof.causes import Cause, diagnose
from bot.hunter.proof.suites import join_runs, run_suite, without_unrunnable
from bot.hunter.recipes.plans import Plan, plan_projects
from bot.hunter.recipes.projects import NotRun, folders_passed_over
from bot.hunter.recipes.recipes import Recipe, recipe_id
from bot.hunter.recipes.services import start_command
from bot.hunter.sandbox import environment, toolchains
from bot.hunter.sandbox.checkout import PreparedRepo, Suite
from bot.languages.language import DEPENDENCIES
from bot.languages.project import ROOT
from bot.text.secrets import redact

Progress = Callable[[str], None]

_CANNOT_START = "tests-cannot-start"
_NO_CHECKS = Checks(command="", passed=False)
_DRIFT_AFTER = dt.timedelta(days=7)
_MOST_NAMED = 3
_ADVICE = {
    "runner": "Correct these commands",
    "package": "Add what is missing to `setup`",
    "variable": "Give the tests their variables in `verify`",
    "service": "Start the server with `service`, or leave those tests out of `verify`",
    "network": "Tests have no network, so leave those that need it out of `verify`",
    "program": "Give this machine what it lacks, or leave those tests out of `verify`",
    "time": "Raise `proof_minutes`, or run fewer tests in `verify`",
}


@dataclass(frozen=True)
class ProjectTrial:
    """What came of one project, and what its owner should know about how it was run."""

    plan: Plan
    attempt: Attempt
    toolchain: str = ""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Trial:
    """What came of trying a whole repository."""

    projects: Sequence[ProjectTrial]
    not_run: Sequence[NotRun]
    checks: Checks
    """The joined results of the projects that ran."""
    error: CountersignError | None
    """Why a project's tests can't be run. It is left to `not_run` if another project is red."""

    @property
    def recipe_ids(self) -> list[str]:
        """The recipes that worked, for the next trial to start with."""
        ran = ((each.attempt.recipe, each.plan) for each in self.projects if each.attempt.checks)
        return [recipe_id(recipe, plan.recipes) for recipe, plan in ran if not recipe.as_of]


def try_repository(
    repo: PreparedRepo,
    name: str,
    progress: Progress = lambda text: None,
    worked: Collection[str] = (),
) -> Trial:
    """Installs and tests every project, and leaves `repo` ready to test those that ran again.

    `name` is the repository's name in the settings, and `worked` an earlier trial's `recipe_ids`.
    """
    try:
        plans, not_run = plan_projects(repo.root, repo.settings, toolchains.installed)
    except InputError as unknown:
        return Trial([], [], _NO_CHECKS, unknown)
    projects = []
    for number, plan in enumerate(plans):
        is_first = all(other.project.language != plan.project.language for other in plans[:number])
        own_folder = DEPENDENCIES if is_first else f"{DEPENDENCIES}/project-{number + 1}"
        projects.append(_ProjectRunner(repo, plan, name, progress).run(own_folder, worked))
        not_run += _not_run_in(projects[-1], is_alone=len(plans) == 1)
    not_run += [
        NotRun(path, "This submodule couldn't be fetched.") for path in repo.missing_submodules
    ]
    ran = [each.attempt for each in projects if each.attempt.checks]
    errors = [each.attempt.error for each in projects if each.attempt.error]
    if not ran:
        remedy = "Set `verify` for this repository in countersign.toml."
        why = " ".join(each for plan in plans for each in plan.recipes[0].not_run)
        error = errors[0] if errors else ServiceError(why, remedy=remedy, reason=_CANNOT_START)
        return Trial(projects, not_run, _NO_CHECKS, error)
    repo.suites = [each.suite for each in ran]
    checks = join_runs(repo.suites, [each.run for each in ran if each.run]).checks
    return Trial(projects, not_run, checks, errors[0] if errors and checks.passed else None)


def _not_run_in(project: ProjectTrial, *, is_alone: bool) -> list[NotRun]:
    attempt, plan = project.attempt, project.plan
    reasons = list(attempt.recipe.not_run)
    if attempt.error:
        reasons.append(attempt.error.what.partition("\n")[0].rstrip(":.") + ".")
    elif attempt.checks and attempt.checks.no_tests and not is_alone:
        reasons.append(f"`{attempt.recipe.verify}` ran no tests.")
    if attempt.checks and (day := attempt.recipe.as_of[:10]):
        reasons.append(f"Today's packages didn't work, so the tests ran with those of {day}.")
    if names := list(attempt.suite.unrunnable):
        more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
        shown = ", ".join(names[:_MOST_NAMED])
        reasons.append(f"These tests need the internet or a missing program: {shown}{more}.")
    is_detected = attempt.passes and not plan.is_owners
    passed_over = (
        folders_passed_over(plan.project, attempt.checks.tests)
        if attempt.checks and is_detected
        else []
    )
    return [*(NotRun(plan.path, reason) for reason in reasons), *passed_over]


class _ProjectRunner:
    """Tries the recipes of one project."""

    def __init__(self, repo: PreparedRepo, plan: Plan, name: str, progress: Progress) -> None:
        self.repo, self.plan, self.name, self.progress = repo, plan, name, progress
        self.suite, self.toolchain = Suite(plan.path), ""
        self.lacks = {
            f"the submodule {path} couldn't be fetched": re.escape(path.rpartition("/")[2])
            for path in repo.missing_submodules
        }
        """What the sandbox lacks, each with a pattern for the output of a run that it made red."""
        self.installed_before = repo.installed
        self.installed_by: tuple[str, str] | None = None

    def run(self, own_folder: str, worked: Collection[str]) -> ProjectTrial:
        untried = Attempt(self.plan.recipes[0], self.suite)
        if not untried.recipe.verify:
            return ProjectTrial(self.plan, untried)
        try:
            self._provide_toolchains(own_folder)
        except ServiceError as error:
            return ProjectTrial(self.plan, replace(untried, error=error))
        self._provide_services()
        best = best_attempt(self._try_in_turn(worked))
        if best.checks:
            self._set_up(best.recipe)  # again, if another recipe's set-up came after it
        if best.run and best.is_red:
            log = best.run.log
            if suspects := [lack for lack, sign in self.lacks.items() if re.search(sign, log)]:
                best = self._blame(best, Cause("program", f"some fail, but {suspects[-1]}"))
        notes = [f"{lack[0].upper()}{lack[1:]}." for lack in self.lacks]
        notes += [f"`{text}` was left out, as it isn't a test." for text in best.recipe.left_out]
        return ProjectTrial(self.plan, best, self.toolchain, notes)

    def _say(self, text: str) -> None:
        self.progress(text if self.plan.path == ROOT else f"{self.plan.path}: {text}")

    def _provide_toolchains(self, own_folder: str) -> None:
        env: dict[str, str] = {}
        programs: list[str] = []
        names = []
        for language, request in self.plan.toolchains:
            asked = f"{request.source} asks for {language.name} {request.version}"
            if not request.options[0].programs:
                self._say(f"fetching {language.name} {request.options[0].version}".strip())
            option = toolchains.provide(self.repo, language, request)
            names.append(f"{language.name} {option.version}")
            self._say(f"using {names[-1]}" + (f" ({asked})" if request.source else ""))
            if option.is_substitute:
                self.lacks[f"{names[-1]} was used, as {request.version} can't be had"] = ""
            env |= language.project_variables(own_folder, option.version)
            programs += language.project_path(own_folder, self.plan.project.folder)
            if option.programs not in environment.host_path().split(":"):
                programs.append(option.programs)
        self.suite = replace(self.suite, env=env, programs=programs)
        self.toolchain = ", ".join(names)

    def _provide_services(self) -> None:
        available = [each for each in self.plan.services if self.repo.succeeds(each.probe)]
        for service in self.plan.services:
            if service in available:
                self._say(f"starting {service.name} for each run, as its CI does")
            else:
                lack = f"its CI starts {service.name}, which the sandbox doesn't have"
                self.lacks[lack] = "(?i)connect|refused|timed out"
        self.repo.name_loopback([each.host for each in available])
        self.suite = replace(self.suite, services=list(map(start_command, available)))

    def _try_in_turn(self, worked: Collection[str]) -> list[Attempt]:
        """Tries recipes until one passes, starting with the one that worked last time."""
        settings, recipes = self.repo.settings, self.plan.recipes
        deadline = time.monotonic() + (settings.setup_minutes + settings.proof_minutes) * 60
        known = [each for each in recipes if recipe_id(each, recipes) in worked]
        attempts = [self._attempt([*known, *recipes][0])]
        checks = attempts[0].checks
        if attempts[0].passes or (
            checks and (known or (checks.no_tests and not self.plan.project.tests))
        ):
            return attempts
        as_of = self._time_of_old_commit()
        while time.monotonic() < deadline and (recipe := next_recipe(recipes, attempts, as_of)):
            attempts.append(self._attempt(recipe))
        return attempts

    def _time_of_old_commit(self) -> str:
        """Returns the commit's time, if set-up can be told to take the packages of that time."""
        made = dt.datetime.fromisoformat(self.repo.committed_at).astimezone(dt.UTC)
        can_be_told = self.plan.project.language.as_of_variable and self.repo.settings.setup is None
        is_old = dt.datetime.now(dt.UTC) - made > _DRIFT_AFTER
        return f"{made:%Y-%m-%dT%H:%M:%SZ}" if can_be_told and is_old else ""

    def _attempt(self, recipe: Recipe) -> Attempt:
        suite = replace(self.suite, verify=recipe.verify)
        try:
            self._set_up(recipe)
        except ServiceError as error:
            self._say(error.what.partition("\n")[0].rstrip(":").lower())
            advice = "Correct `setup`, or set `setup_minutes` or `install_env`"
            error.remedy = f"{error.remedy} {self._settings_to_paste(advice, recipe)}".strip()
            return Attempt(recipe, suite, error=error)
        self._say(f"testing with `{recipe.verify}`, from {recipe.source}")
        with self.repo.checkout() as checkout:
            started = time.monotonic()
            run = run_suite(checkout, suite, self.repo.settings.proof_minutes * 60)
            seconds = time.monotonic() - started
        cause, unrunnable = diagnose(
            run, self.plan.project.folder, may_skip=not recipe.has_several_suites
        )
        if run.checks.no_tests and not run.checks.tests:  # Some runners call that an error.
            run = replace(run, checks=run.checks.model_copy(update={"passed": True}))
        suite = replace(suite, unrunnable=unrunnable)
        attempt = Attempt(recipe, suite, without_unrunnable(suite, run), seconds=seconds)
        if cause:
            self._say(f"the tests can't run: {cause.line}")
            return self._blame(attempt, cause)
        if not attempt.passes:
            self._say("tests fail" if attempt.is_red else "no test ran")
        return attempt

    def _set_up(self, recipe: Recipe) -> None:
        command = self.plan.setup_command(recipe)
        if self.installed_by == (command, recipe.as_of):
            return
        if self.installed_by:
            self.repo.uninstall(keep=self.installed_before)
        self.installed_by = ("", "a set-up that failed")
        if recipe.setup:
            dated = f", and the packages of {recipe.as_of[:10]}" if recipe.as_of else ""
            self._say(f"setting up with `{recipe.setup}`{dated}")
        if command:
            variable = self.plan.project.language.as_of_variable
            self.repo.set_up(self.suite, command, {variable: recipe.as_of} if recipe.as_of else {})
        self.installed_by = (command, recipe.as_of)

    def _blame(self, attempt: Attempt, cause: Cause) -> Attempt:
        """Returns the attempt as one whose tests can't run, with the settings that may mend it."""
        recipe, why = attempt.recipe, f"can't start the tests ({redact(cause.line)})"
        if cause.lack == "time":
            why = f"didn't finish in {self.repo.settings.proof_minutes * 60:g} seconds"
        elif cause.lack == "variable" and cause.name:
            recipe = replace(recipe, verify=f"export {cause.name}=VALUE && {recipe.verify}")
        elif cause.lack == "package" and (package := re.match(r"(@[\w-]+/)?\w[\w-]*", cause.name)):
            install = f"{self.plan.project.language.add_package} {package[0]}"
            recipe = replace(recipe, setup=" && ".join(filter(None, (recipe.setup, install))))
        remedy = self._settings_to_paste(_ADVICE[cause.lack], recipe)
        if cause.lack == "service":
            remedy += '\nservice = "THE COMMAND THAT STARTS THE SERVER"'
        error = ServiceError(
            f"`{attempt.recipe.verify}` {why}", remedy=remedy, reason=_CANNOT_START
        )
        return replace(attempt, cause=cause, error=error)

    def _settings_to_paste(self, advice: str, recipe: Recipe) -> str:
        setup = recipe.setup and Suite(self.plan.setup_path).in_folder(recipe.setup)
        name, setup, verify = (
            json.dumps(text, ensure_ascii=False)
            for text in (self.name, setup, self.suite.in_folder(recipe.verify))
        )
        table = f"[hunt.repos.{name}]\nsetup = {setup}\nverify = {verify}"
        return f"{advice}, in countersign.toml:\n{table}"
