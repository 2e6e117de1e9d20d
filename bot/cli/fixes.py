"""The `countersign fixes` commands, which list, show, release and drop the Hunter's fixes."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli import output
from bot.cli.options import Json, new_app, open_workspace

if TYPE_CHECKING:
    from bot.fixes.record import Fix

app = new_app("See the hunter's fixes, and release or drop those that are held.")

FixId = Annotated[str, typer.Argument(metavar="ID", help="Such as FIX-0001.")]


@app.command("list")
def list_all(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    as_json: Json = False,
) -> None:
    """List the fixes that are held or open."""
    from bot.fixes import record as records

    state = open_workspace(context).store.read()
    fixes = records.everything(state) if everything else records.undecided(state)
    if as_json:
        output.show_json({"fixes": [_as_json(fix) for fix in fixes]})
        return
    for fix in fixes:
        output.say(_heading(fix))
    if not fixes:
        output.say("No fix is held or open.")


@app.command()
def show(context: typer.Context, name: FixId, as_json: Json = False) -> None:
    """Show a fix: the bug, the proof, the doubts and the patch."""
    from bot.admin import held_fixes
    from bot.fixes.commits import impact, misgivings

    fix = held_fixes.find(open_workspace(context), name)
    patch = fix.patch.decode(errors="replace")
    if as_json:
        shown = {"bug", "affects", "remedy", "proof", "opinion", "risks", "base"}
        details = fix.model_dump(mode="json", include=shown)
        output.show_json(_as_json(fix) | details | {"patch": patch})
        return
    proof = f"Proof ({fix.proof.reason}): {fix.proof.explanation}"
    parts = [_heading(fix), fix.bug, *impact(fix), fix.remedy, proof, *misgivings(fix)]
    output.say("\n\n".join([*parts, patch.rstrip("\n")]))
    if fix.status == "held":
        output.say(f"\n`countersign fixes release {fix.id}` opens it, and `drop` rejects it.")


@app.command()
def release(context: typer.Context, name: FixId, as_json: Json = False) -> None:
    """Push a held fix and open its pull request. Its repository's CI will run it."""
    from bot.admin import held_fixes

    _show_result(held_fixes.release(open_workspace(context), name), as_json=as_json)


@app.command()
def drop(
    context: typer.Context,
    name: FixId,
    reason: Annotated[
        str | None,
        typer.Option(metavar="TEXT", envvar="COUNTERSIGN_REASON", help="The hunter is told why."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Reject a held fix. It won't be filed again."""
    from bot.admin import held_fixes

    _show_result(held_fixes.drop(open_workspace(context), name, reason), as_json=as_json)


def _show_result(fix: "Fix", *, as_json: bool) -> None:
    if as_json:
        output.show_json(_as_json(fix))
    else:
        output.say(_heading(fix))


def _heading(fix: "Fix") -> str:
    where = f"Held: {fix.why_held}." if fix.status == "held" else fix.url
    kinds = ", ".join(dict.fromkeys(doubt.kind for doubt in fix.doubts))
    doubts = kinds and f"Doubts: {kinds}."
    lines = [f"{fix.id} ({fix.status})  {fix.repo.name}", fix.headline, doubts, where]
    return "\n  ".join(filter(None, lines))


def _as_json(fix: "Fix") -> dict[str, Any]:
    return {
        "id": fix.id,
        "repo": fix.repo.name,
        "branch": fix.repo.branch,
        "status": fix.status,
        "reason": fix.reason,
        "held_for": fix.held_for if fix.status == "held" else [],
        "explanation": fix.why_held,
        "title": fix.title,
        "severity": fix.severity,
        "proven": fix.proof.proven,
        "doubts": [doubt.model_dump() for doubt in fix.doubts],
        "url": fix.url,
    }
