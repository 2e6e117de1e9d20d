"""The gate's comments. Each is made once, however often the gate runs."""

from bot.forge.protocol import Forge, Pull
from bot.proposals.pull_text import marker
from bot.workspace.workspace import Workspace


def say_once(
    workspace: Workspace, pull: Pull, topic: str, markdown: str, on: Forge | None = None
) -> None:
    """Comments on a pull request of the workspace, or of the repository `on`."""
    if not pull.number:
        return  # a local branch has no thread
    forge, opening = on or workspace.forge, marker(topic)

    def look() -> str | None:
        ours = (comment for comment in forge.comments(pull) if comment.is_ours)
        return "said" if any(comment.body.startswith(opening) for comment in ours) else None

    def do() -> str:
        forge.comment(pull, f"{opening}\n{markdown}")
        return "said"

    workspace.effects.once(f"say {topic} on {pull.branch}", look=look, do=do)
