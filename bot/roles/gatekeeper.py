"""The gate as a role, so that each sweep has a run record like any other."""

from collections.abc import Iterable

from bot.errors import Refused
from bot.gate.reconcile import Gate
from bot.gate.verdict import Ruling
from bot.proposals.registry import is_record
from bot.roles.shift import Shift


def sweep(shift: Shift) -> None:
    with shift.isolated():
        report(shift, Gate(shift.workspace, shift.dry_run).sweep())
    index = shift.workspace.store.read().index
    if index.fixes or not all(map(is_record, index.listening.values())):
        from bot.gate.fixes import reconcile

        report(shift, reconcile.sweep(shift.workspace, dry_run=shift.dry_run))
    if not shift.result["proposals"] and not shift.failures:
        shift.notes.append("No proposal is open.")


def report(shift: Shift, rulings: Iterable[Ruling]) -> None:
    rows = shift.result.setdefault("proposals", [])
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
        said = f"{ruling.id} {verdict.outcome} ({verdict.reason}): {verdict.explanation}"
        if verdict.outcome in ("refused", "failed"):
            shift.failures.append(Refused(said, reason=verdict.reason))
        else:
            shift.notes.append(said)
