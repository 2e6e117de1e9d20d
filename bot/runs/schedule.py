"""The one schedule: when each role runs, and which day and slot a run stands for. No I/O."""

from dataclasses import dataclass, replace
from datetime import date, datetime

from bot.settings.schema import Settings
from bot.settings.slots import Slots
from bot.store.index import LastRun

_ATTEMPTS_AFTER_A_KILL = 3


@dataclass(frozen=True)
class Occasion:
    day: date
    slot: datetime | None


def slots_of(settings: Settings, role: str, domain: str | None = None) -> Slots:
    if role not in ("strategist", "marketer"):
        slots: Slots = getattr(settings.schedule, role.partition("-")[0])  # as in hunter-plan
        return slots
    planning = settings.schedule.strategist  # the Marketer follows the plan
    is_daily = domain in settings.domains and settings.domains[domain].cadence == "daily"
    return replace(planning, weekdays=frozenset(range(7))) if is_daily else planning


def occasion(
    slots: Slots, settings: Settings, now: datetime, *, day: date | None, scheduled: bool
) -> Occasion:
    """A scheduled run belongs to the slot that started it, even if it comes on the next day."""
    if scheduled and not day:
        slot = slots.latest(now, settings.zone)
        return Occasion(slot.date(), slot)
    day = day or now.astimezone(settings.zone).date()
    return Occasion(day, max((s for s in slots.on(day, settings.zone) if s <= now), default=None))


def is_due(
    settings: Settings,
    role: str,
    domain: str | None,
    last: LastRun | None,
    now: datetime,
    *,
    day: date | None,
    retry_failed: bool,
) -> bool:
    slots = slots_of(settings, role, domain)
    if day:
        return bool(slots.on(day, settings.zone))
    slot = slots.latest(now, settings.zone)
    if not last or last.started < slot or last.day < slot.date():
        return True
    if last.outcome == "running":
        return last.attempt < _ATTEMPTS_AFTER_A_KILL
    return retry_failed and last.outcome == "failed"
