"""Shows proposals at a terminal."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.markdown import Markdown
from rich.table import Table
from rich.text import Text

from bot.cli import output
from bot.proposals.change import Change
from bot.proposals.patch import Patch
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
