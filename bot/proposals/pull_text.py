"""The words of a pull request: what is wrong, the change, the evidence, and how to decide."""

from bot.forge.protocol import APPROVE_LABEL, REJECT_LABEL
from bot.proposals.limits import MAX_CHANGED_LINES
from bot.proposals.record import Proposal
from bot.text import escape

DRIFT = "Drift"
ELSEWHERE = "Other domains"
# The sections that a decision needs, with their headings in the pull request. The rest are folded.
_SHOWN = {
    "Observation": "What is wrong",
    "Proposal": "The change",
    DRIFT: "Drift in earlier proposals",
    ELSEWHERE: "In other domains",
    "Backtest": "Backtest",
}


def marker(name: str) -> str:
    """Opens each text of ours, so that a later run can find it."""
    return f"<!-- countersign: {name} -->"


def pull_body(proposal: Proposal) -> str:
    return _body(
        marker(proposal.id),
        proposal,
        f"**To accept:** approve the review and add the label `{APPROVE_LABEL}`.\n"
        f"**To reject:** add `{REJECT_LABEL}` or close this, and say why in a comment.\n"
        "You may edit the branch first; what you approve is what is merged.",
    )


def issue_marker(proposal: Proposal) -> str:
    return marker(proposal.id) + marker(proposal.stamp)


def issue_body(proposal: Proposal) -> str:
    return _body(
        issue_marker(proposal),
        proposal,
        f"This is over the limit of {MAX_CHANGED_LINES} changed lines, so it can't be a pull "
        "request. If you like the idea, make the edit yourself; either way, close this issue.",
    )


def _body(opening: str, proposal: Proposal, how_to_decide: str) -> str:
    sections = dict(proposal.sections)
    diff = escape.code_block(proposal.diff, "diff")
    sections["Proposal"] = f"{sections.get('Proposal', '')}\n\n`{proposal.path}`\n{diff}".lstrip()
    parts = [opening]
    parts += [f"### {shown}\n\n{sections[h]}" for h, shown in _SHOWN.items() if h in sections]
    parts += [
        f"<details><summary>{heading}</summary>\n\n{text}\n\n</details>"
        for heading, text in sections.items()
        if heading not in _SHOWN
    ]
    return "\n\n".join([*parts, "---", how_to_decide])
