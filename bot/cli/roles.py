"""The commands that run a role."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

from bot.cli.options import Day, DomainName, DryRun, Json, day_of, new_app, open_workspace

if TYPE_CHECKING:
    from bot.runs.record import RunRecord
    from bot.runs.wrapper import Options

app = new_app()


def _add_command(name: str, role: str, description: str) -> None:
    @app.command(name, help=description)
    def command(
        context: typer.Context,
        domain: DomainName = None,
        day: Day = None,
        dry_run: DryRun = False,
        as_json: Json = False,
    ) -> None:
        from bot.runs.duties import run_role

        finish(run_role(open_workspace(context), role, domain, run_options(day, dry_run)), as_json)


_add_command("observe", "observer", "Read each domain's numbers from its platforms.")
_add_command("plan", "strategist", "Choose the next topics.")
_add_command("write", "marketer", "Write the planned topics, and queue the drafts.")
_add_command("publish", "publisher", "Send the drafts that are due.")
_add_command("evolve", "evolver", "Audit each strategy and propose small fixes.")


@app.command()
def gate(context: typer.Context, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Merge what a human has approved; record what was rejected."""
    from bot.runs.duties import work_of
    from bot.runs.wrapper import run

    workspace, options = open_workspace(context), run_options(None, dry_run)
    finish([run(workspace, "gate", None, work_of("gate"), options)], as_json)


@app.command()
def run(
    context: typer.Context,
    domain: DomainName = None,
    day: Day = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Do whatever is due, in order. One cron line drives a server."""
    from bot.cli import output
    from bot.runs.duties import AlreadyRunning, run_due

    try:
        finish(run_due(open_workspace(context), domain, run_options(day, dry_run)), as_json)
    except AlreadyRunning as busy:
        output.progress(str(busy))
        finish([], as_json)


def run_options(day: str | None, dry_run: bool) -> "Options":
    from bot.cli import output
    from bot.runs.wrapper import Options

    scheduled = bool(os.environ.get("COUNTERSIGN_CRON"))
    return Options(day_of(day, "--date"), dry_run, scheduled, output.progress)


def finish(runs: Iterable["RunRecord"], as_json: bool) -> None:
    """Shows each run as it ends, and exits with the worst status."""
    from bot.cli import output
    from bot.cli.run_view import show_run

    records = []
    for record in runs:
        records.append(record)
        show_run(record, failures_only=as_json)
    if as_json:
        output.show_json({"runs": [record.model_dump(mode="json") for record in records]})
    elif not records:
        output.say("Nothing was due.")
    raise typer.Exit(max((record.exit_code for record in records), default=0))
