"""Writes a decision on its record. The gate tidies the pull request afterwards."""

from datetime import datetime

from bot.proposals import record
from bot.proposals.record import Proposal
from bot.store.snapshot import Transaction
from bot.tasks.proposal_kind import follow, follow_reopening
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
    newest = record.reload(state, proposal)
    if newest.status in ("applied", "reverted"):
        return
    newest.status, newest.decided, newest.decided_by = "applied", at, by
    newest.merge_commit, newest.patch, newest.note = commit, patch, note
    record.save(state, newest, watch=False)
    state.index.listening.pop(newest.id, None)
    follow(state, newest, at)
    told = f"Applied {newest.id}: {newest.title}\n{newest.url or newest.path}"
    state.index.announce(f"applied {newest.id}", told, at)
    if newest.reverts:
        undone = record.find(state, newest.reverts)
        undone.status, undone.reverted = "reverted", at
        undone.reason_if_rejected = newest.revert_reason or f"reverted by {newest.id}"
        record.save(state, undone)


def record_rejected(
    state: Transaction, proposal: Proposal, *, at: datetime, by: str | None, reason: str | None
) -> Proposal:
    newest = record.reload(state, proposal)
    if is_news := newest.status in ("open", "postponed"):
        newest.status, newest.decided, newest.decided_by = "rejected", at, by
    if newest.status == "rejected" and reason:
        newest.reason_if_rejected = reason.strip()
    record.save(state, newest)
    if is_news:
        follow(state, newest, at)
    return newest


def record_reopened(state: Transaction, proposal: Proposal, *, at: datetime, by: str) -> Proposal:
    """Takes back a rejection or staleness, so that the gate judges the proposal again."""
    newest = record.reload(state, proposal)
    if newest.status in ("rejected", "stale") and follow_reopening(state, newest, at, by):
        newest.status, newest.decided, newest.decided_by = "open", None, None
        newest.reason_if_rejected = newest.note = None
        record.save(state, newest, watch=True)
        state.index.listening.pop(newest.id, None)
    return newest


def record_stale(state: Transaction, proposal: Proposal, *, at: datetime, why: str) -> Proposal:
    newest = record.reload(state, proposal)
    if newest.status == "open":
        newest.status, newest.decided, newest.note = "stale", at, why
        record.save(state, newest)
        follow(state, newest, at)
    return newest
