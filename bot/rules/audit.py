"""The audit: a pure function of a strategy, its metrics and its decision logs."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from bot.rules.caveats import unread_notes
from bot.rules.evaluate import Evaluation, evaluate
from bot.rules.findings import Evidence, Finding, Kind
from bot.rules.findings.compliance import ineffective, unmet
from bot.rules.findings.deferred import deferred
from bot.rules.findings.inert import starved, toothless
from bot.rules.findings.unchecked import unchecked
from bot.rules.history import History
from bot.rules.logs import DecisionLog
from bot.rules.strategy import Strategy

__all__ = ["AuditReport", "Evidence", "Finding", "Kind", "audit"]

JSON_VERSION = 1


@dataclass(frozen=True)
class AuditReport:
    as_of: date | None
    """None only if no date was given and there is no row to take one from."""
    evaluations: tuple[Evaluation, ...]
    findings: tuple[Finding, ...]
    notes: tuple[str, ...] = ()
    """What the files hold that wasn't read."""

    def to_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "as_of": self.as_of.isoformat() if self.as_of else None,
            "rules": [evaluation.to_json() for evaluation in self.evaluations],
            "findings": [finding.to_json() for finding in self.findings],
            **({"notes": list(self.notes)} if self.notes else {}),
        }


def audit(
    strategy: Strategy, history: History, logs: Iterable[DecisionLog], as_of: date | None = None
) -> AuditReport:
    """`as_of` defaults to the date of the newest row. Later rows and logs are ignored."""
    as_of = as_of or history.last_day
    plans = sorted(logs, key=lambda log: (log.date, log.name))
    if as_of:
        history = history.until(as_of)
        plans = [log for log in plans if log.date <= as_of]
    evaluations = tuple(
        evaluate(rule, history, as_of) if as_of else Evaluation(rule, ()) for rule in strategy.rules
    )

    findings = [*unchecked(strategy, history, as_of), *deferred(strategy, plans), *unmet(plans)]
    for evaluation in evaluations:
        findings += starved(evaluation, strategy)
        findings += ineffective(evaluation, plans)
        findings += toothless(evaluation.rule, strategy)
    findings.sort(key=lambda finding: list(Kind).index(finding.kind))
    return AuditReport(as_of, evaluations, tuple(findings), tuple(unread_notes(history)))
