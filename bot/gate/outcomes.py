"""Writes a decision on its record. The gate tidies the pull request afterwards."""

from datetime import datetime

from bot.proposals import registry
from bot.proposals.record import Proposal
from bot.proposals.task_kind import follow, follow_reopening
from bot.store.snapshot import Transaction
from bot.text import escape
from bot.text.secrets import redact

_LONGEST_REASON = 2000


def clean_reason(written: str) -> str:
    return escape.shorten(escape.plain(redact(written)).strip(), _LONGEST_REASON)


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
    """`patch` is what really landed. The truth outranks an earlier rejection or staleness."""
    newest = registry.reload(state, proposal)
    if newest.status in ("applied", "reverted"):
        return
    newest.status, newest.decided, newest.decided_by = "applied", at, by
    newest.merge_commit, newest.patch, newest.note = commit, patch, note
    registry.save(state, newest, watch=False)
    state.index.listening.pop(newest.id, None)
    follow(state, newest, at)
    told = f"Applied {newest.id}: {newest.title}\n{newest.url or newest.path}"
    state.index.announce(f"applied {newest.id}", told, at)
    if newest.reverts:
        undone = registry.find(state, newest.reverts)
        undone.status, undone.reverted = "reverted", at
        undone.reason_if_rejected = newest.revert_reason or f"reverted by {newest.id}"
        registry.save(state, undone)


def record_rejected(
    state: Transaction, proposal: Proposal, *, at: datetime, by: str | None, reason: str | None
) -> Proposal:
    newest = registry.reload(state, proposal)
    if is_news := newest.status in ("open", "postponed"):
        newest.status, newest.decided, newest.decided_by = "rejected", at, by
    if newest.status == "rejected" and reason:
        newest.reason_if_rejected = reason.strip()
    registry.save(state, newest)
    if is_news:
        follow(state, newest, at)
    return newest


def record_reopened(state: Transaction, proposal: Proposal, *, at: datetime, by: str) -> Proposal:
    """Takes back a rejection or staleness, so that the gate judges the proposal again."""
    newest = registry.reload(state, proposal)
    if newest.status in ("rejected", "stale") and follow_reopening(state, newest, at, by):
        newest.status, newest.decided, newest.decided_by = "open", None, None
        newest.reason_if_rejected = newest.note = None
        registry.save(state, newest, watch=True)
        state.index.listening.pop(newest.id, None)
    return newest


def record_stale(state: Transaction, proposal: Proposal, *, at: datetime, why: str) -> Proposal:
    newest = registry.reload(state, proposal)
    if newest.status == "open":
        newest.status, newest.decided, newest.note = "stale", at, why
        registry.save(state, newest)
        follow(state, newest, at)
    return newest
