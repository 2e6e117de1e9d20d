"""The other repositories: those that are hunted, and those that articles are pushed to."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from bot.admin.doctor.context import (
    ON_ACTIONS,
    SIGN_IN,
    CannotCheck,
    DoctorContext,
    Findings,
    catching_errors,
    failed,
    ok,
    warning,
)
from bot.admin.init.workflows import lacks_environment
from bot.errors import CountersignError, ServiceError
from bot.fixes import record as records
from bot.fixes.access import survey, survey_github
from bot.fixes.repos import RepoEntry
from bot.forge.github.environment import ENVIRONMENT, MOVE_THE_KEY, Environment
from bot.forge.github.inspection import Inspector
from bot.forge.github.owner import Account, owner_token
from bot.forge.github.tokens import ID_VARIABLE, KEY_VARIABLE, Access, App
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.git import Git, default_branch
from bot.schedule.slots import workflow_path
from bot.settings.table import Author
from bot.store.store import BRANCH
from bot.workspace.hosting import github_name

# What git makes up from a machine's name when it has been given no address.
_MADE_UP = re.compile(r"@[^.]+$|\.(local|localdomain|lan|invalid|\(none\))$", re.IGNORECASE)
_SET_AUTHOR = "Set [author] to the name and a verified address of your own account."


@dataclass(frozen=True)
class _Target:
    name: str
    path: Path | None
    branch: str | None
    author: Author
    lands_alone: bool
    hunted: RepoEntry | None = None


def access(exam: DoctorContext) -> Findings:
    for target in _targets(exam):
        yield from (
            catching_errors(_can_land, exam, target.hunted)
            if target.hunted
            else catching_errors(_reach, exam, target)
        )


def leaks(exam: DoctorContext) -> Findings:
    if exam.github.is_private():
        yield ok("the workspace is private")
        return
    yield from catching_errors(_public_state, exam)
    for repo in exam.repos:
        yield from catching_errors(_leak, exam, repo)


def author(exam: DoctorContext) -> Findings:
    for target in _targets(exam):
        yield from catching_errors(_author, exam, target)


def _targets(exam: DoctorContext) -> Iterator[_Target]:
    settings = exam.settings
    for repo in exam.repos:
        given = settings.hunt.for_repo(repo.names).author or settings.author
        path = Path(repo.path) if repo.path else None
        yield _Target(repo.name, path, repo.branch, given, repo.mode != "pr-only", repo)
    for site in (domain.settings for domain in exam.content_domains):
        if site.publish != "off" and site.repository:
            folder = exam.workspace.root / site.repository
            if folder.exists():
                yield _Target(site.repository, folder, site.branch, settings.author, True)
            elif name := github_name(site.repository):
                yield _Target(name, None, site.branch, settings.author, True)


def _can_land(exam: DoctorContext, repo: RepoEntry) -> Findings:
    """Makes the survey that a hunt makes before its agent runs."""
    if repo.path or _app(exam):
        survey(exam.workspace, repo)
    elif exam.keys_are_on_actions:
        if token := owner_token():
            with suppress(ServiceError):  # the owner's token may not reach what the App does
                survey_github(exam.workspace, repo, Account(token).remote(repo.name))
        raise CannotCheck(f"reaching {repo.name} needs the App's key", remedy=ON_ACTIONS)
    else:
        remedy = f"Set {ID_VARIABLE} and {KEY_VARIABLE}, or list a local clone."
        yield failed(f"hunting {repo.name} needs the App", remedy)
        return
    yield ok(f"{repo.name} can be reached")


def _reach(exam: DoctorContext, target: _Target) -> Findings:
    if target.path:
        git = Git(target.path)
        has_branch = bool(git.resolve(f"refs/heads/{target.branch or default_branch(git)}"))
    elif exam.keys_are_on_actions:
        raise CannotCheck(f"reaching {target.name} needs the App's key", remedy=ON_ACTIONS)
    elif app := _app(exam):
        app.token(target.name, Access.WRITE)
        github = _inspector(exam, target)
        if github.about().is_archived:
            yield failed(f"{target.name} is archived", "Unarchive it in its settings.")
            return
        has_branch = not target.branch or github.is_protected(target.branch) is not None
    else:
        remedy = "Try `git push --dry-run` in a clone of it."
        raise CannotCheck(f"{target.name} is reached with git's own credentials", remedy=remedy)
    if has_branch:
        yield ok(f"{target.name} can be reached")
    else:
        message = f"{target.name} has no branch {target.branch or 'with a commit'}"
        yield failed(message, "Name one of its branches.")


def _public_state(exam: DoctorContext) -> Findings:
    for fix in records.undecided(exam.workspace.store.read()):
        if "security" in fix.risks:
            message = (
                f"{fix.id} is an unmerged security fix, stored before the workspace was public"
            )
            yield failed(message, "Make the workspace private, or merge the fix soon.")
    exam.workspace.visibility.refuse_write()
    yield ok("`public = true`: everyone can read the state. Security findings stay out of it")


def _leak(exam: DoctorContext, repo: RepoEntry) -> Findings:
    exam.workspace.visibility.refuse_hunt(repo.name, is_local=bool(repo.path))
    yield ok(f"{repo.name} is public too")


def _author(exam: DoctorContext, target: _Target) -> Findings:
    """Some hosts deploy only a known author's commits, and drop the others in silence."""
    email = target.author.email
    if not email and target.lands_alone:
        message = f"commits land on {target.name} as the bot, and some hosts won't deploy those"
        yield warning(message, _SET_AUTHOR)
    elif not email:
        yield ok("fixes are committed as the bot")
    elif _MADE_UP.search(email):
        yield failed(f"no account can have the address {email}", _SET_AUTHOR)
    elif _is_known(exam, target, email):
        yield ok(f"{email} is known to {target.name}")
    else:
        yield warning(f"{target.name} has no commit by an account with {email}", _SET_AUTHOR)


