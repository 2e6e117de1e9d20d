"""A role never works in silence from input that is unfinished or old."""

from bot.errors import Refused
from bot.roles.shift import Shift
from bot.store.effects import LEASE
from bot.store.snapshot import Snapshot


def require_ended(shift: Shift, state: Snapshot, role: str) -> None:
    """Refuses while the role that this one reads from is still running on the domain."""
    last = state.index.last_runs.get(f"{role}/{shift.domain_name}")
    if not last or last.outcome != "running" or shift.is_replay:
        return
    has_died = last.owner and shift.workspace.effects.owner.has_outlived(last.owner)
    if not has_died and shift.workspace.now() - last.started < LEASE:
        raise Refused(
            f"the {role}'s run {last.id} hasn't ended",
            remedy="Run this again when it has.",
            reason="input-not-ready",
        )
