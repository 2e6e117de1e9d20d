"""The `countersign queue` commands, which list and cancel waiting drafts."""

from typing import Annotated

import typer

from bot.cli import output
from bot.cli.options import DomainName, Json, new_app, open_workspace

app = new_app("See and cancel the drafts that wait for their slot.")


@app.command("list")
def list_all(context: typer.Context, domain: DomainName = None, as_json: Json = False) -> None:
    """List the waiting drafts, and where to edit each."""
    from bot.admin.queue import listing

    rows = listing(open_workspace(context), domain)
    lines = (f"{r['slot']}  {r['id']} ({r['status']})\n  {r['title']}\n  {r['edit']}" for r in rows)
    output.show_list({"queue": rows}, lines, "No draft is waiting.", as_json)


@app.command()
def cancel(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="ID", help="ID or DOMAIN/ID.")],
) -> None:
    """Keep a draft from being sent. Its file stays."""
    from bot.admin import queue

    entry = queue.cancel(open_workspace(context), name)
    output.say(f"Cancelled: {entry.title}")
    if entry.tried or entry.url:
        output.say("Sending it had begun, so look whether it is on the platform.")
