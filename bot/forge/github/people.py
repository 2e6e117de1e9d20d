"""Who is behind an action on GitHub, and whether they may write to the repository."""

from github import GithubException
from github.GithubApp import GithubApp
from github.NamedUser import NamedUser
from github.Organization import Organization
from github.Repository import Repository

from bot.forge.protocol import Actor

GHOST = "ghost"  # GitHub shows a deleted account as this user, or as null

Account = NamedUser | Organization | None


def login_of(user: Account) -> str:
    return user.login if user else GHOST


def is_human(user: Account, via_app: GithubApp | None = None) -> bool:
    return user is not None and user.type == "User" and user.login != GHOST and via_app is None


class People:
    """Asks GitHub about each login once, so use it inside `Api.read`."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._permissions: dict[str, str] = {}

    def actor(self, user: Account, via_app: GithubApp | None = None) -> Actor:
        """What a bot may do decides nothing, so no request is spent on it."""
        login, human = login_of(user), is_human(user, via_app)
        return Actor(login, is_human=human, can_write=human and self.can_write(login))

    def can_write(self, login: str) -> bool:
        key = login.lower()
        if key not in self._permissions:
            try:
                self._permissions[key] = self._repo.get_collaborator_permission(login)
            except GithubException as error:
                if error.status != 404:
                    raise
                self._permissions[key] = "none"
        return self._permissions[key] in ("admin", "write")
