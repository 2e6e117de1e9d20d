"""Gathers the audit of the Evolver itself: its scores and its drift."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from typing import Any

from bot.proposals import registry
from bot.proposals.base import default_tip
from bot.proposals.drift import Drift, find_drift
from bot.proposals.record import Proposal
from bot.proposals.scorecard import Scorecard, score
from bot.proposals.sides import sides_of
from bot.rules.carry import revisions
from bot.workspace.workspace import Workspace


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
    proposals = [p for p in registry.everything(workspace.store.read()) if p.kind == "strategy"]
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
