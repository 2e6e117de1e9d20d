"""The gate's comments on pull requests, and the reasons that humans write for a rejection."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

from bot.forge.protocol import Comment, Forge, Pull
from bot.gate.outcomes import record_rejected
from bot.proposals import record
from bot.proposals.pull_text import marker
from bot.proposals.record import Proposal, clean_reason
from bot.store.snapshot import Transaction
from bot.text import escape
from bot.workspace.workspace import Workspace

LISTEN_FOR = timedelta(days=30)
_ASK_WHY = (
    "Recorded as rejected. What was wrong with it? Answer in a comment here: the Evolver reads "
    "every reason before it proposes again. I won't ask twice."
)


def comment_once(
    workspace: Workspace, pull: Pull, topic: str, markdown: str, on: Forge | None = None
) -> None:
    """Comments on a pull request, at most once for each topic however often the gate runs.

    The pull request is in the workspace's own repository, unless `on` names another.
    """
    if not pull.number:
        return  # a local branch has no thread
    forge, opening = on or workspace.forge, marker(topic)

    def look() -> str | None:
        ours = (comment for comment in forge.comments(pull) if comment.is_ours)
        return "said" if any(comment.body.startswith(opening) for comment in ours) else None

    def do() -> str:
        forge.comment(pull, f"{opening}\n{markdown}")
        return "said"

    workspace.effects.once(f"say {topic} on {pull.branch}", look=look, do=do)


def close_ended(workspace: Workspace, proposal: Proposal, pull: Pull | None) -> None:
    """Comments on and closes the pull request of a proposal that has ended. Safe to repeat.

    Later sweeps check a rejected or stale proposal for a late reason or a merge by hand.
    """
    if pull and pull.is_ours and pull.state != "merged":
        if proposal.status == "stale":
            why = escape.markdown_line(proposal.note or "", 500)
            text = f"This is stale: {why}. It doesn't count as a rejection."
            comment_once(workspace, pull, "stale", text)
        elif proposal.status == "rejected" and not proposal.reason_if_rejected:
            comment_once(workspace, pull, "why", _ASK_WHY)
        if pull.state == "open" or not pull.number:
            workspace.forge.close(pull)
    if proposal.status not in ("rejected", "stale") or not proposal.pull:
        record.unwatch(workspace.store, proposal)
        return

    def listen(state: Transaction) -> None:
        state.index.open.pop(proposal.id, None)
        state.index.listening[proposal.id] = record.proposal_path(proposal)

    workspace.store.transact(f"Listen for more on {proposal.id}", listen)


def stop_listening(workspace: Workspace, change_id: str) -> None:
    """Stops checking an ended proposal or fix for a late reason, a reopening or a merge."""
    workspace.store.transact(
        f"Finish with {change_id}", lambda state: state.index.listening.pop(change_id, None)
    )


def rejection_reason(forge: Forge, pull: Pull) -> str | None:
    """Returns all that humans with write access wrote in a pull request's reviews and comments."""
    reviews = [
        (review.at, review.body)
        for review in forge.review_state(pull).reviews
        if review.by.can_countersign and review.state != "approved"  # "LGTM" is no reason
    ]
    return _join_in_order([*reviews, *_by_writers(forge, forge.comments(pull))])


def collect_late_reasons(workspace: Workspace, rejected: Sequence[Proposal]) -> list[Proposal]:
    """Adds later comments to the reasons of rejected proposals, and returns those that changed."""
    if not rejected:
        return []
    forge, now = workspace.forge, workspace.now()
    since = min(p.decided or now for p in rejected) - timedelta(minutes=5)
    comments = forge.comments_since(since)
    updated = []
    for proposal in rejected:
        known = proposal.reason_if_rejected or ""
        # Whole paragraphs are compared, since "Not now" doesn't include "No".
        on_pull = (comment for comment in comments if comment.number == proposal.pull)
        fresh = [c for c in on_pull if f"\n\n{clean_reason(c.body)}\n\n" not in f"\n\n{known}\n\n"]
        if late := _join_in_order(_by_writers(forge, fresh)):
            reason = f"{known}\n\n{late}"
            write = partial(record_rejected, proposal=proposal, at=now, by=None, reason=reason)
            updated.append(workspace.store.transact(f"Keep the reason for {proposal.id}", write))
    return updated


def _by_writers(forge: Forge, comments: Iterable[Comment]) -> list[tuple[datetime, str]]:
    return [(c.at, c.body) for c in comments if c.is_human and forge.can_write(c.author)]


def _join_in_order(written: Iterable[tuple[datetime, str]]) -> str | None:
    in_order = sorted(written, key=lambda entry: entry[0])
    return "\n\n".join(clean_reason(body) for _, body in in_order if body.strip()) or None
