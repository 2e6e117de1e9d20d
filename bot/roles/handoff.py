"""A role never works in silence from input that is unfinished or old."""

from bot.errors import Refused
from bot.roles.shift import Shift
from bot.store.snapshot import Snapshot


def require_ended(shift: Shift, state: Snapshot, role: str) -> None:
    """Refuses while the role that this one reads from is still running on the domain."""
    last = state.index.last_runs.get(f"{role}/{shift.domain_name}")
    if last and not shift.is_replay and shift.workspace.effects.is_at_work(last):
        raise Refused(
            f"the {role}'s run {last.id} hasn't ended",
            remedy="Run this again when it has.",
            reason="input-not-ready",
        )
