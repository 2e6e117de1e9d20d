"""Which day, and which scheduled slot, a run stands for."""

from dataclasses import dataclass
from datetime import date, datetime

from bot.settings.schema import Settings
from bot.settings.slots import Slots


@dataclass(frozen=True)
class Occasion:
    day: date
    slot: datetime | None


def slots_of(settings: Settings, role: str) -> Slots | None:
    slots: Slots | None = getattr(settings.schedule, role, None)
    return slots


def occasion(
    settings: Settings, role: str, now: datetime, *, day: date | None, scheduled: bool
) -> Occasion:
    """A scheduled run belongs to the slot that started it, even if it comes on the next day."""
    zone, slots = settings.zone, slots_of(settings, role)
    if scheduled and slots and not day:
        slot = slots.latest(now, zone)
        return Occasion(slot.date(), slot)
    day = day or now.astimezone(zone).date()
    passed = [slot for slot in slots.on(day, zone) if slot <= now] if slots else []
    return Occasion(day, max(passed, default=None))
