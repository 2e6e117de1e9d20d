"""Sets a workspace up on GitHub: its repository, branches, labels, secrets and App.

Each step checks before it acts, so a second run does only what is left. No push is forced.
"""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.admin.init.apply import Say
from bot.admin.init.register_app import PendingAppKey, await_code
from bot.admin.init.workflows import secrets_read, workflows_lacking_environment
from bot.errors import InputError, ServiceError
from bot.forge.github.owner import (
    ENVIRONMENT,
    MOVE_THE_KEY,
    TOKEN_REMEDY,
    Account,
    Environment,
    Registration,
    apps_page,
    collect_registration,
    owner_token,
    token_from_gh,
)
from bot.forge.github.tokens import ID_VARIABLE, KEY_VARIABLE, Access, App, server_url
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.git import Git, Remote, default_branch
from bot.schedule.roles import models_in_use
from bot.settings.load import FILE_NAME, load_settings
from bot.settings.schema import Settings
from bot.store.branch import BRANCH
from bot.store.index import INDEX_PATH
from bot.store.store import Store
from bot.workspace.hosting import github_name
from bot.workspace.traces import git_traces
from bot.workspace.visibility import WouldLeak

_MODEL_KEY = "ANTHROPIC_API_KEY"
_FEDERATION = "ANTHROPIC_FEDERATION_RULE_ID"
_LABELS = (
    (APPROVE_LABEL, "1a7f37", "With an approving review, lets the gate merge this"),
    (REJECT_LABEL, "cf222e", "Rejects this proposal"),
)


def sign_in() -> Account:
    """Returns the owner's GitHub account, by a token from the environment or from `gh`."""
    token = owner_token() or token_from_gh()
    if not token:
        raise InputError("setting up on GitHub needs your own token", remedy=TOKEN_REMEDY)
    return Account(token)


def is_on_github(root: Path) -> bool:
    return bool(github_name(_origin(root)))


def choose_repository(root: Path, account: Account, named: str | None) -> str:
    """Returns the workspace's repository: the named one, else `origin`, else the folder's name."""
    login, origin = account.login(), _origin(root)
    if not named and (root / FILE_NAME).exists():
        named = load_settings(root / FILE_NAME).github.repository
    if origin:
        cloned = github_name(origin)
        if not cloned or (named and named.lower() != cloned.lower()):
            raise InputError(
                f"its `origin` isn't {named or 'a repository'} on {server_url()}",
                where=str(root),
                remedy="Rename that remote, or set the workspace up in a folder of its own.",
            )
        return named or cloned
    if named:
        return named
    guess = f"{login}/{re.sub(r'[^A-Za-z0-9_.-]+', '-', root.name)}"
    if account.repository(guess):
        raise InputError(
            f"{guess} exists already, and this folder isn't a clone of it",
            remedy="Clone it and run this there, or name one with --repository OWNER/NAME.",
        )
    return guess


@dataclass(frozen=True)
class SecretStore:
    """Stores secrets where only the default branch can read them, if the GitHub plan allows."""

    account: Account
    repository: str
    environment: Environment | None
    """The GitHub environment for secrets. None if the plan has none: the repository holds them."""

    @property
    def settings_page(self) -> str:
        return "settings/environments" if self.environment else "settings/secrets/actions"

    def describe(self) -> str:
        if self.environment:
            return f"Secrets go in the environment {ENVIRONMENT}, for the default branch alone."
        return (
            "GitHub offers no environment here (its Free plan has none for a private repository, "
            "and it takes an admin's token), so secrets go in the repository, "
            "where a workflow on any branch can read them."
        )

    def has(self, name: str) -> bool:
        return self.is_in_environment(name) or self.account.has_secret(self.repository, name)

    def is_in_environment(self, name: str) -> bool:
        return bool(self.environment and name in self.environment.secret_names())

    def is_exposed(self, name: str) -> bool:
        """Whether any branch can read the secret, though the environment could prevent that."""
        return bool(self.environment) and self.account.has_secret(self.repository, name)

    def put(self, name: str, value: str) -> None:
        if self.environment:
            self.environment.put_secret(name, value)
        else:
            self.account.put_secret(self.repository, name, value)


