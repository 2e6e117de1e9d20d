"""The Evolver's own record on a terminal."""

from collections.abc import Iterator

from bot.proposals.scorecard import Scorecard
from bot.proposals.track_record import TrackRecord
from bot.text import escape

_HOURS_SHOWN = 48


def lines(record: TrackRecord) -> Iterator[str]:
    if not record.domains:
        yield "The Evolver has proposed nothing yet."
        return
    yield f"The Evolver's record as of {record.as_of}"
    total = {"All domains": record.overall} if len(record.domains) > 1 else {}
    for name, card in (total | record.domains).items():
        yield from ["", name, *_card(card)]
    for proposal in record.misses:
        assert proposal.expected
        yield from ["", f"Missed in {proposal.domain}: {proposal.headline}"]
        yield f"  {escape.line(proposal.expected.figures or '', 600)}"
        if proposal.status == "applied":
            yield f"  To undo it: countersign proposals revert {proposal.id}"
    for drift in record.drift:
        yield from ["", f"Drift in {drift.domain} ({drift.kind})", f"  {drift.describe()}"]
    if not record.drift:
        yield from ["", "No drift."]


def _card(card: Scorecard) -> list[str]:
    decided, checked = card.accepted + card.rejected, card.met + card.missed
    return [
        f"  Proposed          {card.proposed} ({card.waiting} waiting)",
        f"  Accepted          {_share(card.accepted, decided)}",
        f"  Time to decision  {_duration(card.median_hours_to_decision)}",
        f"  Predictions met   {_share(card.met, checked)}; {card.too_little_data} with too little "
        f"data, {card.not_yet_checked} still to check",
    ]


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "none to count yet"


def _duration(hours: float | None) -> str:
    if hours is None:
        return "none decided yet"
    return (
        f"{hours:.1f} hours (median)" if hours < _HOURS_SHOWN else f"{hours / 24:.1f} days (median)"
    )
