"""The mute: after three rejections in a row on a theme, no proposal on that theme is opened.

A mute is worked out from the proposals' records each time, and is never stored itself.
"""

from collections.abc import Sequence
from datetime import datetime

from bot.errors import InputError
from bot.proposals import record
from bot.proposals.record import Proposal
from bot.store.snapshot import Transaction

REJECTIONS_TO_MUTE = 3


def muted_themes(past: Sequence[Proposal]) -> list[str]:
    """Returns the muted themes of one domain, given that domain's past proposals."""
    themes = sorted({theme for proposal in past for theme in proposal.themes})
    return [t for t in themes if len(_rejections_in_a_row(past, t)) >= REJECTIONS_TO_MUTE]


def muted_everywhere(proposals: Sequence[Proposal]) -> list[str]:
    """Returns the muted themes of all domains, each as `DOMAIN/THEME`."""
    return [
        f"{domain}/{theme}"
        for domain in sorted({proposal.domain for proposal in proposals})
        for theme in muted_themes([p for p in proposals if p.domain == domain])
    ]


def unmute(state: Transaction, typed: str, now: datetime) -> list[str]:
    """Unmutes `DOMAIN/THEME`, or `THEME` in every domain, and returns what was unmuted.

    The rejections stay on record, and still count towards a mute of their other themes.
    """
    proposals = record.load_all(state)
    muted = muted_everywhere(proposals)
    chosen = [name for name in muted if typed.strip() in (name, name.partition("/")[2])]
    if not chosen:
        remedy = f"These are: {', '.join(muted)}." if muted else "No theme is."
        raise InputError(f"{typed!r} isn't muted", remedy=remedy)
    for name in chosen:
        domain, _, theme = name.partition("/")
        for proposal in _rejections_in_a_row([p for p in proposals if p.domain == domain], theme):
            proposal.still_counts_for = [t for t in _counted_themes(proposal) if t != theme]
            proposal.unmuted = now
            record.save(state, proposal)
    return chosen


def _rejections_in_a_row(past: Sequence[Proposal], theme: str) -> list[Proposal]:
    """Returns the proposals on a theme that were rejected or reverted since one was applied."""
    on_theme = [p for p in past if theme in _counted_themes(p) and not p.reverts]
    streak: list[Proposal] = []
    for proposal in sorted(on_theme, key=lambda p: (p.reverted or p.decided or p.opened, p.id)):
        if proposal.status in ("rejected", "reverted"):
            streak.append(proposal)
        elif proposal.status == "applied":
            streak = []
    return streak


def _counted_themes(proposal: Proposal) -> list[str]:
    """Returns a proposal's themes, less any that were unmuted after its rejection."""
    return proposal.still_counts_for if proposal.unmuted else proposal.themes
