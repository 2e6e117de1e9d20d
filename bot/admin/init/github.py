"""Puts a workspace on GitHub. Each step looks before it acts, so a second run does what is left."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bot.admin.init.apply import Say
from bot.admin.init.register_app import PendingAppKey, await_code
from bot.admin.init.workflows import outside_the_environment, secrets_read
from bot.errors import InputError, ServiceError
from bot.forge.github.environment import ENVIRONMENT, MOVE_THE_KEY, Environment
from bot.forge.github.owner import (
    TOKEN_REMEDY,
    Account,
    Registration,
    apps_page,
    owner_token,
    redeem,
    token_from_gh,
)
from bot.forge.github.tokens import ID_VARIABLE, KEY_VARIABLE, Access, App, server_url
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.git import DEFAULT_BRANCH_KEY, Git, Remote, default_branch
from bot.schedule.roles import models_in_use
from bot.settings.load import FILE_NAME, load_settings
from bot.settings.schema import Settings
from bot.store.index import INDEX_PATH
from bot.store.store import BRANCH, Store
from bot.workspace.hosting import github_name
from bot.workspace.traces import git_traces
from bot.workspace.visibility import WouldLeak

# JOINED: Stores a workspace's secrets where only the default branch can read them, if the plan allo


@dataclass(frozen=True)
class SecretStore:
    account: Account
    repository: str
    environment: Environment | None
    """None where the plan has none, so that secrets are the repository's."""

    @classmethod
    def open(cls, account: Account, repository: str, default_branch: str) -> Self:
        environment = Environment(account, repository)
        return cls(
            account, repository, environment if environment.limit_to(default_branch) else None
        )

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
        return self.is_limited(name) or self.account.has_secret(self.repository, name)

    def is_limited(self, name: str) -> bool:
        """Whether the secret is in the environment."""
        return bool(self.environment and name in self.environment.secret_names())

    def is_exposed(self, name: str) -> bool:
        """Whether any branch can read the secret, though the environment could prevent that."""
        return bool(self.environment) and self.account.has_secret(self.repository, name)

    def put(self, name: str, value: str) -> None:
        if self.environment:
            self.environment.put_secret(name, value)
        else:
            self.account.put_secret(self.repository, name, value)


# JOINED: Settles a workspace's default branch, and pushes its two branches. Nothing is ever forced.


def choose_default_branch(root: Path, ask: Callable[[str, str], str]) -> str | None:
    """The default branch of an existing repository: known, or asked for. None if it has none."""
    git = Git(root)
    if not (root / ".git").exists() or not git.run("for-each-ref", "refs/heads"):
        return None
    try:
        return default_branch(git)
    except InputError:
        named = ask("Which branch is this repository's default?", "")
        if not named or not git.resolve(f"refs/heads/{named}"):
            raise
        return named


def record_default_branch(root: Path, chosen: str | None) -> str:
    """Records the branch, which in a new repository is its only one, and gives its name."""
    git = Git(root)
    branch = chosen or default_branch(git)
    git.run("config", DEFAULT_BRANCH_KEY, branch)
    return branch


def push_setup(root: Path, remote: Remote) -> str | None:
    """Pushes to the default branch. If that takes a pull request, gives the branch for one."""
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

    aside = f"countersign-setup-{git.run('rev-parse', '--short', 'HEAD')}"
    targets = [branch]
    if default:
        targets = [branch, aside] if branch == default[1] else [aside]
    for target in targets:
        pushed = git.attempt("push", "--quiet", remote.url, f"HEAD:refs/heads/{target}")
        if pushed.returncode == 0:
            # As `push --set-upstream` would, had it gone by the remote's name.
            git.run("update-ref", f"refs/remotes/origin/{target}", "HEAD")
            if target == branch:
                git.attempt("branch", f"--set-upstream-to=origin/{branch}")
            return aside if target == aside else None
    failure = git.failure("push", pushed)
    failure.remedy = TOKEN_REMEDY
    raise failure


def ensure_state(root: Path, remote: Remote) -> None:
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


_MODEL_KEY = "ANTHROPIC_API_KEY"
_FEDERATION = "ANTHROPIC_FEDERATION_RULE_ID"
_LABELS = (
    (APPROVE_LABEL, "1a7f37", "With an approving review, lets the gate merge this"),
    (REJECT_LABEL, "cf222e", "Rejects this proposal"),
)


def sign_in() -> Account:
    token = owner_token() or token_from_gh()
    if not token:
        raise InputError("setting up on GitHub needs your own token", remedy=TOKEN_REMEDY)
    return Account(token)


def is_on_github(root: Path) -> bool:
    return bool(github_name(_origin(root)))


def choose_repository(root: Path, account: Account, named: str | None) -> str:
    """The one named, else that of `origin`, else a new one called after the folder."""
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


