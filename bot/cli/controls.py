"""The commands that pause the agents or mend the state, and the `manage` workflow's command."""

import os
from typing import Annotated

import typer

from bot.cli import fixes, output, proposals, queue, todo
from bot.cli.options import new_app, open_workspace
from bot.errors import InputError

app = new_app()
_NOT_LOST = "The state isn't lost, so nothing was changed."


@app.command()
def pause(context: typer.Context) -> None:
    """Stop the agents; your own decisions still take effect."""
    from bot.admin import controls

    controls.pause(open_workspace(context))
    output.say("The agents are paused until you resume them.")


@app.command()
def resume(context: typer.Context) -> None:
    """End a pause."""
    from bot.admin import controls

    controls.resume(open_workspace(context))
    output.say("The agents will run again.")


@app.command()
def restore_state(context: typer.Context) -> None:
    """Put back a state branch that was deleted, reset or damaged."""
    commit = open_workspace(context).store.restore()
    output.say(f"The state is restored from {commit[:12]}." if commit else _NOT_LOST)


@app.command()
def start_over(context: typer.Context) -> None:
    """Go on without a state that is lost. No id is used twice."""
    from bot.admin import controls

    if controls.start_over(open_workspace(context), output.progress):
        output.say("The state starts over. Close any pull request that is left from before.")
    else:
        output.say(_NOT_LOST)


@app.command()
def move_domain(
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The name that it had.")],
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help="Its folder now.")] = None,
    retire: Annotated[
        bool,
        typer.Option("--retire", help="It was deleted: keep its state, and stop reporting it."),
    ] = False,
) -> None:
    """Move a renamed domain's history, queue and proposals."""
    from bot.admin import renamed_domain

    if bool(new) == retire:
        raise InputError("give either the new name or --retire")
    workspace = open_workspace(context)
    for line in (
        renamed_domain.move(workspace, old, new) if new else renamed_domain.retire(workspace, old)
    ):
        output.say(line)


@app.command(hidden=True)
def dispatch(context: typer.Context) -> None:
    """Do COUNTERSIGN_ACTION to COUNTERSIGN_TARGET."""
    action = os.environ.get("COUNTERSIGN_ACTION", "")
    target = os.environ.get("COUNTERSIGN_TARGET", "")
    reason = os.environ.get("COUNTERSIGN_REASON")
    actions = {
        "revert": lambda: proposals.revert(context, target, reason),
        "unmute": lambda: proposals.unmute(context, target),
        "cancel": lambda: queue.cancel(context, target),
        "release": lambda: fixes.release(context, target),
        "drop": lambda: fixes.drop(context, target, reason),
        "lock": lambda: todo.lock(context, target),
        "unlock": lambda: todo.unlock(context, target),
        "pause": lambda: pause(context),
        "resume": lambda: resume(context),
    }
    if action not in actions:
        raise InputError(f"there is no action {action!r}", remedy=f"Use {', '.join(actions)}.")
    actions[action]()
