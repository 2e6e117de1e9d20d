"""`countersign status` and `countersign logs`."""

from typing import Annotated

import typer

from bot.cli.options import Json, new_app, open_workspace

app = new_app()


@app.command()
def status(context: typer.Context, as_json: Json = False) -> None:
    """Show runs, rules, spending and what waits for you."""
    from pydantic_core import to_jsonable_python

    from bot.admin.status.facts import disabled_workflows, gather
    from bot.cli import output
    from bot.cli.status_view import show_status

    workspace = open_workspace(context)
    facts = gather(workspace, workspace.store.read())
    facts.problems += disabled_workflows(workspace)
    if as_json:
        output.show_json(to_jsonable_python(facts))
    else:
        show_status(facts)


@app.command()
def logs(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="An id, or a role for its last run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List recent runs, or show what one was told, did and cost."""
    from bot.admin.status import logs
    from bot.cli import output
    from bot.cli.run_view import show_run, show_transcripts

    workspace = open_workspace(context)
    state = workspace.store.read()
    if not name:
        runs = logs.recent(state)
        if as_json:
            output.show_json({"runs": [run.model_dump(mode="json") for run in runs]})
        else:
            output.say(
                "\n".join(f"{run.id:<42} {run.result_line}" for run in runs) or "No runs yet."
            )
        return
    run = logs.find(state, name)
    if not as_json:
        show_run(run)
    told = [list(logs.turns(transcript)) for transcript in logs.transcripts(workspace, run)]
    if as_json:
        turns = [[{"who": who, "text": text} for who, text in each] for each in told]
        output.show_json(run.model_dump(mode="json") | {"transcripts": turns})
    else:
        show_transcripts(run, told)
