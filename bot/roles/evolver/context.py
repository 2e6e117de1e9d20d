"""What code sets beside a proposal, whether or not it helps the proposal's case."""

from collections.abc import Iterable, Sequence

from bot.fixes.record import Fix
from bot.proposals.pull_text import DRIFT, ELSEWHERE
from bot.proposals.record import Proposal
from bot.roles.evolver.dossier import Dossier
from bot.roles.evolver.precedents import is_rejection
from bot.rules.carry import Revision, same_shape
from bot.text import escape

_LONGEST = 600
_MOST_SHOWN = 5


def counterparts(dossier: Dossier, revised: Sequence[Revision]) -> list[Proposal]:
    """Other domains' proposals that repair the same finding on a rule of the same shape."""
    found = {
        precedent.proposal.id: precedent.proposal
        for revision in revised
        for finding in dossier.report.findings
        if finding.rule == revision.before.id and revision.keys_for(finding.kind)
        for precedent in dossier.repairs_of(finding)
    }
    return [*found.values()]


def sections(dossier: Dossier, revised: Sequence[Revision]) -> dict[str, str]:
    rejections = [
        f"{each.proposal.id} ({each.proposal.title}) was {each.proposal.status} in "
        f"{each.proposal.domain}, on a rule of the same shape. "
        f"Reason: {each.proposal.reason_if_rejected or 'none was given'}"
        for each in dossier.precedents
        if is_rejection(each.proposal)
        and any(same_shape(each.revision.before, revision.before) for revision in revised)
    ]
    links = [link_to(proposal) for proposal in counterparts(dossier, revised)[-_MOST_SHOWN:]]
    lines = {
        DRIFT: _bullets(drift.describe() for drift in dossier.drift),
        ELSEWHERE: [*links, *_bullets(rejections[-_MOST_SHOWN:])],
        "Why fixes were closed": _bullets(map(closure, dossier.closed_fixes[-_MOST_SHOWN:])),
    }
    return {heading: "\n".join(rows) for heading, rows in lines.items() if rows}


def link_to(proposal: Proposal) -> str:
    number = f" (#{proposal.pull})" if proposal.pull else ""
    return (
        f"- Linked to {proposal.id}{number} in {escape.markdown_line(proposal.domain)}: the same "
        "finding on a rule of the same shape. Each is decided on its own."
    )


def closure(fix: Fix) -> str:
    reason = escape.line(fix.reason_if_closed or "none was given", _LONGEST)
    return f"{fix.id} in {fix.repo.key}: {escape.line(fix.title)}. Reason: {reason}"


def _bullets(texts: Iterable[str]) -> list[str]:
    return [f"- {escape.markdown_line(text, _LONGEST)}" for text in dict.fromkeys(texts)]
