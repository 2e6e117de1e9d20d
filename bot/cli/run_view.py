"""Shows what runs did."""

from collections.abc import Sequence
from textwrap import indent

from bot.cli import output
from bot.schedule.record import RunRecord


def show_run(record: RunRecord, *, failures_only: bool = False) -> None:
    if not failures_only:
        output.say(record.heading)
        for note in record.notes:
            output.say(indent(note, "  "))
    for failure in record.failures:
        output.show_error(failure.message)


def show_transcripts(record: RunRecord, transcripts: Sequence[Sequence[tuple[str, str]]]) -> None:
    if record.model:
        used = (
            f"{n:,} {name.replace('_', ' ')}" for name, n in record.usage.items() if name != "usd"
        )
        output.say(f"  Used: {', '.join(used)}.")
        if not transcripts:
            output.say("  There is no transcript: it is on another machine, or has expired.")
    for who, text in (turn for transcript in transcripts for turn in transcript):
        output.say(f"\n[{who}]\n{indent(text, '  ')}")
