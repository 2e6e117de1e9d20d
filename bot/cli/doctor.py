"""`countersign doctor`."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from bot.cli.options import Json, new_app

if TYPE_CHECKING:
    from bot.admin.doctor.checks import Result

app = new_app()


@app.command()
def doctor(context: typer.Context, as_json: Json = False) -> None:
    """Check the set-up, and say how to mend what is wrong."""
    from bot.admin.doctor.checks import run_checks
    from bot.admin.doctor.context import WORST_FIRST
    from bot.cli import output
    from bot.workspace.workspace import Workspace

    results = []
    for result in run_checks(Workspace.open_offline(context.obj)):
        results.append(result)
        if not as_json:
            _show(result)
    tally = Counter(result.status for result in results)
    if as_json:
        checks = [asdict(result) | {"status": result.status} for result in results]
        output.show_json({"ok": not tally["failed"], "checks": checks})
    else:
        output.say("\n" + ", ".join(f"{s}: {tally[s]}" for s in WORST_FIRST if tally[s]))
    raise typer.Exit(1 if tally["failed"] else 0)


def _show(result: "Result") -> None:
    from bot.cli import output

    for finding in result.findings:
        output.say(f"{finding.status:<12} {result.name:<11} {finding.message}")
        if finding.remedy:
            output.say(f"{'':<24} -> {finding.remedy}")
