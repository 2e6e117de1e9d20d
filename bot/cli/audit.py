"""`countersign audit`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import Json, day_of, new_app

app = new_app()


@app.command()
def audit(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Holds strategy.md and data/.")],
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="By default, the day of the newest row.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Judge a strategy's rules, week by week."""
    from bot.cli import output
    from bot.ops.folder import read_folder
    from bot.rules.audit import audit

    day = day_of(as_of, "--as-of")
    inside = context.obj / folder
    domain = read_folder(inside if inside.exists() else folder)
    report = audit(domain.strategy, domain.history, domain.logs, day)
    if not domain.history.days:
        output.progress("No metrics were found in data/article-performance*.jsonl.")
    if as_json:
        output.show_json(report.to_json())
    else:
        from bot.cli.audit_view import show_report

        show_report(output.console(), report)
