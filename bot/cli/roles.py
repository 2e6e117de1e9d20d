"""The commands that run a role."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from bot.cli.options import Day, DomainName, DryRun, Json, day_of, new_app, open_workspace

if TYPE_CHECKING:
    from bot.runs.record import RunRecord
    from bot.runs.wrapper import Options

app = new_app()


@app.command()
def evolve(
    context: typer.Context,
    domain: DomainName = None,
    day: Day = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Audit each strategy and propose small fixes."""
    from bot.roles.evolver.role import evolve
    from bot.runs.wrapper import run

    workspace, options = open_workspace(context), run_options(day, dry_run)
    names = [each.name for each in workspace.domains(domain)]
    finish([run(workspace, "evolver", name, evolve, options) for name in names], as_json)


@app.command()
def gate(context: typer.Context, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Merge what a human has approved; record what was rejected."""
    from bot.roles.gatekeeper import sweep
    from bot.runs.wrapper import run

    record = run(open_workspace(context), "gate", None, sweep, run_options(None, dry_run))
    finish([record], as_json)


def run_options(day: str | None, dry_run: bool) -> "Options":
    from bot.cli import output
    from bot.runs.wrapper import Options

    scheduled = bool(os.environ.get("COUNTERSIGN_CRON"))
    return Options(day_of(day, "--date"), dry_run, scheduled, output.progress)


def finish(records: Sequence["RunRecord"], as_json: bool) -> None:
    from bot.cli import output
    from bot.cli.run_view import show_runs

    if as_json:
        output.show_json({"runs": [record.model_dump(mode="json") for record in records]})
    show_runs(records, failures_only=as_json)
    raise typer.Exit(max((record.exit_code for record in records), default=0))
