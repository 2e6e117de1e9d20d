"""How the Evolver's proposals have fared. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from statistics import median

from bot.proposals.record import Proposal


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
