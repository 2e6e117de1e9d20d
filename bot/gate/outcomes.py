"""Writes a proposal's outcome on its record and, for a proposal on a task, on the task too."""

from datetime import datetime

from bot.proposals import record
from bot.proposals.record import Proposal
from bot.store.snapshot import Snapshot, Transaction
from bot.tasks import storage
from bot.tasks.machine import Actor
from bot.tasks.task import Task
from bot.text.decode import decode


def record_applied(
    state: Transaction,
    proposal: Proposal,
    *,
    at: datetime,
    by: str | None,
    commit: str | None,
    patch: bytes,
    note: str | None = None,
) -> None:
    """Marks a proposal applied, even a rejected or stale one. `patch` is what really landed."""
    newest = reload(state, proposal)
    if newest.status in ("applied", "reverted"):
        return
    newest.status, newest.decided, newest.decided_by = "applied", at, by
    newest.merge_commit, newest.patch, newest.note = commit, patch, note
    record.save(state, newest, watch=False)
    state.index.listening.pop(newest.id, None)
    _update_task(state, newest, at)
    notice = f"Applied {newest.id}: {newest.title}\n{newest.url or newest.path}"
    state.index.announce(f"applied {newest.id}", notice, at)
    if newest.reverts:
        undone = record.find(state, newest.reverts)
        undone.status, undone.reverted = "reverted", at
        undone.reason_if_rejected = newest.revert_reason or f"reverted by {newest.id}"
        record.save(state, undone)


def record_rejected(
    state: Transaction, proposal: Proposal, *, at: datetime, by: str | None, reason: str | None
) -> Proposal:
    """Marks an undecided proposal rejected. On a rejected one, only the reason is replaced."""
    newest = reload(state, proposal)
    if is_news := newest.status in ("open", "postponed"):
        newest.status, newest.decided, newest.decided_by = "rejected", at, by
    if newest.status == "rejected" and reason:
        newest.reason_if_rejected = reason.strip()
    record.save(state, newest)
    if is_news:
        _update_task(state, newest, at)
    return newest


def record_reopened(state: Transaction, proposal: Proposal, *, at: datetime, by: str) -> Proposal:
    """Marks a rejected or stale proposal open again, unless its task has changed since."""
    newest = reload(state, proposal)
    if newest.status in ("rejected", "stale") and _reopen_task(state, newest, at, by):
        newest.status, newest.decided, newest.decided_by = "open", None, None
        newest.reason_if_rejected = newest.note = None
        record.save(state, newest, watch=True)
        state.index.listening.pop(newest.id, None)
    return newest


def record_stale(state: Transaction, proposal: Proposal, *, at: datetime, why: str) -> Proposal:
    newest = reload(state, proposal)
    if newest.status == "open":
        newest.status, newest.decided, newest.note = "stale", at, why
        record.save(state, newest)
        _update_task(state, newest, at)
    return newest


def reload(state: Snapshot, proposal: Proposal) -> Proposal:
    """Reads a proposal's newest record. Raises if the record, or a task in it, is damaged."""
    return storage.validated(record.reload(state, proposal))


def _update_task(state: Transaction, proposal: Proposal, at: datetime) -> None:
    """Applies a proposal's outcome to the task that the proposal is about, and logs the outcome."""
    if not proposal.task:
        return
    state.index.locking.pop(proposal.id, None)
    task_id, action, task = proposal.task.id, proposal.task.action, storage.proposed_task(proposal)
    if proposal.status == "applied" and action == "lock":
        state.delete(storage.path_of("active", task_id))
    elif proposal.status == "applied" and action == "unlock":
        storage.save_active(state, task_id, task)
    elif proposal.status == "applied" and action != "update":
        storage.archive(state, task_id, task)
    verb = {"applied": "approve", "rejected": "reject"}.get(proposal.status)
    who = Actor(proposal.decided_by or "owner", is_human=True) if verb else "gate"
    details = [proposal.id, proposal.reason_if_rejected or proposal.note]
    storage.log(state, at, who, f"{verb or proposal.status} {action}", task_id, details)


def _reopen_task(state: Transaction, proposal: Proposal, at: datetime, by: str) -> bool:
    """Logs a task proposal's reopening, and freezes the task again if it is to be locked.

    Returns False, and does neither, if the task to be locked has changed in the meantime.
    """
    if not proposal.task:
        return True
    task_id, action = proposal.task.id, proposal.task.action
    if action == "lock":
        path = storage.path_of("active", task_id)
        content, proposed = state.read(path), storage.proposed_task(proposal)
        if not content or Task.parse(decode(content, path).text, path) != proposed:
            return False
        state.index.locking[proposal.id] = task_id
    storage.log(state, at, Actor(by, is_human=True), f"reopen {action}", task_id, [proposal.id])
    return True
