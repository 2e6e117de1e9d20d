"""Applies an approved proposal, or finds it applied, and records what really landed."""

from dataclasses import replace

from bot.forge.protocol import Pull, ReviewState
from bot.gate.ci import Ci
from bot.gate.comments import comment_once
from bot.gate.facts import landed
from bot.gate.merge import Judged, Merged, has_begun_merging, merge
from bot.gate.outcomes import record_applied
from bot.gate.policy import Facts, Verdict, decide, standing_reviews
from bot.proposals.patch import Change, Patch, default_tip
from bot.proposals.record import Proposal, proposal_path, reload, unwatch
from bot.store.snapshot import StateChange, Transaction
from bot.workspace.workspace import Workspace


def judged(proposal: Proposal, facts: Facts) -> Judged:
    return Judged(proposal.id, facts.pull, facts.tip, proposal.headline)


def apply(workspace: Workspace, proposal: Proposal, facts: Facts, verdict: Verdict) -> Verdict:
    """Hands an approved proposal to the merge procedure, and records the result."""
    forge, checked = workspace.forge, facts.change
    assert isinstance(checked, Change)

    def still_allowed(pull: Pull, signatures: ReviewState, ci: Ci) -> bool:
        is_open = reload(workspace.store.read(), proposal).status == "open"
        return (
            is_open and decide(replace(facts, pull=pull, signatures=signatures, ci=ci)) == verdict
        )

    outcome = verdict

    def prepare_record(merged: Merged) -> StateChange:
        nonlocal outcome
        actual = landed(forge, proposal, merged.commit)
        if merged.is_as_judged and actual.after == checked.after:
            actual, note = checked, _edit_note(proposal, checked)
        else:
            note = f"the base moved in mid-merge, so read commit {merged.commit[:12]}"
            outcome = Verdict.of("merged-differently", note, verdict.by)
        return _recorder(workspace, proposal, actual, merged.commit, verdict.by, note)

    merge(workspace, forge, judged(proposal, facts), still_allowed, prepare_record)
    return outcome


def record_found_applied(
    workspace: Workspace, proposal: Proposal, facts: Facts, verdict: Verdict
) -> Verdict:
    """For a change that is on the base without this run having merged it."""
    forge, pull = workspace.forge, facts.pull
    if pull.state == "open":
        comment_once(workspace, pull, "applied", "The default branch has this change already.")
    commit = pull.merge_commit if pull.state == "merged" else None
    if commit:
        default_tip(forge)  # fetches the commit
    actual = landed(forge, proposal, commit) if commit else None
    by, note = verdict.by, verdict.explanation
    if actual and has_begun_merging(workspace, proposal.id):
        # An earlier gate run merged it, and died before it could write that down.
        approvers = (
            r.by.login for r in standing_reviews(facts.signatures) if r.state == "approved"
        )
        verdict = Verdict.of("approved", by=next(approvers, by))
        by, note = verdict.by, _edit_note(proposal, actual) or ""
    needs_closing = pull.state == "open" or not pull.number
    record(workspace, proposal, actual, commit, by, note or None, watch=needs_closing)
    if needs_closing:
        forge.close(pull)
        unwatch(workspace.store, proposal)
    return verdict


def _edit_note(proposal: Proposal, actual: Change) -> str | None:
    filed, merged = Patch.parse(proposal.patch), Patch.of(actual)
    is_same = all(
        [line.text for line in ours] == [line.text for line in theirs]
        for ours, theirs in ((filed.added, merged.added), (filed.removed, merged.removed))
    )
    return None if is_same else "edited on its branch; the backtest is of the change as filed"


def record(
    workspace: Workspace,
    proposal: Proposal,
    actual: Change | None,
    commit: str | None,
    by: str | None,
    note: str | None,
    *,
    watch: bool = False,
) -> None:
    """With `watch`, the gate comes back to it, in case its pull request isn't closed now."""
    write = _recorder(workspace, proposal, actual, commit, by, note)

    def write_and_watch(state: Transaction) -> None:
        write(state)
        if watch:
            state.index.open[proposal.id] = proposal_path(proposal)

    workspace.store.transact(f"Apply {proposal.id}", write_and_watch)


def _recorder(
    workspace: Workspace,
    proposal: Proposal,
    actual: Change | None,
    commit: str | None,
    by: str | None,
    note: str | None,
) -> StateChange:
    """Gives the change to the state that records the proposal as applied."""
    patch = (Patch.of(actual).content if actual else None) or proposal.patch

    def write(state: Transaction) -> None:
        now = workspace.now()
        record_applied(state, proposal, at=now, by=by, commit=commit, patch=patch, note=note)

    return write