@dataclass
class GitHubSetup:
    root: Path
    settings: Settings
    account: Account
    repository: str
    say: Say
    visit: Callable[[str], None]
    may_store: Callable[[Sequence[str]], bool]
    """Asked before keys from the environment are sent to GitHub."""
    port: int = 0

    def run(self) -> list[str]:
        """Gives what is left for the owner to do."""
        self._ensure_repository()
        remote, left = self.account.remote(self.repository), []
        if aside := push_setup(self.root, remote):
            left.append(f"Merge the new files: {self._home}/compare/{aside}?expand=1")
        self.say(f"Pushed to {self._home}.")
        for label in _LABELS:
            self.account.ensure_label(self.repository, *label)
        ensure_state(self.root, remote)
        self.say(f"The labels and the branch {BRANCH} are in place.")
        found = self.account.send("read the repository", "GET", f"/repos/{self.repository}")
        store = SecretStore.open(self.account, self.repository, found["default_branch"])
        self.say(store.describe())
        left += self._store_keys(store)
        install = self._ensure_app(store)  # last, since its variable sets the workflows going
        left += self._close_exposed(store, is_merged=not aside)
        if self.account.variable(self.repository, _FEDERATION):
            subject = f"repo:{self.repository}:environment:{ENVIRONMENT}"
            left.append(f"Have your federation rule accept the subject {subject}")
        protect = f"{self._home}/settings/branches"
        return [
            f"Install the App on this repository and each hunted one: {install}",
            f"Protect the default branch with one required review: {protect}",
            *left,
        ]

    @property
    def _home(self) -> str:
        return f"{server_url()}/{self.repository}"

    def _ensure_repository(self) -> None:
        found = self.account.repository(self.repository)
        if not found:
            self.account.create_private_repository(self.repository)
            self.say(f"Created the private repository {self._home}.")
        elif not found["private"] and not self.settings.public:
            raise WouldLeak(
                "this repository is public, so everyone could read your notes, drafts and figures. "
                "Nothing was pushed",
                where=self.repository,
                remedy=f"Make it private, or accept that with `public = true` in {FILE_NAME}.",
                reason="public-workspace",
            )
        if not _origin(self.root):
            Git(self.root).run("remote", "add", "origin", f"{self._home}.git")

    def _store_keys(self, store: SecretStore) -> list[str]:
        """A secret that is there already stays: this shell's may be the older one."""
        uses_model = bool(models_in_use(self.settings))
        names = set(secrets_read(self.settings)) - {KEY_VARIABLE}
        here = {
            name: value for name in sorted(names) if (value := os.environ.get(name, "").strip())
        }
        if not uses_model:
            here.pop(_MODEL_KEY, None)
        new = [name for name in here if not store.has(name)]
        if kept := [name for name in here if name not in new]:
            self.say(f"Kept the secrets that were there already: {', '.join(kept)}.")
        if new and self.may_store(new):
            for name in new:
                store.put(name, here[name])
        if uses_model and not store.has(_MODEL_KEY):
            return [f"Add the secret {_MODEL_KEY}: {self._home}/{store.settings_page}"]
        return []

    def _ensure_app(self, store: SecretStore) -> str:
        """Gives the page on which it is installed."""
        account, repository = self.account, self.repository
        owner = repository.partition("/")[0]
        organisation = owner if account.is_organisation(owner) else None
        keeping = PendingAppKey(repository)
        app = keeping.held()
        if not app and store.has(KEY_VARIABLE) and account.variable(repository, ID_VARIABLE):
            self._copy_key_into_environment(store)
            self.say("Kept the App that it has already.")
            return apps_page(organisation)
        if not app and (given := App.from_environment()):
            app = Registration(given.id, os.environ[KEY_VARIABLE])
            self.say(f"Using the App that {ID_VARIABLE} and {KEY_VARIABLE} name.")
        if not app:
            app = redeem(await_code(repository, organisation, self.port, self.visit))
            keeping.hold(app)
        try:
            store.put(KEY_VARIABLE, app.key)
            account.put_variable(repository, ID_VARIABLE, app.id)
        except ServiceError:
            if keeping.held():
                self.say(f"The App's key is safe in {keeping.path}. Run this again to store it.")
            raise
        keeping.release()
        self.say(f"Stored the secret {KEY_VARIABLE} and the variable {ID_VARIABLE}.")
        return f"{app.page}/installations/new" if app.page else apps_page(organisation)

    def _copy_key_into_environment(self, store: SecretStore) -> None:
        """Stores this shell's key, once it is seen to work: GitHub never gives a secret back."""
        if store.is_exposed(KEY_VARIABLE) and (given := App.from_environment()):
            if given.id != self.account.variable(self.repository, ID_VARIABLE):
                self.say(f"This shell's {ID_VARIABLE} names another App, so its key isn't used.")
                return
            given.token(self.repository, Access.READ)
            store.put(KEY_VARIABLE, os.environ[KEY_VARIABLE])

    def _close_exposed(self, store: SecretStore, *, is_merged: bool) -> list[str]:
        """Deletes the repository's copy of the App's key, once no workflow needs it."""
        if not store.environment:
            return []
        outside = outside_the_environment(self.root)
        left = [
            f"Add `environment: {ENVIRONMENT}` to each job with secrets in {p}" for p in outside
        ]
        if store.is_exposed(KEY_VARIABLE):
            if not store.is_limited(KEY_VARIABLE):
                left.append(f"Any branch can still read the App's key. {MOVE_THE_KEY}")
            elif outside or not is_merged:
                left.append("Then run this again, to take the App's key from other branches")
            else:
                self.account.delete_secret(self.repository, KEY_VARIABLE)
                self.say(f"Moved {KEY_VARIABLE} into the environment.")
        others = sorted(set(secrets_read(self.settings)) - {KEY_VARIABLE})
        if exposed := ", ".join(filter(store.is_exposed, others)):
            page = f"{self._home}/{store.settings_page}"
            left.append(f"Move {exposed} from the repository's secrets to the environment: {page}")
        return left


def _origin(root: Path) -> str:
    if not (root / ".git").exists():
        return ""
    return Git(root).attempt("config", "remote.origin.url").stdout.decode().strip()
