"""Establishes that a human is asking. With no terminal and no GitHub identity, it refuses."""

import getpass
import os
import sys

from bot.errors import Refused
from bot.workspace.hosting import on_actions
from bot.workspace.workspace import Workspace


def require_terminal(action: str) -> str:
    """Gives the user's name."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise Refused(
            f"only a human can {action}, and there is no terminal here",
            remedy="Run this yourself at a terminal; no flag skips that.",
            reason="no-human",
        )
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "owner"


def require_human(workspace: Workspace, action: str) -> str:
    """Gives the name of the human at the terminal, or of the one who dispatched this workflow."""
    if not (on_actions() and workspace.hosting.repository):
        return require_terminal(action)
    # On a re-run these differ, and neither the first nor the second may be a bot.
    actors = [os.environ.get(name, "") for name in ("GITHUB_ACTOR", "GITHUB_TRIGGERING_ACTOR")]
    is_dispatch = os.environ.get("GITHUB_EVENT_NAME") == "workflow_dispatch"
    for actor in dict.fromkeys([actors[0], actors[1] or actors[0]]):
        is_human = is_dispatch and actor and not actor.endswith("[bot]")
        if not (is_human and workspace.forge.can_write(actor)):
            raise Refused(
                f"only a human with write access can {action}",
                remedy="Start the workflow yourself, from the Actions tab.",
                reason="no-human",
            )
    return actors[1] or actors[0]
