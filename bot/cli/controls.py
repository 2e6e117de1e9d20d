"""Pausing, and the one command behind the workflow that an owner starts from a phone."""

import os

import typer

from bot.cli import proposals, queue, todo
from bot.cli.options import new_app, open_workspace
from bot.errors import InputError

app = new_app()


@app.command()
def pause(context: typer.Context) -> None:
    """Stop the agents; your own decisions still take effect."""
    from bot.cli import output
    from bot.ops import steering

    steering.pause(open_workspace(context))
    output.say("The agents are paused until you resume them.")


@app.command()
def resume(context: typer.Context) -> None:
    """End a pause."""
    from bot.cli import output
    from bot.ops import steering

    steering.resume(open_workspace(context))
    output.say("The agents will run again.")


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
        "lock": lambda: todo.lock(context, target),
        "unlock": lambda: todo.unlock(context, target),
        "pause": lambda: pause(context),
        "resume": lambda: resume(context),
    }
    if action not in actions:
        raise InputError(f"there is no action {action!r}", remedy=f"Use {', '.join(actions)}.")
    actions[action]()
