"""Puts a workspace on GitHub. Each step looks before it acts, so a second run does what is left."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from bot.errors import InputError, ServiceError
from bot.forge.github.manifest import Registration, apps_page, redeem
from bot.forge.github.owner import TOKEN_REMEDY, Account, owner_token, token_from_gh
from bot.forge.github.tokens import ID_VARIABLE, KEY_VARIABLE, App, server_url
from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.git import Git
from bot.ops.init.apply import Say
from bot.ops.init.branches import ensure_state, push_setup
from bot.ops.init.keeping import Keeping
from bot.ops.init.page import await_code
from bot.ops.init.workflows import secrets_read
from bot.settings.load import FILE_NAME, load_settings
from bot.settings.schema import ModelRole, Settings
from bot.store.store import BRANCH
from bot.workspace.hosting import github_name

_MODEL_KEY = "ANTHROPIC_API_KEY"
_LABELS = (
    (APPROVE_LABEL, "1a7f37", "With an approving review, lets the gate merge this"),
    (REJECT_LABEL, "cf222e", "Rejects this proposal"),
)


def sign_in() -> Account:
    token = owner_token() or token_from_gh()
    if not token:
        raise InputError("setting up on GitHub needs your own token", remedy=TOKEN_REMEDY)
    return Account(token)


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
class Setup:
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
        left = self._ensure_repository()
        remote = self.account.remote(self.repository)
        if aside := push_setup(self.root, remote):
            left.append(f"Merge the new files: {self._home}/compare/{aside}?expand=1")
        self.say(f"Pushed to {self._home}.")
        for label in _LABELS:
            self.account.ensure_label(self.repository, *label)
        ensure_state(self.root, remote)
        self.say(f"The labels and the branch {BRANCH} are in place.")
        left += self._store_keys()
        install = self._ensure_app()  # last, since its variable sets the workflows going
        protect = f"{self._home}/settings/branches"
        return [
            f"Install the App on this repository and each hunted one: {install}",
            f"Protect the default branch with one required review: {protect}",
            *left,
        ]

    @property
    def _home(self) -> str:
        return f"{server_url()}/{self.repository}"

    def _ensure_repository(self) -> list[str]:
        found = self.account.repository(self.repository)
        if not found:
            self.account.create_private_repository(self.repository)
            self.say(f"Created the private repository {self._home}.")
        if not _origin(self.root):
            Git(self.root).run("remote", "add", "origin", f"{self._home}.git")
        if found and not found["private"]:
            return [f"Make it private, or its logs and state are public: {self._home}/settings"]
        return []

    def _store_keys(self) -> list[str]:
        """A secret that is there already stays: this shell's may be the older one."""
        uses_model = any(map(self.settings.model.for_role, get_args(ModelRole)))
        names = set(secrets_read(self.settings)) - {KEY_VARIABLE}
        here = {
            name: value for name in sorted(names) if (value := os.environ.get(name, "").strip())
        }
        if not uses_model:
            here.pop(_MODEL_KEY, None)
        new = [name for name in here if not self.account.has_secret(self.repository, name)]
        if kept := [name for name in here if name not in new]:
            self.say(f"Kept the secrets that were there already: {', '.join(kept)}.")
        if new and self.may_store(new):
            for name in new:
                self.account.put_secret(self.repository, name, here[name])
        if uses_model and not self.account.has_secret(self.repository, _MODEL_KEY):
            return [f"Add the secret {_MODEL_KEY}: {self._home}/settings/secrets/actions"]
        return []

    def _ensure_app(self) -> str:
        """Gives the page on which it is installed."""
        account, repository = self.account, self.repository
        owner = repository.partition("/")[0]
        organisation = owner if account.is_organisation(owner) else None
        keeping = Keeping(repository)
        app = keeping.held()
        has_key = account.has_secret(repository, KEY_VARIABLE)
        if not app and has_key and account.has_variable(repository, ID_VARIABLE):
            self.say("Kept the App that it has already.")
            return apps_page(organisation)
        if not app and (given := App.from_environment()):
            app = Registration(given.id, os.environ[KEY_VARIABLE])
            self.say(f"Using the App that {ID_VARIABLE} and {KEY_VARIABLE} name.")
        if not app:
            app = redeem(await_code(repository, organisation, self.port, self.visit))
            keeping.hold(app)
        try:
            account.put_secret(repository, KEY_VARIABLE, app.key)
            account.put_variable(repository, ID_VARIABLE, app.id)
        except ServiceError:
            if keeping.held():
                self.say(f"The App's key is safe in {keeping.path}. Run this again to store it.")
            raise
        keeping.release()
        self.say(f"Stored the secret {KEY_VARIABLE} and the variable {ID_VARIABLE}.")
        return f"{app.page}/installations/new" if app.page else apps_page(organisation)


def _origin(root: Path) -> str:
    if not (root / ".git").exists():
        return ""
    return Git(root).attempt("config", "remote.origin.url").stdout.decode().strip()
