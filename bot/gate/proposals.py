"""The gate for proposals: reads each open one afresh, asks the policy, and acts on its verdict.

An event on GitHub only starts a sweep. Nothing in the event is believed.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bot.errors import CountersignError
from bot.forge.protocol import BRANCH_PREFIX, REJECT_LABEL, NotMergeable, Pull, ReviewState
from bot.gate import comments, merge, outcomes, policy
from bot.gate.ci import Ci
from bot.gate.comments import comment_once
from bot.gate.facts import (
    base_has_change,
    find_own_pull,
    gather_facts,
    landed_change,
    may_have_landed,
)
from bot.gate.policy import Facts, Ruling, Verdict, rule_on
from bot.proposals import filing, record
from bot.proposals.patch import Change, Patch, Stale, default_tip
from bot.proposals.record import Proposal, proposal_path
from bot.store.snapshot import Snapshot, StateChange, Transaction
from bot.tasks.storage import validated, validated_each
from bot.text import escape
from bot.workspace.workspace import Workspace

POLL_SECONDS = 10.0
# No comment is needed: the owner hasn't reviewed, has asked for changes, or need only wait.
_NOT_WORTH_A_COMMENT = ("unreviewed", "changes-requested", "checks-pending")
_WORTH_WAITING_FOR = ("checks-pending", "no-checks")
_CLOSINGS = ("closed", "closed-by-other")


class Gate:
    """Settles a workspace's proposals. In a dry run it gives the verdicts and changes nothing."""

    def __init__(self, workspace: Workspace, dry_run: bool = False) -> None:
        self.workspace, self.dry_run = workspace, dry_run
        self._wait_until = time.monotonic() + 60 * workspace.settings.gate.wait_minutes

    def sweep(self) -> Iterator[Ruling]:
        """Judges each open proposal, unexpected pull requests, and recently ended proposals."""
        state = self.workspace.store.read_cached()  # the run's start has just fetched it
        for name, path in state.index.open.items():
            yield self._rule_on_record(state, name, path)
        known = {*state.index.open, *state.index.fixes}  # a fix's branch may add a suffix
        for pull in self.workspace.forge.open_pulls():
            name = pull.branch.removeprefix(BRANCH_PREFIX)
            if verdict := policy.foreign_verdict(pull):
                yield Ruling(pull.branch, verdict, pull.url)
            elif not any(f"{name}-".startswith(f"{each}-") for each in known):
                yield self._rule_on_unexpected(state, name, pull)
        if not self.dry_run:
            yield from self._recheck_closed(state)

    def settle(self, proposal: Proposal) -> Verdict:
        """Merges a proposal, records how it ended, or says what it is waiting for."""
        proposal = validated(proposal)
        if proposal.status == "postponed":
            return Verdict.of("postponed")
        return merge.retry_if_base_moves(partial(self._judge_and_act, proposal))

    def _rule_on_record(self, state: Snapshot, name: str, path: str) -> Ruling:
        try:
            proposal = record.read_proposal(state, path)
        except CountersignError as error:
            return Ruling(name, Verdict.of_error(error))
        return rule_on(name, proposal.url, partial(self.settle, proposal))

    def _rule_on_unexpected(self, state: Snapshot, name: str, pull: Pull) -> Ruling:
        """Judges a pull request of ours that has no open record, and so may have been reopened."""
        path = record.path_for_id(state, name)
        found = record.load_proposals(state, [path] if path and pull.number else [])
        for proposal in validated_each(state, found):
            if proposal.pull == pull.number and proposal.status in ("rejected", "stale"):
                return rule_on(name, pull.url, partial(self._reopen, proposal, pull))
        return Ruling(pull.branch, Verdict.of("no-record"), pull.url)

    def _reopen(self, proposal: Proposal, pull: Pull) -> Verdict:
        review_state = self.workspace.forge.review_state(pull)
        if not (by := policy.reopener(review_state)):
            return Verdict.of("no-record", "it was reopened, but not by a human with write access")
        if REJECT_LABEL in review_state.labels:
            return self._explain(pull, Verdict.of("reject-label-on"))
        if self.dry_run:
            return self.settle(proposal.model_copy(update={"status": "open"}))
        reopened = self.workspace.store.transact(
            f"Reopen {proposal.id}",
            lambda state: outcomes.record_reopened(state, proposal, at=self.workspace.now(), by=by),
        )
        if reopened.status in ("rejected", "stale"):
            return self._explain(pull, Verdict.of("task-changed"))
        return self.settle(reopened)

    def _recheck_closed(self, state: Snapshot) -> Iterator[Ruling]:
        """Checks rejected and stale proposals for a later merge by hand, or a late reason."""
        paths = [path for path in state.index.listening.values() if record.is_proposal_path(path)]
        if not paths:
            return
        state = self.workspace.store.read_cached()  # the sweep may have reopened some
        forge, ended = self.workspace.forge, []
        tip = default_tip(forge)
        for proposal in validated_each(state, record.load_proposals(state, paths)):
            if proposal.status not in ("rejected", "stale"):
                continue
            pull = find_own_pull(forge, proposal) if may_have_landed(forge, proposal, tip) else None
            if pull and pull.state == "merged":
                yield self._rule_on_record(state, proposal.id, proposal_path(proposal))
            else:
                ended.append(proposal)
        rejected = [proposal for proposal in ended if proposal.status == "rejected"]
        for proposal in comments.collect_late_reasons(self.workspace, rejected):
            verdict = Verdict.of("reason-added", f"its reason: {proposal.reason_if_rejected}")
            yield Ruling(proposal.id, verdict, proposal.url)
        now = self.workspace.now()
        for proposal in ended:
            if now - (proposal.decided or now) > comments.LISTEN_FOR:
                comments.stop_listening(self.workspace, proposal.id)

    def _judge_and_act(self, proposal: Proposal) -> Verdict:
        if proposal.status in ("open", "escalated") and not proposal.url:
            return self._publish(proposal)
        forge = self.workspace.forge
        while True:
            pull = find_own_pull(forge, proposal)
            if proposal.status != "open" and not (pull and pull.state == "merged"):
                is_applied = proposal.status in ("applied", "reverted")
                ending = "already-on-base" if is_applied else f"already-{proposal.status}"
                return self._end(proposal, pull, Verdict.of(ending))
            if not pull:
                return self._end_without_branch(proposal)
            facts = gather_facts(self.workspace, proposal, pull)
            verdict = policy.decide(facts)
            if verdict.reason in _CLOSINGS and base_has_change(forge, proposal, facts.tip):
                verdict = Verdict.of("already-on-base")  # as after a squash at a terminal
            may_wait = not self.dry_run and time.monotonic() < self._wait_until
            if not (may_wait and verdict.reason in _WORTH_WAITING_FOR):
                return self._act(proposal, facts, verdict)
            time.sleep(POLL_SECONDS)

    def _publish(self, proposal: Proposal) -> Verdict:
        """Opens the pull request or issue of a proposal whose own run died before it could."""
        try:
            if not self.dry_run:
                filing.publish(self.workspace, proposal)
        except Stale as refusal:
            return self._end(proposal, None, Verdict.of_refusal(refusal))
        return Verdict.of("unreviewed")

    def _act(self, proposal: Proposal, facts: Facts, verdict: Verdict) -> Verdict:
        if verdict.outcome in ("rejected", "stale"):
            return self._end(proposal, facts.pull, verdict)
        if verdict.outcome == "applied" and not self.dry_run:
            return self._record_found_applied(proposal, facts, verdict)
        if verdict.outcome == "merged":
            try:
                return self._merge(proposal, facts, verdict)
            except NotMergeable as refusal:
                verdict = Verdict.of_refusal(refusal)
        return self._explain(facts.pull, verdict)

    def _merge(self, proposal: Proposal, facts: Facts, approval: Verdict) -> Verdict:
        """Hands an approved proposal to the merge procedure, and records what really landed."""
        workspace, forge, checked = self.workspace, self.workspace.forge, facts.change
        assert isinstance(checked, Change)
        candidate = merge.Candidate(proposal.id, facts.pull, facts.tip, proposal.headline)
        if self.dry_run:
            merge.check_mergeable(forge, candidate)
            return approval
        verdict = approval

        def still_allowed(pull: Pull, review_state: ReviewState, ci: Ci) -> bool:
            is_open = outcomes.reload(workspace.store.read(), proposal).status == "open"
            fresh = replace(facts, pull=pull, review_state=review_state, ci=ci)
            return is_open and policy.decide(fresh) == approval

        def prepare_record(merged: merge.Merged) -> StateChange:
            nonlocal verdict
            actual = landed_change(forge, proposal, merged.commit)
            if merged.is_as_judged and actual.after == checked.after:
                actual, note = checked, _note_if_edited(proposal, checked)
            else:
                verdict = Verdict.merged_differently(merged.commit, approval.by)
                note = verdict.explanation
            return self._as_applied(proposal, actual, merged.commit, approval.by, note)

        merge.merge(workspace, forge, candidate, still_allowed, prepare_record)
        return verdict

    def _record_found_applied(self, proposal: Proposal, facts: Facts, verdict: Verdict) -> Verdict:
        """Records a proposal whose change is on the default branch, though not by this run."""
        workspace, forge, pull = self.workspace, self.workspace.forge, facts.pull
        if pull.state == "open":
            comment_once(workspace, pull, "applied", "The default branch has this change already.")
        commit = pull.merge_commit if pull.state == "merged" else None
        if commit:
            default_tip(forge)  # fetches the commit
        actual = landed_change(forge, proposal, commit) if commit else None
        note: str | None = verdict.explanation
        if actual and merge.has_begun_merging(workspace, proposal.id):
            # An earlier gate run merged it, and died before it could write that down.
            reviews = policy.standing_reviews(facts.review_state)
            approvers = (review.by.login for review in reviews if review.state == "approved")
            verdict = Verdict.of("approved", by=next(approvers, verdict.by))
            note = _note_if_edited(proposal, actual)
        needs_closing = pull.state == "open" or not pull.number
        mark_applied = self._as_applied(proposal, actual, commit, verdict.by, note)

        def write(state: Transaction) -> None:
            mark_applied(state)
            if needs_closing:  # if the closing fails, the next sweep comes back to it
                state.index.open[proposal.id] = proposal_path(proposal)

        workspace.store.transact(f"Apply {proposal.id}", write)
        if needs_closing:
            forge.close(pull)
            record.unwatch(workspace.store, proposal)
        return verdict

    def _as_applied(
        self,
        proposal: Proposal,
        actual: Change | None = None,
        commit: str | None = None,
        by: str | None = None,
        note: str | None = None,
    ) -> StateChange:
        """Returns the change to the state that records a proposal as applied."""
        patch = (Patch.of(actual).content if actual else None) or proposal.patch
        return lambda state: outcomes.record_applied(
            state, proposal, at=self.workspace.now(), by=by, commit=commit, patch=patch, note=note
        )

    def _end_without_branch(self, proposal: Proposal) -> Verdict:
        if not base_has_change(self.workspace.forge, proposal, default_tip(self.workspace.forge)):
            return self._end(proposal, None, Verdict.of("branch-gone"))
        verdict = Verdict.of("already-on-base")
        if not self.dry_run:
            write = self._as_applied(proposal, note=verdict.explanation)
            self.workspace.store.transact(f"Apply {proposal.id}", write)
        return verdict

    def _explain(self, pull: Pull, verdict: Verdict) -> Verdict:
        """Says on a pull request, once for each head and reason, why it wasn't merged."""
        is_news = verdict.outcome != "ignored" and verdict.reason not in _NOT_WORTH_A_COMMENT
        if is_news and not self.dry_run:
            text = f"Not merged: {escape.markdown_line(verdict.explanation.replace('`', ''), 800)}"
            comment_once(self.workspace, pull, f"{verdict.reason} {pull.head[:12]}", text)
        return verdict

    def _end(self, proposal: Proposal, pull: Pull | None, verdict: Verdict) -> Verdict:
        """Records a proposal as stale or rejected, and then closes its pull request.

        The record changes first, so the gate's own closing can never be read as a rejection.
        """
        if self.dry_run:
            return verdict
        now, why = self.workspace.now(), proposal.reason_if_rejected
        if verdict.outcome == "stale":
            message = f"Mark {proposal.id} stale"
            write = partial(outcomes.record_stale, at=now, why=verdict.explanation)
        else:
            why = why or (comments.rejection_reason(self.workspace.forge, pull) if pull else None)
            message = f"Reject {proposal.id}"
            write = partial(outcomes.record_rejected, at=now, by=verdict.by, reason=why)
        ended = self.workspace.store.transact(message, lambda state: write(state, proposal))
        comments.close_ended(self.workspace, ended, pull)
        return verdict


def _note_if_edited(proposal: Proposal, actual: Change) -> str | None:
    """Returns a note for the record if the lines that merged aren't the ones that were filed."""
    filed, merged = Patch.parse(proposal.patch), Patch.of(actual)
    is_same = all(
        [line.text for line in ours] == [line.text for line in theirs]
        for ours, theirs in ((filed.added, merged.added), (filed.removed, merged.removed))
    )
    return None if is_same else "edited on its branch; the backtest is of the change as filed"
