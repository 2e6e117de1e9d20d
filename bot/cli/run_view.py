"""Shows what runs did."""

from textwrap import indent

from bot.cli import output
from bot.runs.record import RunRecord


def show_run(record: RunRecord, *, failures_only: bool = False) -> None:
    if not failures_only:
        output.say(_heading(record))
        for note in record.notes:
            output.say(indent(note, "  "))
    for failure in record.failures:
        output.complain(failure.message)


def _heading(record: RunRecord) -> str:
    who = " ".join(filter(None, [record.role, record.domain]))
    details = [record.reason, "dry run" if record.dry_run else ""]
    if record.model:
        details.append(f"{record.model}, ${record.usage['usd']:.2f}")
    said = "; ".join(filter(None, details))
    return f"{who}, {record.date}: {record.outcome}" + (f" ({said})" if said else "")
