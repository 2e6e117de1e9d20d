"""`countersign demo`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import new_app

app = new_app()


@app.command()
def demo(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="By default, ./countersign-demo.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="DOMAIN_DIR", help="Your own strategy.md and data/."),
    ] = None,
) -> None:
    """Try it all in a new workspace, with no key or network."""
    from bot.admin.demo.demo import create, free_folder
    from bot.cli.demo_view import run_demo

    made = create(context.obj / folder if folder else free_folder(context.obj), source)
    context.call_on_close(made.workspace.close)
    raise typer.Exit(run_demo(made, source))
