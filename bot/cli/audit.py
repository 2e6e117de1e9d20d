"""`countersign audit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import Json, day_of, new_app, open_workspace
from bot.errors import InputError

app = new_app()


@app.command()
def audit(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Holds strategy.md and data/.")
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="By default, the day of the newest row.")
    ] = None,
    evolver: Annotated[
        bool, typer.Option("--evolver", help="Audit the Evolver's own record instead.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Judge a strategy's rules, week by week."""
    if evolver and (folder or as_of):
        remedy = "Leave out DIR and --as-of. To name a workspace, use -C."
        raise InputError("--evolver audits the whole workspace as it is now", remedy=remedy)
    if evolver:
        _audit_evolver(context, as_json=as_json)
    elif folder:
        _audit_folder(context, folder, as_of, as_json=as_json)
    else:
        remedy = "Give a folder, as in `countersign audit domains/blog`, or --evolver."
        raise InputError("there is nothing to audit", remedy=remedy)


def _audit_evolver(context: typer.Context, *, as_json: bool) -> None:
    from bot.cli import output, proposal_view
    from bot.evolver.track_record import track_record

    record = track_record(open_workspace(context))
    if as_json:
        output.show_json(record.to_json())
    else:
        output.say("\n".join(proposal_view.lines(record)))


def _audit_folder(
    context: typer.Context, folder: Path, as_of: str | None, *, as_json: bool
) -> None:
    from bot.admin.domain_folder import read_folder
    from bot.cli import output
    from bot.rules.audit import audit

    day = day_of(as_of, "--as-of")
    inside = context.obj / folder
    domain = read_folder(inside if inside.exists() else folder)
    report = audit(domain.strategy, domain.history, domain.logs, day)
    report = replace(report, notes=(*report.notes, *(f"Left out {e}" for e in domain.set_aside)))
    if not domain.history.days:
        output.progress("No metrics were found in data/article-performance*.jsonl.")
    if as_json:
        output.show_json(report.to_json())
    else:
        from bot.cli.audit_view import show_report

        show_report(output.console(), report)
    for error in domain.set_aside[:1]:  # the rules were judged, but a finding may be missing
        raise error
