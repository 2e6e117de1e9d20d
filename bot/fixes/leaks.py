"""A public workspace shows its logs and state to everyone, so it hunts only what is public."""

from functools import lru_cache

from bot.errors import Refused, ServiceError
from bot.fixes.repos import FILE_NAME, Listed
from bot.forge.github.tokens import App
from bot.workspace.hosting import Hosting
from bot.workspace.workspace import Workspace


class WouldLeak(Refused):
    reason = "would-leak"


def refuse_leak(workspace: Workspace, repo: Listed) -> None:
    """Also refuses when either repository's visibility can't be established."""
    hosting = workspace.hosting
    if not hosting.repository or _is_private_workspace(hosting):
        return
    if repo.path or _is_private(repo.name, hosting.app):
        raise WouldLeak(
            f"it is {'local' if repo.path else 'private'} and {hosting.repository} is public, "
            "so its code and bugs would show in the logs and the state",
            where=repo.name,
            remedy=f"Make {hosting.repository} private, or take this line out of {FILE_NAME}.",
        )


@lru_cache(maxsize=1)
def _is_private_workspace(hosting: Hosting) -> bool:
    assert hosting.repository, "the local forge shows nothing to anyone"
    return _is_private(hosting.repository, hosting.app)


def _is_private(repository: str, app: App | None) -> bool:
    from bot.forge.github.inspection import Inspector  # PyGithub is slow to import

    unknown = f"a leak can't be ruled out without knowing whether {repository} is public"
    if not (inspector := Inspector.of(repository, app)):
        raise WouldLeak(unknown, remedy="Set COUNTERSIGN_APP_ID and COUNTERSIGN_APP_KEY.")
    try:
        return inspector.is_private()
    except ServiceError as error:
        remedy = error.remedy or "Check its name, and that these credentials can read it."
        raise WouldLeak(f"{unknown}: {error.what}", remedy=remedy) from None
