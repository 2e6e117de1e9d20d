"""The files that the owner writes."""

import re
import shutil

from bot.admin.doctor.context import (
    ON_ACTIONS,
    CannotCheck,
    DoctorContext,
    Findings,
    alone,
    failed,
    from_error,
    ok,
    warning,
)
from bot.admin.tasks import unreachable_tasks
from bot.agent.prompts import check_override
from bot.errors import CountersignError, ServiceError
from bot.fixes.repos import REPOS_FILE, read_repos
from bot.forge.protocol import BranchInTheWay
from bot.git import Git
from bot.hunter.sandbox.bubblewrap import require_sandbox
from bot.proposals.patch import require_branchable
from bot.schedule.roles import ROLES
from bot.settings.load import FILE_NAME as SETTINGS_FILE
from bot.tasks import storage
from bot.tasks.task import Task, UnreadableTask
from bot.text.wording import count, suggestion
from bot.workspace.domain import Domain
from bot.workspace.orphans import former_domains

_BINDING_PATHS = (SETTINGS_FILE, REPOS_FILE, "domains/", "prompts/", "todo/locked/")


def branch(exam: DoctorContext) -> Findings:
    """Comes first, because it reads the settings and files that the other checks look at."""
    repository = exam.hosting.repository
    try:
        exam.workspace.refresh()
    except CountersignError as error:
        if not repository or SETTINGS_FILE in error.where:  # the check `app` reports the others
            raise
        what = f"the default branch can't be read, so this disk's copy is checked: {error.what}"
        raise CannotCheck(what, remedy=error.remedy or "Mend `app` first.") from None
    binding = exam.workspace.binding
    if not binding.tip:
        return
    name = binding.tip.branch
    if differing := sorted(path for path in binding.differing if path.startswith(_BINDING_PATHS)):
        message = f"these differ here from {name}, whose copies bind: {', '.join(differing)}"
        yield warning(message, f"Push, pull or switch to {name}.")
    else:
        yield ok(f"what binds is read from {name}")
    if not repository:
        require_branchable(exam.workspace.forge)
    elif isinstance(exam.privacy, bool) and exam.github.has_branch(BranchInTheWay.branch):
        raise BranchInTheWay(repository)


def settings(exam: DoctorContext) -> Findings:
    """They have been read already. What is left is what a schema can't know."""
    parts = ", ".join(sorted(exam.settings.parts))
    if parts:
        yield ok(f"parts: {parts}; time zone: {exam.settings.timezone}")
    else:
        yield warning("`parts` is empty, so nothing runs", "Name evolver, content or hunter there.")
    for name in sorted(set(exam.models.values())):
        exam.settings.model.require_price(name)


def strategies(exam: DoctorContext) -> Findings:
    domains = exam.workspace.domains()
    yield from map(from_error, exam.workspace.misnamed_domains())
    if not domains and exam.settings.parts - {"hunter"}:
        yield warning("there is no domain", "Write domains/NAME/strategy.md.")
    for domain in domains:
        if exam.settings.parts - {"hunter"} or not domain.has_content:
            yield from alone(_strategy, exam, domain)


def tasks(exam: DoctorContext) -> Findings:
    tip = exam.workspace.binding.tip
    if not tip and not exam.workspace.binding.glob("todo/locked/*"):
        return
    try:
        locked = storage.read_locked(exam.workspace)
    except ServiceError as error:
        raise CannotCheck(error.what, remedy="Mend `branch` first.") from None
    unreadable = [task for task in locked.values() if isinstance(task, UnreadableTask)]
    yield from map(from_error, unreadable)
    if readable := {name: task for name, task in locked.items() if isinstance(task, Task)}:
        try:
            moved = former_domains(exam.state)
        except CountersignError:  # the check `state` reports it
            moved = {}
        problems = unreachable_tasks(exam.workspace, readable, moved)
        yield from (warning(problem, "Correct it in todo/locked/.") for problem in problems)
        if not problems and not unreadable:
            yield ok("every locked task can be read")


def prompts(exam: DoctorContext) -> Findings:
    """Only the syntax of an override can be checked without a run's facts."""
    for role in ROLES:
        if role.uses_model:
            yield from alone(_prompt, exam, role.name)


def repos(exam: DoctorContext) -> Findings:
    listed = read_repos(exam.workspace.binding)
    for repo in listed:
        if repo.problem:
            yield failed(repo.problem, f"Mend or remove line {repo.line} of {REPOS_FILE}.")
    if exam.repos:
        yield ok(f"{len(exam.repos)} to hunt")
    elif not listed:
        yield warning("there is nothing to hunt", f"Add a line `URL BRANCH MODE` to {REPOS_FILE}.")

    names, known = [repo.name for repo in exam.repos], [n for repo in listed for n in repo.names]
    for setting, name in exam.settings.hunt.unmatched(known):
        remedy = suggestion(name, names) if names else "List it, or remove the setting."
        yield warning(f"{name} in {setting} matches no line of {REPOS_FILE}", remedy)


def _prompt(exam: DoctorContext, role: str) -> Findings:
    if (override := exam.workspace.prompt_override(role)) is not None:
        check_override(role, override)
        yield ok(f"prompts/{role}.md can be read")


def _strategy(exam: DoctorContext, domain: Domain) -> Findings:
    strategy = domain.strategy(exam.workspace.binding)
    yield ok(f"{domain.name} has {count(len(strategy.rules), 'rule')}")
    for line in strategy.unmarked:
        message = f"{strategy.source}:{line} reads like a rule, but isn't marked as one"
        yield warning(message, "Open the block with ```rule.")


# JOINED: The programs that the work needs.

_LEAST_GIT = (2, 38)
_INSTALL_GIT = "Install git 2.38 or later."


def git(exam: DoctorContext) -> Findings:
    if not shutil.which("git"):
        yield failed("git isn't installed", _INSTALL_GIT)
        return
    version = Git(exam.workspace.root).run("--version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _LEAST_GIT:
        yield warning(f"{version} is too old for some merges", _INSTALL_GIT)
    else:
        yield ok(version)


def sandbox(exam: DoctorContext) -> Findings:
    if exam.keys_are_on_actions:
        raise CannotCheck("the hunt runs on Actions, not on this machine", remedy=ON_ACTIONS)
    require_sandbox()
    yield ok("bubblewrap starts")
