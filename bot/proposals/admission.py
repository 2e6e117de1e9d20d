"""Decides what becomes of a new proposal, given its domain's earlier ones. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from bot.proposals.mutes import REJECTIONS_TO_MUTE, muted_themes
from bot.proposals.record import Proposal, Status
from bot.proposals.themes import is_same_change

WEEKLY_QUOTA = 2
_ESCALATE_AGAIN_AFTER = timedelta(weeks=8)


@dataclass(frozen=True)
class Admission:
    status: Status | None
    """None: it gets no record."""
    reason: str = ""
    explanation: str = ""


def admit(new: Proposal, past: Sequence[Proposal], week: str) -> Admission:
    related = [p for p in past if set(p.themes) & set(new.themes)]
    if new.reverts:  # the owner's own request, which only its twin holds up
        return _waiting([p for p in past if p.reverts == new.reverts]) or Admission("open")
    held = _waiting(related) or _muted(new, past) or _repeated(new, past, related)
    if held:
        return held
    if new.status == "escalated":
        return Admission("escalated", "too-large", "it is too large for a proposal")
    if not has_room(past, week):
        return Admission("postponed", "weekly-quota", f"{week} has its {WEEKLY_QUOTA} proposals")
    return Admission("open")


def has_room(past: Sequence[Proposal], week: str) -> bool:
    return sum(proposal.week == week for proposal in past) < WEEKLY_QUOTA


def _waiting(related: Sequence[Proposal]) -> Admission | None:
    for other in related:
        if other.status in ("open", "postponed"):
            return Admission(None, "theme-open", f"{other.id} is {other.status} on the same theme")
    return None


def _muted(new: Proposal, past: Sequence[Proposal]) -> Admission | None:
    for theme in sorted(set(new.themes) & set(muted_themes(past))):
        on_theme = [p for p in past if theme in p.themes]
        why = (
            f"{theme} was rejected {REJECTIONS_TO_MUTE} times in a row; "
            f"`countersign proposals unmute {theme}` allows it again"
        )
        # One record says that the mute held something back; one a week would be noise.
        return Admission(None if on_theme[-1].status == "muted" else "muted", "muted", why)
    return None


def _repeated(
    new: Proposal, past: Sequence[Proposal], related: Sequence[Proposal]
) -> Admission | None:
    for other in past:
        if other.status in ("rejected", "reverted") and is_same_change(new, other):
            why = f"the same change was {other.status} as {other.id}"
            return Admission(None, "already-rejected", why)
    for other in related:
        is_recent = new.opened - other.opened < _ESCALATE_AGAIN_AFTER
        if new.status == other.status == "escalated" and is_recent:
            return Admission(None, "already-escalated", f"{other.id} escalated the same theme")
    return None
