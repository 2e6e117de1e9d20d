"""After an ending: close the pull request, and get the human's reason for a rejection."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from bot.forge.protocol import Comment, Forge, Pull
from bot.gate.outcomes import clean_reason, record_rejected
from bot.proposals import record
from bot.proposals.pull_text import marker
from bot.proposals.record import Proposal
from bot.store.snapshot import Transaction
from bot.text import escape
from bot.workspace.workspace import Workspace

# JOINED: The gate's comments. Each is made once, however often the gate runs.


def comment_once(
    workspace: Workspace, pull: Pull, topic: str, markdown: str, on: Forge | None = None
) -> None:
    """Comments on a pull request of the workspace, or of the repository `on`."""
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


LISTEN_FOR = timedelta(days=30)
_ASK = (
    "Recorded as rejected. What was wrong with it? Answer in a comment here: the Evolver reads "
    "every reason before it proposes again. I won't ask twice."
)


def close_and_listen(workspace: Workspace, proposal: Proposal, pull: Pull | None) -> None:
    """Safe to repeat. The gate keeps listening for a late reason, or a merge by hand."""
    if pull and pull.is_ours and pull.state != "merged":
        if proposal.status == "stale":
            why = escape.markdown_line(proposal.note or "", 500)
            text = f"This is stale: {why}. It doesn't count as a rejection."
            comment_once(workspace, pull, "stale", text)
        elif proposal.status == "rejected" and not proposal.reason_if_rejected:
            comment_once(workspace, pull, "why", _ASK)
        if pull.state == "open" or not pull.number:
            workspace.forge.close(pull)
    if proposal.status not in ("rejected", "stale") or not proposal.pull:
        record.unwatch(workspace.store, proposal)
        return

    def listen(state: Transaction) -> None:
        state.index.open.pop(proposal.id, None)
        state.index.listening[proposal.id] = record.proposal_path(proposal)

    workspace.store.transact(f"Listen for more on {proposal.id}", listen)


def reason_given(forge: Forge, pull: Pull) -> str | None:
    """All that humans with write access wrote on it, in reviews and in comments."""
    reviews = [
        (review.at, review.body)
        for review in forge.review_state(pull).reviews
        if review.by.can_countersign and review.state != "approved"  # "LGTM" is no reason
    ]
    return _joined([*reviews, *_by_writers(forge, forge.comments(pull))])


def collect_late_reasons(workspace: Workspace, rejected: Sequence[Proposal]) -> list[Proposal]:
    """Adds what was written after the rejection. One request covers them all."""
    if not rejected:
        return []
    forge, now = workspace.forge, workspace.now()
    since = min(p.decided or now for p in rejected) - timedelta(minutes=5)
    comments = forge.comments_since(since)
    updated = []
    for proposal in rejected:
        known = proposal.reason_if_rejected or ""
        fresh = [
            comment
            for comment in comments
            if comment.number == proposal.pull and not _says(known, comment)
        ]
        if late := _joined(_by_writers(forge, fresh)):
            updated.append(_add_reason(workspace, proposal, f"{known}\n\n{late}"))
    return updated


def forget_old(workspace: Workspace, ended: Iterable[Proposal]) -> None:
    now = workspace.now()
    for proposal in ended:
        if now - (proposal.decided or now) > LISTEN_FOR:
            _stop_listening(workspace, proposal)


def _says(reason: str, comment: Comment) -> bool:
    """As whole paragraphs: "No" is news, even after "Not now"."""
    return f"\n\n{clean_reason(comment.body)}\n\n" in f"\n\n{reason}\n\n"


def _add_reason(workspace: Workspace, proposal: Proposal, reason: str) -> Proposal:
    return workspace.store.transact(
        f"Keep the reason for {proposal.id}",
        lambda state: record_rejected(state, proposal, at=workspace.now(), by=None, reason=reason),
    )


def _stop_listening(workspace: Workspace, proposal: Proposal) -> None:
    workspace.store.transact(
        f"Finish with {proposal.id}", lambda state: state.index.listening.pop(proposal.id, None)
    )


def _by_writers(forge: Forge, comments: Iterable[Comment]) -> list[tuple[datetime, str]]:
    return [(c.at, c.body) for c in comments if c.is_human and forge.can_write(c.author)]


def _joined(written: Iterable[tuple[datetime, str]]) -> str | None:
    in_order = sorted(written, key=lambda entry: entry[0])
    return "\n\n".join(clean_reason(body) for _, body in in_order if body.strip()) or None