@dataclass
class GitHubSetup:
    """The steps of `init --github`, for one workspace and one repository."""

    root: Path
    settings: Settings
    account: Account
    repository: str
    say: Say
    open_page: Callable[[str], None]
    may_store: Callable[[Sequence[str]], bool]
    """Asks the owner whether keys from the environment may be sent to GitHub."""
    port: int

    def run(self) -> list[str]:
        """Carries out the set-up, and returns the steps that are left for the owner."""
        self._ensure_repository()
        remote, steps = self.account.remote(self.repository), []
        if pull_branch := _push_setup(self.root, remote):
            steps.append(f"Merge the new files: {self._url}/compare/{pull_branch}?expand=1")
        self.say(f"Pushed to {self._url}.")
        for label in _LABELS:
            self.account.ensure_label(self.repository, *label)
        _ensure_state_branch(self.root, remote)
        self.say(f"The labels and the branch {BRANCH} are in place.")
        found = self.account.send("read the repository", "GET", f"/repos/{self.repository}")
        environment = Environment(self.account, self.repository)
        is_offered = environment.limit_to(found["default_branch"])
        store = SecretStore(self.account, self.repository, environment if is_offered else None)
        self.say(store.describe())
        steps += self._store_keys(store)
        install = self._ensure_app(store)  # last, since the App's id enables the workflows
        steps += self._remove_exposed_key(store, is_merged=not pull_branch)
        if self.account.variable(self.repository, _FEDERATION):
            subject = f"repo:{self.repository}:environment:{ENVIRONMENT}"
            steps.append(f"Have your federation rule accept the subject {subject}")
        protect = f"{self._url}/settings/branches"
        return [
            f"Install the App on this repository and each hunted one: {install}",
            f"Protect the default branch with one required review: {protect}",
            *steps,
        ]

    @property
    def _url(self) -> str:
        return f"{server_url()}/{self.repository}"

    def _ensure_repository(self) -> None:
        found = self.account.repository(self.repository)
        if not found:
            self.account.create_private_repository(self.repository)
            self.say(f"Created the private repository {self._url}.")
        elif not found["private"] and not self.settings.public:
            raise WouldLeak(
                "this repository is public, so everyone could read your notes, drafts and figures. "
                "Nothing was pushed",
                where=self.repository,
                remedy=f"Make it private, or accept that with `public = true` in {FILE_NAME}.",
                reason="public-workspace",
            )
        if not _origin(self.root):
            Git(self.root).run("remote", "add", "origin", f"{self._url}.git")

    def _store_keys(self, store: SecretStore) -> list[str]:
        """Stores this shell's keys as secrets, and returns any step that is left for the owner.

        A secret that is there already stays, since this shell's value may be the older one.
        """
        uses_model = bool(models_in_use(self.settings))
        names = secrets_read(self.settings)
        here = {name: value for name in names if (value := os.environ.get(name, "").strip())}
        if not uses_model:
            here.pop(_MODEL_KEY, None)
        new = [name for name in here if not store.has(name)]
        if kept := [name for name in here if name not in new]:
            self.say(f"Kept the secrets that were there already: {', '.join(kept)}.")
        if new and self.may_store(new):
            for name in new:
                store.put(name, here[name])
        if uses_model and not store.has(_MODEL_KEY):
            return [f"Add the secret {_MODEL_KEY}: {self._url}/{store.settings_page}"]
        return []

    def _ensure_app(self, store: SecretStore) -> str:
        """Creates the App if needed, stores its key, and returns the page that installs it."""
        account, repository = self.account, self.repository
        owner = repository.partition("/")[0]
        organisation = owner if account.is_organisation(owner) else None
        pending = PendingAppKey(repository)
        app = pending.load()
        if not app and store.has(KEY_VARIABLE) and account.variable(repository, ID_VARIABLE):
            self._copy_key_into_environment(store)
            self.say("Kept the App that it has already.")
            return apps_page(organisation)
        if not app and (given := App.from_environment()):
            app = Registration(given.id, os.environ[KEY_VARIABLE])
            self.say(f"Using the App that {ID_VARIABLE} and {KEY_VARIABLE} name.")
        if not app:
            code = await_code(repository, organisation, self.port, self.open_page)
            app = collect_registration(code)
            pending.save(app)
        try:
            store.put(KEY_VARIABLE, app.key)
            account.put_variable(repository, ID_VARIABLE, app.id)
        except ServiceError:
            if pending.load():
                self.say(f"The App's key is safe in {pending.path}. Run this again to store it.")
            raise
        pending.delete()
        self.say(f"Stored the secret {KEY_VARIABLE} and the variable {ID_VARIABLE}.")
        return f"{app.page}/installations/new" if app.page else apps_page(organisation)

    def _copy_key_into_environment(self, store: SecretStore) -> None:
        """Stores this shell's App key in the GitHub environment, once the key is seen to work.

        The repository's copy can't be moved there, since GitHub never gives a secret back.
        """
        if store.is_exposed(KEY_VARIABLE) and (given := App.from_environment()):
            if given.id != self.account.variable(self.repository, ID_VARIABLE):
                self.say(f"This shell's {ID_VARIABLE} names another App, so its key isn't used.")
                return
            given.token(self.repository, Access.READ)
            store.put(KEY_VARIABLE, os.environ[KEY_VARIABLE])

    def _remove_exposed_key(self, store: SecretStore, *, is_merged: bool) -> list[str]:
        """Deletes the repository's copy of the App's key once no workflow needs that copy.

        Returns the steps that are left for the owner.
        """
        if not store.environment:
            return []
        outside = workflows_lacking_environment(self.root)
        advice = f"Add `environment: {ENVIRONMENT}` to each job with secrets"
        steps = [f"{advice} in {path}" for path in outside]
        if store.is_exposed(KEY_VARIABLE):
            if not store.is_in_environment(KEY_VARIABLE):
                steps.append(f"Any branch can still read the App's key. {MOVE_THE_KEY}")
            elif outside or not is_merged:
                steps.append("Then run this again, to take the App's key from other branches")
            else:
                self.account.delete_secret(self.repository, KEY_VARIABLE)
                self.say(f"Moved {KEY_VARIABLE} into the environment.")
        if exposed := ", ".join(filter(store.is_exposed, secrets_read(self.settings))):
            page = f"{self._url}/{store.settings_page}"
            steps.append(f"Move {exposed} from the repository's secrets to the environment: {page}")
        return steps


