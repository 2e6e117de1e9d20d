"""Runs the gate as a role, so that each sweep has a run record like any other."""

from collections.abc import Iterable

from bot.errors import Refused
from bot.gate.policy import Ruling
from bot.gate.proposals import Gate
from bot.proposals.record import is_proposal_path
from bot.run_context import RunContext


def gate(run: RunContext) -> None:
    """Has the gate judge each open proposal and fix, and notes every verdict in the run."""
    with run.isolated():
        _report(run, Gate(run.workspace, run.dry_run).sweep())
    index = run.workspace.store.read().index
    if index.fixes or not all(map(is_proposal_path, index.listening.values())):
        from bot.gate import fixes

        _report(run, fixes.sweep(run.workspace, dry_run=run.dry_run))
    if not run.result["proposals"] and not run.failures:
        run.notes.append("No proposal is open.")


def _report(run: RunContext, rulings: Iterable[Ruling]) -> None:
    rows = run.result.setdefault("proposals", [])
    for ruling in rulings:
        verdict = ruling.verdict
        rows.append(
            {
                "id": ruling.id,
                "outcome": verdict.outcome,
                "reason": verdict.reason,
                "explanation": verdict.explanation,
                "url": ruling.url,
            }
        )
        line = f"{ruling.id} {verdict.outcome} ({verdict.reason}): {verdict.explanation}"
        if verdict.outcome in ("refused", "failed"):
            run.failures.append(Refused(line, reason=verdict.reason))
        else:
            run.notes.append(line)
