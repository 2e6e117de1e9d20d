"""`countersign proposals …`."""

from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import Json, new_app, open_workspace

if TYPE_CHECKING:
    from bot.proposals.patch import Change
    from bot.proposals.record import Proposal

app = new_app("Read proposals and decide on them.")
Id = Annotated[str, typer.Argument(metavar="ID", help="Such as EVO-0001.")]


@app.command("list")
def list_all(context: typer.Context, as_json: Json = False) -> None:
    """List every proposal, and the muted themes."""
    from bot.cli import output
    from bot.proposals import mutes, record

    proposals = record.everything(open_workspace(context).store.read())
    muted = mutes.muted_everywhere(proposals)
    if as_json:
        records = [proposal.model_dump(mode="json") for proposal in proposals]
        output.show_json({"proposals": records, "muted": muted})
    else:
        from bot.cli.proposal_view import show_list

        show_list(proposals, muted)


@app.command()
def show(context: typer.Context, name: Id, as_json: Json = False) -> None:
    """Show a proposal with its evidence and diff."""
    from bot.cli import output
    from bot.cli.proposal_view import show_proposal
    from bot.proposals import record

    proposal = record.find(open_workspace(context).store.read(), name)
    if as_json:
        texts = {"sections": proposal.sections, "diff": proposal.diff}
        output.show_json(proposal.model_dump(mode="json") | texts)
    else:
        show_proposal(proposal)


@app.command()
def approve(context: typer.Context, name: Id) -> None:
    """See the diff, type y, and have the gate merge it."""
    from bot.admin import controls
    from bot.cli import output
    from bot.errors import Refused

    proposal, verdict = controls.approve(open_workspace(context), name, _confirm)
    if verdict.outcome not in ("merged", "applied"):
        what = f"{proposal.id} wasn't merged ({verdict.outcome}): {verdict.explanation}"
        raise Refused(what, reason=verdict.reason)
    output.say(f"{proposal.id} is applied to {proposal.path}.")


@app.command()
def reject(
    context: typer.Context,
    name: Id,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="The Evolver reads it.")],
) -> None:
    """Reject a proposal, and say why."""
    from bot.admin import controls
    from bot.cli import output

    output.say(f"{controls.reject(open_workspace(context), name, reason).id} is rejected.")


@app.command()
def revert(
    context: typer.Context,
    name: Id,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The Evolver reads it.")
    ] = None,
) -> None:
    """Propose to undo an applied proposal."""
    from bot.admin.controls import require_human
    from bot.cli import output
    from bot.cli.proposal_view import how_to_approve
    from bot.proposals.revert import propose_revert
    from bot.workspace.hosting import on_actions

    workspace = open_workspace(context)
    if on_actions():  # it will say that the owner asked, and it is outside the weekly quota
        require_human(workspace, "ask for a revert")
    proposal = propose_revert(workspace, name, reason)
    output.say(f"{proposal.id} is open, and would undo {proposal.reverts}. To accept it:")
    output.say(f"  {how_to_approve(workspace, proposal)}")


@app.command()
def unmute(
    context: typer.Context,
    theme: Annotated[str, typer.Argument(metavar="THEME", help="THEME or DOMAIN/THEME.")],
) -> None:
    """Allow proposals on a muted theme again."""
    from bot.admin import controls
    from bot.cli import output

    output.say(f"Unmuted {', '.join(controls.unmute(open_workspace(context), theme))}.")


def _confirm(proposal: "Proposal", change: "Change") -> bool:
    from bot.cli.proposal_view import show_change

    show_change(proposal, change)
    try:
        return input(f"Merge this into {change.path}? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
