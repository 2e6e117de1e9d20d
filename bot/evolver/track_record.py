"""Gathers the audit of the Evolver itself: its scores and its drift."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from statistics import median
from typing import Any

from bot.evolver.drift import Drift, find_drift
from bot.evolver.precedents import sides_of
from bot.proposals import record
from bot.proposals.patch import default_tip
from bot.proposals.record import Proposal
from bot.rules.repair import revisions
from bot.workspace.workspace import Workspace

# JOINED: How the Evolver's proposals have fared. No I/O.


@dataclass(frozen=True)
class Scorecard:
    proposed: int
    accepted: int
    rejected: int
    """A change that was reverted counts here."""
    waiting: int
    acceptance_rate: float | None
    median_hours_to_decision: float | None
    met: int
    missed: int
    too_little_data: int
    not_yet_checked: int
    met_rate: float | None
    """Of the predictions that were met or missed."""


def score(proposals: Sequence[Proposal]) -> Scorecard:
    own = [p for p in proposals if p.kind == "strategy" and not p.reverts]
    decided = [p for p in own if p.status in ("applied", "rejected", "reverted")]
    accepted = [p for p in decided if p.status == "applied"]
    hours = [max((p.decided - p.opened) / timedelta(hours=1), 0) for p in decided if p.decided]
    outcomes = [p.expected.outcome for p in decided if p.expected]
    met, missed = outcomes.count("met"), outcomes.count("missed")
    return Scorecard(
        proposed=len(own),
        accepted=len(accepted),
        rejected=len(decided) - len(accepted),
        waiting=sum(p.status in ("open", "postponed") for p in own),
        acceptance_rate=len(accepted) / len(decided) if decided else None,
        median_hours_to_decision=round(median(hours), 1) if hours else None,
        met=met,
        missed=missed,
        too_little_data=outcomes.count("too little data"),
        not_yet_checked=sum(not p.expected.outcome for p in accepted if p.expected),
        met_rate=met / (met + missed) if met + missed else None,
    )


@dataclass(frozen=True)
class TrackRecord:
    as_of: date
    overall: Scorecard
    domains: dict[str, Scorecard]
    misses: list[Proposal]
    drift: list[Drift]

    def to_json(self) -> dict[str, Any]:
        shown = {"id", "domain", "title", "status", "expected"}
        return {
            "as_of": self.as_of.isoformat(),
            **asdict(self.overall),
            "domains": {name: asdict(card) for name, card in self.domains.items()},
            "misses": [proposal.model_dump(mode="json", include=shown) for proposal in self.misses],
            "drift": [asdict(drift) for drift in self.drift],
        }


def track_record(workspace: Workspace) -> TrackRecord:
    day = workspace.today()
    proposals = [p for p in record.load_all(workspace.store.read()) if p.kind == "strategy"]
    names = sorted({proposal.domain for proposal in proposals})
    by_domain = {name: [p for p in proposals if p.domain == name] for name in names}
    if proposals:
        default_tip(workspace.forge)  # brings the history that drift is read from
    return TrackRecord(
        as_of=day,
        overall=score(proposals),
        domains={name: score(past) for name, past in by_domain.items()},
        misses=misses(proposals),
        drift=[drift for past in by_domain.values() for drift in drift_of(workspace, past, day)],
    )


def misses(proposals: Sequence[Proposal]) -> list[Proposal]:
    return [p for p in proposals if p.expected and p.expected.outcome == "missed"]


def drift_of(workspace: Workspace, past: Sequence[Proposal], day: date) -> list[Drift]:
    """`past` is one domain's proposals."""
    revised = {
        proposal.id: revisions(*sides)
        for proposal in past
        if proposal.status == "applied" and (sides := sides_of(workspace, proposal))
    }
    return find_drift(past, revised, day)
