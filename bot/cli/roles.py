"""The commands that run a role."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn

import typer

from bot.cli.options import (
    Day,
    DomainName,
    DryRun,
    Json,
    PaidDryRun,
    day_of,
    new_app,
    open_workspace,
)
from bot.errors import CountersignError

if TYPE_CHECKING:
    from bot.schedule.record import RunRecord
    from bot.schedule.runner import RunOptions
    from bot.workspace.workspace import Workspace

app = new_app()


def _add_command(name: str, role: str, description: str, *, is_dry_run_paid: bool = False) -> None:
    def command(
        context: typer.Context,
        domain: DomainName = None,
        day: Day = None,
        dry_run: DryRun = False,
        as_json: Json = False,
    ) -> None:
        from bot.schedule.roles import run_role

        workspace, options = open_workspace(context), run_options(day, dry_run)
        finish(workspace, options, run_role(workspace, role, domain, options), as_json)

    if is_dry_run_paid:
        command.__annotations__["dry_run"] = PaidDryRun
    app.command(name, help=description)(command)


_add_command("observe", "observer", "Read each domain's numbers from its platforms.")
_add_command("plan", "strategist", "Choose the next topics.", is_dry_run_paid=True)
_add_command("write", "marketer", "Write the planned topics, and queue the drafts.")
_add_command("publish", "publisher", "Send the drafts that are due.")
_add_command(
    "evolve", "evolver", "Audit each strategy and propose small fixes.", is_dry_run_paid=True
)


@app.command()
def gate(context: typer.Context, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Merge what a human has approved; record what was rejected."""
    from bot.schedule.roles import work_of
    from bot.schedule.runner import run_once

    workspace, options = open_workspace(context), run_options(None, dry_run)
    finish(
        workspace, options, [run_once(workspace, "gate", None, work_of("gate"), options)], as_json
    )


@app.command()
def run(
    context: typer.Context,
    domain: DomainName = None,
    day: Day = None,
    dry_run: PaidDryRun = False,
    as_json: Json = False,
) -> None:
    """Do whatever is due, in order. One cron line drives a server."""
    from dataclasses import replace

    from bot.cli import output
    from bot.schedule.roles import AlreadyRunning, run_due

    options = replace(run_options(day, dry_run), scheduled=True)
    try:
        workspace = open_workspace(context)
        finish(workspace, options, run_due(workspace, domain, options), as_json)
    except AlreadyRunning as busy:
        output.progress(str(busy))
        finish(workspace, replace(options, scheduled=False), [], as_json)
    except (CountersignError, OSError) as error:
        if not (dry_run or (sys.stdin and sys.stdin.isatty())):  # a human there has seen it
            from bot.schedule.after_run import notify_startup_failure

            notify_startup_failure(context.obj, error, output.progress)
        raise


def run_options(day: str | None, dry_run: bool) -> "RunOptions":
    from bot.cli import output
    from bot.schedule.after_run import update_dashboard_early
    from bot.schedule.runner import RunOptions

    scheduled = bool(os.environ.get("COUNTERSIGN_CRON"))
    day_asked = day_of(day, "--date")
    return RunOptions(day_asked, dry_run, scheduled, output.progress, update_dashboard_early)


def finish(
    workspace: "Workspace", options: "RunOptions", runs: Iterable["RunRecord"], as_json: bool
) -> None:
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
    finish_and_exit(workspace, options, records)


def finish_and_exit(
    workspace: "Workspace", options: "RunOptions", records: Sequence["RunRecord"]
) -> NoReturn:
    from bot.cli import output
    from bot.schedule.after_run import after_run, write_job_summary

    for record in records:
        write_job_summary(record)
    codes = [record.exit_code for record in records]
    if not options.dry_run:
        for failure in after_run(
            workspace, records, is_scheduled=options.scheduled, tell=output.progress
        ):
            output.show_error(str(failure))
            codes.append(failure.exit_code)
    if any(record.domain for record in records) or not workspace.domains():
        for misnamed in workspace.misnamed_domains():  # no role has served it
            output.show_error(str(misnamed))
            codes.append(misnamed.exit_code)
    raise typer.Exit(max(codes, default=0))
