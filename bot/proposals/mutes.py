"""Three rejections in a row mute a theme. That is worked out from the records, never stored."""

from collections.abc import Sequence
from datetime import datetime

from bot.errors import InputError
from bot.proposals import record
from bot.proposals.record import Proposal
from bot.store.snapshot import Transaction

REJECTIONS_TO_MUTE = 3


def muted_themes(past: Sequence[Proposal]) -> list[str]:
    """`past` is one domain's proposals."""
    themes = sorted({theme for proposal in past for theme in proposal.themes})
    return [t for t in themes if len(_rejections_in_a_row(past, t)) >= REJECTIONS_TO_MUTE]


def muted_everywhere(proposals: Sequence[Proposal]) -> list[str]:
    """Each as `DOMAIN/THEME`."""
    return [
        f"{domain}/{theme}"
        for domain in sorted({proposal.domain for proposal in proposals})
        for theme in muted_themes([p for p in proposals if p.domain == domain])
    ]


def unmute(state: Transaction, typed: str, now: datetime) -> list[str]:
    """Unmutes `DOMAIN/THEME`, or `THEME` wherever it is muted."""
    proposals = record.load_all(state)
    muted = muted_everywhere(proposals)
    chosen = [name for name in muted if typed.strip() in (name, name.partition("/")[2])]
    if not chosen:
        remedy = f"These are: {', '.join(muted)}." if muted else "No theme is."
        raise InputError(f"{typed!r} isn't muted", remedy=remedy)
    for name in chosen:
        domain, _, theme = name.partition("/")
        for proposal in _rejections_in_a_row([p for p in proposals if p.domain == domain], theme):
            proposal.still_counts_for = [t for t in _counts_for(proposal) if t != theme]
            proposal.unmuted = now
            record.save(state, proposal)
    return chosen


def _counts_for(proposal: Proposal) -> list[str]:
    return proposal.still_counts_for if proposal.unmuted else proposal.themes


def _rejections_in_a_row(past: Sequence[Proposal], theme: str) -> list[Proposal]:
    decided = [p for p in past if theme in _counts_for(p) and not p.reverts]
    streak: list[Proposal] = []
    for proposal in sorted(decided, key=lambda p: (p.reverted or p.decided or p.opened, p.id)):
        if proposal.status in ("rejected", "reverted"):
            streak.append(proposal)
        elif proposal.status == "applied":
            streak = []
    return streak