def _push_setup(root: Path, remote: Remote) -> str | None:
    """Pushes to the default branch. If that needs a pull request, returns the branch for one."""
    git = Git(root, remote)
    branch = git.run("branch", "--show-current")
    listing = git.run("ls-remote", "--symref", remote.url, "HEAD")
    if not listing and (own := default_branch(git)) != branch:
        # An empty repository makes its first branch the default.
        git.run("push", "--quiet", remote.url, f"refs/heads/{own}")
        listing = git.run("ls-remote", "--symref", remote.url, "HEAD")
    default = re.match(r"ref: refs/heads/(\S+)\s+HEAD\n(\w+)", listing)
    if default and git.attempt("merge-base", "--is-ancestor", "HEAD", default[2]).returncode == 0:
        return None

    pull_branch = f"countersign-setup-{git.run('rev-parse', '--short', 'HEAD')}"
    targets = [branch]
    if default:
        targets = [branch, pull_branch] if branch == default[1] else [pull_branch]
    for target in targets:
        pushed = git.attempt("push", "--quiet", remote.url, f"HEAD:refs/heads/{target}")
        if pushed.returncode == 0:
            # Set the upstream by hand, since the push used an address and not the remote's name.
            git.run("update-ref", f"refs/remotes/origin/{target}", "HEAD")
            if target == branch:
                git.attempt("branch", f"--set-upstream-to=origin/{branch}")
            return pull_branch if target == pull_branch else None
    failure = git.failure("push", pushed)
    failure.remedy = TOKEN_REMEDY
    raise failure


def _ensure_state_branch(root: Path, remote: Remote) -> None:
    """Pushes the local state branch, or a new one, unless the remote has a state branch."""
    git = Git(root, remote)
    if git.run("ls-remote", remote.url, f"refs/heads/{BRANCH}"):
        return
    if git.resolve(f"refs/heads/{BRANCH}"):  # a local workspace brings its history along
        git.run("push", "--quiet", remote.url, f"refs/heads/{BRANCH}")
        return
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(
            Path(scratch, "state"), remote, show_files=False, traces=lambda: git_traces(remote)
        )
        store.transact("Start the state", lambda s: s.write(INDEX_PATH, s.index.to_json()))


def _origin(root: Path) -> str:
    if not (root / ".git").exists():
        return ""
    return Git(root).attempt("config", "remote.origin.url").stdout.decode().strip()