def _is_known(exam: DoctorContext, target: _Target, email: str) -> bool:
    if target.path:
        return bool(Git(target.path).run("log", "--all", "-1", "-F", "-i", f"--author=<{email}>"))
    return _inspector(exam, target).knows_author(email)


def _app(exam: DoctorContext) -> App | None:
    return exam.hosting.app or App.from_environment()


def _inspector(exam: DoctorContext, target: _Target) -> Inspector:
    if inspector := Inspector.of(target.name, _app(exam)):
        return inspector
    raise CannotCheck(f"there is no token to read {target.name} with", remedy=SIGN_IN)


# JOINED: How the workspace's repository is set up on GitHub.

_INIT = "Run `countersign init --github`."


def app(exam: DoctorContext) -> Findings:
    hosting = exam.workspace.hosting  # the one check that reports why this can't be found
    if not hosting.repository:
        return
    if isinstance(exam.privacy, CountersignError):
        raise exam.privacy
    if not exam.keys_are_on_actions:
        hosting.require_app().token(hosting.repository, Access.WRITE)
        yield ok(f"the App can write to {hosting.repository}")
    elif missing := sorted({ID_VARIABLE, KEY_VARIABLE} - workflow_secret_names(exam)):
        yield failed(f"{hosting.repository} lacks {' and '.join(missing)}", _INIT)
    else:
        yield ok("its id and key are stored in the repository")
        yield from _who_reads_the_key(exam)
        raise CannotCheck("trying its installation needs its key", remedy=ON_ACTIONS)


def workflow_secret_names(exam: DoctorContext) -> set[str]:
    """The names of the secrets and variables that the workflows get."""
    names, environment = exam.stored, _environment(exam)
    return names | environment.secret_names() if environment else names


def _environment(exam: DoctorContext) -> Environment | None:
    """None where the plan has no environments. Only the owner's token can look into one."""
    environment = Environment(Account(owner_token() or ""), exam.github.repository)
    return environment if environment.is_available() else None


def _who_reads_the_key(exam: DoctorContext) -> Findings:
    exposed = "its key is a repository secret, which a workflow on any branch can read"
    if not (environment := _environment(exam)):
        yield ok(f"{exposed}: GitHub's plan has no environment to keep it in")
        return
    default, allowed = exam.github.default_branch(), environment.branches()
    is_inside = KEY_VARIABLE in environment.secret_names()
    if allowed is not None and not any(fnmatchcase(default, pattern) for pattern in allowed):
        yield failed(f"the environment {ENVIRONMENT} refuses {default}, so no job starts", _INIT)
    elif KEY_VARIABLE in exam.stored:
        yield warning(exposed, _INIT if is_inside else MOVE_THE_KEY)
    elif allowed != [default]:
        yield warning(f"branches other than {default} can read its key in {ENVIRONMENT}", _INIT)
    else:
        yield ok(f"its key is in the environment {ENVIRONMENT}, which only {default} can use")
    binding = exam.workspace.binding
    for path in binding.glob(workflow_path("*")) if KEY_VARIABLE not in exam.stored else ():
        if lacks_environment(binding.document(path).text, path):
            remedy = f"Add `environment: {ENVIRONMENT}` to each of its jobs that has secrets."
            yield failed(f"{path} doesn't get the key", remedy)


def labels(exam: DoctorContext) -> Findings:
    present = {name.lower() for name in exam.github.labels()}
    if missing := [name for name in (APPROVE_LABEL, REJECT_LABEL) if name not in present]:
        yield failed(f"the repository lacks {' and '.join(missing)}", _INIT)
    else:
        yield ok(f"{APPROVE_LABEL} and {REJECT_LABEL} exist")


def protection(exam: DoctorContext) -> Findings:
    default = exam.github.default_branch()
    if exam.github.is_protected(default):
        yield ok(f"{default} is protected")
    else:
        yield warning(
            f"{default} isn't protected, so the App's key alone could change it",
            "Require a pull request with one approval, under Settings > Branches. "
            "GitHub's free plan offers that only to public repositories.",
        )
    if exam.github.is_protected(BRANCH):
        yield warning(
            f"{BRANCH} is protected, and every run pushes to it",
            "Make sure that its rules only forbid force pushes and deletion.",
        )


def workflows(exam: DoctorContext) -> Findings:
    disabled = exam.github.disabled_workflows()
    for why in disabled:
        yield failed(why, "Open it in the Actions tab and choose `Enable workflow`.")
    if not disabled:
        yield ok("none is disabled")
