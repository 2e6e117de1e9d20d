"""Reads every open proposal afresh and gives each one outcome. An event only wakes this."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from bot.errors import CountersignError
from bot.forge.protocol import BRANCH_PREFIX, REJECT_LABEL, HeadMoved, NotMergeable, Pull
from bot.gate import comments, merge
from bot.gate.applying import apply, judged, record, record_found_applied
from bot.gate.comments import comment_once
from bot.gate.facts import find_own_pull, gather_facts, has_its_lines, may_have_landed
from bot.gate.outcomes import record_rejected, record_reopened, record_stale
from bot.gate.policy import Facts, Ruling, Verdict, alone, decide, foreign, reopener
from bot.proposals import filing
from bot.proposals.patch import Stale, default_tip
from bot.proposals.record import (
    Proposal,
    is_proposal_path,
    load_proposals,
    path_for_id,
    proposal_path,
    read_proposal,
)
from bot.proposals.strategy_kind import kind_of
from bot.store.effects import Busy
from bot.store.snapshot import Snapshot
from bot.text import escape
from bot.workspace.workspace import Workspace

POLL_SECONDS = 10.0
# The owner has done nothing yet, has said it themselves, or need only wait.
_NOT_WORTH_A_COMMENT = ("unreviewed", "changes-requested", "checks-pending")
_WORTH_WAITING_FOR = ("checks-pending", "no-checks")
_CLOSINGS = ("closed", "closed-by-other")


@dataclass
class Gate:
    workspace: Workspace
    dry_run: bool = False
    _patience_ends: float = field(init=False)

    def __post_init__(self) -> None:
        self._patience_ends = time.monotonic() + 60 * self.workspace.settings.gate.wait_minutes

    def sweep(self) -> Iterator[Ruling]:
        state = self.workspace.store.read_cached()  # the run's start has just fetched it
        for name, path in state.index.open.items():
            yield self._isolated(state, name, path)
        known = {*state.index.open, *state.index.fixes}  # a fix's branch may add a suffix
        for pull in self.workspace.forge.open_pulls():
            name = pull.branch.removeprefix(BRANCH_PREFIX)
            if verdict := foreign(pull):
                yield Ruling(pull.branch, verdict, pull.url)
            elif not any(f"{name}-".startswith(f"{each}-") for each in known):
                yield self._unexpected(state, name, pull)
        if not self.dry_run:
            yield from self._recheck_closed(state)

    def settle(self, proposal: Proposal) -> Verdict:
        """Takes one proposal as far as the facts allow."""
        if proposal.status == "postponed":
            return Verdict.of("postponed")
        try:
            return merge.until_base_is_still(lambda: self._settle(proposal))
        except (Busy, HeadMoved) as error:
            return Verdict.of(error.reason)

    def _unexpected(self, state: Snapshot, name: str, pull: Pull) -> Ruling:
        """An open pull request of ours that no open record explains may have been reopened."""
        path = path_for_id(state, name)
        for proposal in load_proposals(state, [path] if path and pull.number else []):
            if proposal.pull == pull.number and proposal.status in ("rejected", "stale"):
                return alone(name, pull.url, partial(self._reopen, proposal, pull))
        return Ruling(pull.branch, Verdict.of("no-record"), pull.url)

    def _reopen(self, proposal: Proposal, pull: Pull) -> Verdict:
        signatures = self.workspace.forge.review_state(pull)
        if not (by := reopener(signatures)):
            return Verdict.of("no-record", "it was reopened, but not by a human with write access")
        if REJECT_LABEL in signatures.labels:
            return self._explain(pull, Verdict.of("reject-label-on"))
        if self.dry_run:
            return self.settle(proposal.model_copy(update={"status": "open"}))
        reopened = self.workspace.store.transact(
            f"Reopen {proposal.id}",
            lambda state: record_reopened(state, proposal, at=self.workspace.now(), by=by),
        )
        if reopened.status in ("rejected", "stale"):
            return self._explain(pull, Verdict.of("task-changed"))
        return self.settle(reopened)

    def _recheck_closed(self, state: Snapshot) -> Iterator[Ruling]:
        """The owner may give a rejection's reason late, or reopen what ended and merge it."""
        paths = [path for path in state.index.listening.values() if is_proposal_path(path)]
        if not paths:
            return
        state = self.workspace.store.read_cached()  # the sweep may have reopened some
        forge, ended = self.workspace.forge, []
        tip = default_tip(forge)
        for proposal in load_proposals(state, paths):
            if proposal.status not in ("rejected", "stale"):
                continue
            pull = find_own_pull(forge, proposal) if may_have_landed(forge, proposal, tip) else None
            if pull and pull.state == "merged":
                yield self._isolated(state, proposal.id, proposal_path(proposal))
            else:
                ended.append(proposal)
        rejected = [proposal for proposal in ended if proposal.status == "rejected"]
        for proposal in comments.collect_late_reasons(self.workspace, rejected):
            verdict = Verdict.of("reason-added", f"its reason: {proposal.reason_if_rejected}")
            yield Ruling(proposal.id, verdict, proposal.url)
        comments.forget_old(self.workspace, ended)

    def _isolated(self, state: Snapshot, name: str, path: str) -> Ruling:
        try:
            proposal = read_proposal(state, path)
        except CountersignError as error:
            return Ruling(name, Verdict.of_error(error))
        return alone(name, proposal.url, partial(self.settle, proposal))

    def _settle(self, proposal: Proposal) -> Verdict:
        if proposal.status in ("open", "escalated") and not proposal.url:
            return self._publish(proposal)
        while True:
            pull = find_own_pull(self.workspace.forge, proposal)
            if proposal.status != "open" and not (pull and pull.state == "merged"):
                is_applied = proposal.status in ("applied", "reverted")
                ending = "already-on-base" if is_applied else f"already-{proposal.status}"
                return self._end(proposal, pull, Verdict.of(ending))
            if not pull:
                return self._without_branch(proposal)
            kind = kind_of(proposal, self.workspace.settings)
            facts = gather_facts(self.workspace.forge, kind, proposal, pull)
            verdict = decide(facts)
            if verdict.reason in _CLOSINGS and self._landed_by_hand(proposal, facts.tip):
                verdict = Verdict.of("already-on-base")
            is_patient = not self.dry_run and time.monotonic() < self._patience_ends
            if not (is_patient and verdict.reason in _WORTH_WAITING_FOR):
                return self._act(proposal, facts, verdict)
            time.sleep(POLL_SECONDS)

    def _publish(self, proposal: Proposal) -> Verdict:
        """Opens a proposal whose own run died before it could."""
        try:
            if not self.dry_run:
                filing.publish(self.workspace, proposal)
        except Stale as refusal:
            return self._end(proposal, None, Verdict.of(refusal.reason, str(refusal)))
        return Verdict.of("unreviewed")

    def _act(self, proposal: Proposal, facts: Facts, verdict: Verdict) -> Verdict:
        pull = facts.pull
        if verdict.outcome in ("rejected", "stale"):
            return self._end(proposal, pull, verdict)
        if verdict.outcome == "applied" and not self.dry_run:
            return record_found_applied(self.workspace, proposal, facts, verdict)
        if verdict.outcome == "merged":
            try:
                if not self.dry_run:
                    return apply(self.workspace, proposal, facts, verdict)
                merge.check(self.workspace.forge, judged(proposal, facts))
            except NotMergeable as refusal:
                verdict = Verdict.of(refusal.reason, str(refusal))
        return self._explain(pull, verdict)

    def _landed_by_hand(self, proposal: Proposal, tip: str) -> bool:
        """A squash at the owner's own terminal leaves only the proposal's lines behind."""
        return proposal.status == "open" and has_its_lines(self.workspace.forge, proposal, tip)

    def _without_branch(self, proposal: Proposal) -> Verdict:
        if not self._landed_by_hand(proposal, default_tip(self.workspace.forge)):
            return self._end(proposal, None, Verdict.of("branch-gone"))
        verdict = Verdict.of("already-on-base")
        if not self.dry_run:
            record(self.workspace, proposal, None, None, None, verdict.explanation)
        return verdict

    def _explain(self, pull: Pull, verdict: Verdict) -> Verdict:
        """Says on the pull request, once for each head, why it wasn't merged."""
        is_news = verdict.outcome != "ignored" and verdict.reason not in _NOT_WORTH_A_COMMENT
        if is_news and not self.dry_run:
            text = f"Not merged: {escape.markdown_line(verdict.explanation.replace('`', ''), 800)}"
            comment_once(self.workspace, pull, f"{verdict.reason} {pull.head[:12]}", text)
        return verdict

    def _end(self, proposal: Proposal, pull: Pull | None, verdict: Verdict) -> Verdict:
        """The record changes first, so our own closing can never be read as a rejection."""
        if self.dry_run:
            return verdict
        store, now = self.workspace.store, self.workspace.now()
        if verdict.outcome == "stale":
            ended = store.transact(
                f"Mark {proposal.id} stale",
                lambda state: record_stale(state, proposal, at=now, why=verdict.explanation),
            )
        else:
            reason = proposal.reason_if_rejected or (
                comments.reason_given(self.workspace.forge, pull) if pull else None
            )
            ended = store.transact(
                f"Reject {proposal.id}",
                lambda s: record_rejected(s, proposal, at=now, by=verdict.by, reason=reason),
            )
        comments.close_and_listen(self.workspace, ended, pull)
        return verdict
