"""Decides what may be written to a repository, given whether the repository is public.

- A public workspace gets no state until its owner sets `public = true`.
- A public workspace hunts only public repositories.
- A security finding is written only where it is known that the public can't read it.
"""

from dataclasses import dataclass, field

from bot.errors import CountersignError, Refused
from bot.forge.github.tokens import App
from bot.settings.load import FILE_NAME
from bot.workspace.hosting import Hosting


class WouldLeak(Refused):
    """Work was refused because it could show private data to the public."""

    reason = "would-leak"


@dataclass
class Visibility:
    """Who can read the workspace and the hunted repositories. GitHub is asked once for each."""

    hosting: Hosting
    may_be_public: bool
    """Whether the owner has accepted a public workspace, with the setting `public`."""
    _is_public: dict[str, bool] = field(default_factory=dict, init=False)

    def refuse_write(self) -> None:
        """Raises unless the state may be written. Unknown visibility is refused too."""
        name = self.hosting.repository
        if name and not self.may_be_public and self.is_public(name):
            raise WouldLeak(
                "this workspace is public, so everyone could read its drafts, figures and "
                "findings. Nothing was written",
                where=name,
                remedy=f"Make it private, or accept that with `public = true` in {FILE_NAME}.",
                reason="public-workspace",
            )

    def refuse_hunt(self, name: str, *, is_local: bool) -> None:
        """Raises if hunting this repository would show private code in a public workspace."""
        own = self.hosting.repository
        if own and self.is_public(own) and (is_local or not self.is_public(name)):
            raise WouldLeak(
                f"it is {'local' if is_local else 'private'} and {own} is public, "
                "so its code and bugs would show in the logs and the state",
                where=name,
                remedy=f"Make {own} private, or take this line out of repos.txt.",
            )

    def is_private_now(self, repository: str | None) -> bool:
        """Asks afresh whether a repository is known to be private. None stands for a local one."""
        self._is_public.pop(repository or "", None)
        return self._is_known_private(repository)

    @property
    def is_workspace_private(self) -> bool:
        """Whether the workspace is known to be private, so that it may hold security findings."""
        return self._is_known_private(self.hosting.repository)

    def _is_known_private(self, repository: str | None) -> bool:
        try:
            return not (repository and self.is_public(repository))
        except WouldLeak:
            return False

    def is_public(self, repository: str) -> bool:
        """Whether everyone can read a repository. Raises `WouldLeak` if GitHub doesn't say."""
        if repository not in self._is_public:
            from bot.forge.github.inspection import is_public  # only GitHub needs it

            app = self.hosting.app or App.from_environment()
            try:
                self._is_public[repository] = is_public(repository, app)
            except CountersignError as error:
                raise WouldLeak(
                    f"a leak can't be ruled out without knowing whether {repository} is public: "
                    f"{error.what}",
                    remedy=error.remedy or "Check that these credentials can read it.",
                ) from None
        return self._is_public[repository]
