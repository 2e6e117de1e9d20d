"""Shows proposals at a terminal."""

import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.markdown import Markdown
from rich.table import Table
from rich.text import Text

from bot.cli import output
from bot.evolver.track_record import Scorecard, TrackRecord
from bot.proposals.patch import Change, Patch
from bot.proposals.record import Proposal
from bot.text import escape
from bot.workspace.workspace import Workspace

_CHART = re.compile(r"^```mermaid\n.*?^```\n", re.DOTALL | re.MULTILINE)
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


def show_list(proposals: Sequence[Proposal], muted: Sequence[str]) -> None:
    if not proposals:
        output.say("No proposals yet.")
        return
    table = Table(box=None, pad_edge=False)
    for heading in ("Id", "Status", "Domain", "Opened"):
        table.add_column(heading, no_wrap=True)
    table.add_column("Title")
    for p in proposals:
        cells = (p.id, p.status, p.domain, str(p.opened.date()), p.title)
        table.add_row(*(Text(escape.terminal(cell)) for cell in cells))
    output.console().print(table)
    if muted:
        output.say(f"\nMuted: {', '.join(muted)}")


def show_proposal(proposal: Proposal) -> None:
    console = output.console()
    console.print(Text(escape.terminal(f"{proposal.id}: {proposal.title}"), "bold"))
    facts = {
        "Status": " by ".join(filter(None, [proposal.status, proposal.decided_by])),
        "File": proposal.path,
        "Theme": ", ".join(proposal.themes),
        "Where": proposal.url,
        "Note": proposal.note,
        "Reason": proposal.reason_if_rejected,
    }
    output.say("\n".join(f"{name:<7}{value}" for name, value in facts.items() if value))
    for heading, text in proposal.sections.items():
        console.print(Text(f"\n{escape.terminal(heading)}", "bold"))
        console.print(Markdown(escape.terminal(_CHART.sub("", text)), hyperlinks=False))
    console.print(Text("\nDiff", "bold"))
    show_diff(proposal.diff)


def show_change(proposal: Proposal, change: Change) -> None:
    """The diff that would really be merged, which a human may have edited since it was filed."""
    output.say(f"{proposal.id}: {proposal.title}\n")
    show_diff(proposal.model_copy(update={"patch": Patch.of(change).content}).diff)
    output.say()


def show_diff(diff: str) -> None:
    console = output.console()
    for row in diff.rstrip("\n").split("\n"):
        console.print(Text(escape.terminal(row), _DIFF_STYLES.get(row[:1], "")), soft_wrap=True)


def how_to_approve(workspace: Workspace, proposal: Proposal) -> str:
    if workspace.hosting.repository:
        return f"review and label {proposal.url}"
    return command(workspace, "proposals", "approve", proposal.id)


def command(workspace: Workspace, *words: str) -> str:
    """A line that works as it stands, from where the user is and however they started us."""
    started = Path(sys.argv[0])
    if started.name != "countersign":
        program = [sys.executable, "-m", "bot"]
    elif shutil.which("countersign") == str(started):
        program = ["countersign"]
    else:
        program = [_nearby(started.absolute())]
    place = [] if workspace.root == Path.cwd() else ["-C", _nearby(workspace.root)]
    return shlex.join([*program, *place, *words])


def _nearby(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


# JOINED: The Evolver's own record on a terminal.

_HOURS_SHOWN = 48


def lines(record: TrackRecord) -> Iterator[str]:
    if not record.domains:
        yield "The Evolver has proposed nothing yet."
        return
    yield f"The Evolver's record as of {record.as_of}"
    total = {"All domains": record.overall} if len(record.domains) > 1 else {}
    for name, card in (total | record.domains).items():
        yield from ["", name, *_card(card)]
    for proposal in record.misses:
        assert proposal.expected
        yield from ["", f"Missed in {proposal.domain}: {proposal.headline}"]
        yield f"  {escape.line(proposal.expected.figures or '', 600)}"
        if proposal.status == "applied":
            yield f"  To undo it: countersign proposals revert {proposal.id}"
    for drift in record.drift:
        yield from ["", f"Drift in {drift.domain} ({drift.kind})", f"  {drift.describe()}"]
    if not record.drift:
        yield from ["", "No drift."]


def _card(card: Scorecard) -> list[str]:
    decided, checked = card.accepted + card.rejected, card.met + card.missed
    return [
        f"  Proposed          {card.proposed} ({card.waiting} waiting)",
        f"  Accepted          {_share(card.accepted, decided)}",
        f"  Time to decision  {_duration(card.median_hours_to_decision)}",
        f"  Predictions met   {_share(card.met, checked)}; {card.too_little_data} with too little "
        f"data, {card.not_yet_checked} still to check",
    ]


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "none to count yet"


def _duration(hours: float | None) -> str:
    if hours is None:
        return "none decided yet"
    return (
        f"{hours:.1f} hours (median)" if hours < _HOURS_SHOWN else f"{hours / 24:.1f} days (median)"
    )
