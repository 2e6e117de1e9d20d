"""Reads every open proposal afresh and gives each one outcome. An event only wakes this."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from bot.errors import CountersignError
from bot.forge.protocol import HeadMoved, NotMergeable, Pull
from bot.gate import endings
from bot.gate.decide import Facts, decide, foreign
from bot.gate.facts import gather, may_have_landed, pull_of
from bot.gate.merge import merge, record_found_applied
from bot.gate.remarks import say_once
from bot.gate.verdict import Ruling, Verdict
from bot.proposals import filing, registry
from bot.proposals.base import default_tip
from bot.proposals.decisions import record_rejected, record_stale
from bot.proposals.kinds import kind_of
from bot.proposals.record import Proposal
from bot.store.effects import Busy
from bot.store.snapshot import Snapshot
from bot.text import escape
from bot.workspace.workspace import Workspace

POLL_SECONDS = 10.0
# The owner has done nothing yet, has said it themselves, or need only wait.
_NOT_WORTH_A_COMMENT = ("unreviewed", "changes-requested", "checks-pending")


@dataclass
class Gate:
    workspace: Workspace
    dry_run: bool = False
    _patience_ends: float = field(init=False)

    def __post_init__(self) -> None:
        self._patience_ends = time.monotonic() + 60 * self.workspace.settings.gate.wait_minutes

    def sweep(self) -> Iterator[Ruling]:
        state = self.workspace.store.read()
        for name, path in state.index.open.items():
            yield self._isolated(state, name, path)
        branches = {f"countersign/{name}" for name in (*state.index.open, *state.index.fixes)}
        for pull in self.workspace.forge.open_pulls():
            if (verdict := foreign(pull)) or pull.branch not in branches:
                yield Ruling(pull.branch, verdict or Verdict.of("no-record"), pull.url)
        if not self.dry_run:
            yield from self._afterthoughts(state)

    def settle(self, proposal: Proposal) -> Verdict:
        """Takes one proposal as far as the facts allow."""
        if proposal.status == "postponed":
            return Verdict.of("postponed")
        try:
            return self._settle(proposal)
        except (Busy, HeadMoved) as error:
            return Verdict.of(error.reason)

    def _afterthoughts(self, state: Snapshot) -> Iterator[Ruling]:
        """The owner may give a rejection's reason late, or reopen what ended and merge it."""
        if not state.index.listening:
            return
        forge, ended = self.workspace.forge, []
        tip = default_tip(forge)
        for proposal in registry.load(state, state.index.listening.values()):
            pull = pull_of(forge, proposal) if may_have_landed(forge, proposal, tip) else None
            if pull and pull.state == "merged":
                yield self._isolated(state, proposal.id, registry.path_of(proposal))
            else:
                ended.append(proposal)
        rejected = [proposal for proposal in ended if proposal.status == "rejected"]
        for proposal in endings.collect_late_reasons(self.workspace, rejected):
            verdict = Verdict.of("reason-added", f"its reason: {proposal.reason_if_rejected}")
            yield Ruling(proposal.id, verdict, proposal.url)
        endings.forget_old(self.workspace, ended)

    def _isolated(self, state: Snapshot, name: str, path: str) -> Ruling:
        try:
            (proposal,) = registry.load(state, [path])
            return Ruling(name, self.settle(proposal), proposal.url)
        except CountersignError as error:
            return Ruling(name, Verdict("failed", error.reason, str(error)))

    def _settle(self, proposal: Proposal) -> Verdict:
        if proposal.status in ("open", "escalated") and not proposal.url:
            if not self.dry_run:  # the run that filed it died before it could open it
                filing.publish(self.workspace, proposal)
            return Verdict.of("unreviewed")
        while True:
            pull = pull_of(self.workspace.forge, proposal)
            if proposal.status != "open" and not (pull and pull.state == "merged"):
                is_applied = proposal.status in ("applied", "reverted")
                ending = "already-on-base" if is_applied else f"already-{proposal.status}"
                return self._end(proposal, pull, Verdict.of(ending))
            if not pull:
                return self._end(proposal, None, Verdict.of("branch-gone"))
            kind = kind_of(proposal, self.workspace.settings)
            facts = gather(self.workspace.forge, kind, proposal, pull)
            verdict = decide(facts)
            if self.dry_run:
                return verdict
            if verdict.reason != "checks-pending" or time.monotonic() >= self._patience_ends:
                return self._act(proposal, facts, verdict)
            time.sleep(POLL_SECONDS)

    def _act(self, proposal: Proposal, facts: Facts, verdict: Verdict) -> Verdict:
        pull = facts.pull
        if verdict.outcome in ("rejected", "stale"):
            return self._end(proposal, pull, verdict)
        if verdict.outcome == "applied":
            return record_found_applied(self.workspace, proposal, facts, verdict)
        if verdict.outcome == "merged":
            try:
                return merge(self.workspace, proposal, facts, verdict)
            except NotMergeable as refusal:
                verdict = Verdict.of(refusal.reason, str(refusal))
        if verdict.outcome != "ignored" and verdict.reason not in _NOT_WORTH_A_COMMENT:
            text = f"Not merged: {escape.markdown_line(verdict.explanation.replace('`', ''), 800)}"
            say_once(self.workspace, pull, f"{verdict.reason} {pull.head[:12]}", text)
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
                endings.reason_given(self.workspace.forge, pull) if pull else None
            )
            ended = store.transact(
                f"Reject {proposal.id}",
                lambda s: record_rejected(s, proposal, at=now, by=verdict.by, reason=reason),
            )
        endings.tidy(self.workspace, ended, pull)
        return verdict
