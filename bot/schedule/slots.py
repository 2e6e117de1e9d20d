"""The schedule as GitHub Actions needs it: which workflows, and their cron lines in UTC. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo

from bot.settings.schema import Settings
from bot.settings.slots import Slots
from bot.store.index import LastRun

_EVERY_PART = ("evolver", "content", "hunter")
_NEEDED_BY = {
    "observe": ("evolver", "content"),
    "plan": ("content",),
    "write": ("content",),
    "publish": ("content",),
    "evolve": ("evolver",),
    "hunt": ("hunter",),
    "wake": _EVERY_PART,
    "gate": _EVERY_PART,
    "manage": _EVERY_PART,
}
_ROLE_OF = {
    "observe": "observer",
    "plan": "strategist",
    "publish": "publisher",
    "evolve": "evolver",
    "hunt": "hunter",
    "gate": "gate",
}
_WEEK = frozenset(range(7))
# A fixed year, so that the lines change with the settings and never with the day they are written.
_A_MONDAY = date(2030, 1, 7)


def workflows_for(parts: Collection[str]) -> list[str]:
    """The workflows that these parts need, by their short names."""
    return [name for name, users in _NEEDED_BY.items() if any(part in parts for part in users)]


def workflow_path(workflow: str) -> str:
    return f".github/workflows/countersign-{workflow}.yml"


def cron_lines(settings: Settings, workflow: str) -> list[str]:
    """Empty for a workflow that has no schedule.

    A zone with daylight saving gets a start for each of its offsets. One of them follows the slot
    closely, and the other finds that the latest slot has had its run.
    """
    if workflow not in _ROLE_OF:
        return []
    slots: Slots = getattr(settings.schedule, _ROLE_OF[workflow])
    if workflow == "plan":  # for daily domains, and to try again what failed
        slots = replace(slots, weekdays=_WEEK)
    days_at: dict[tuple[int, int], set[int]] = defaultdict(set)
    for start in _starts(slots, settings.zone, timedelta(minutes=17 if workflow == "gate" else 7)):
        days_at[start.minute, start.hour].add(start.isoweekday() % 7)
    hours_at: dict[tuple[int, str], list[int]] = defaultdict(list)
    for (minute, hour), days in sorted(days_at.items()):
        hours_at[minute, "*" if days == _WEEK else _listed(days)].append(hour)
    return [f"{minute} {_listed(hours)} * * {days}" for (minute, days), hours in hours_at.items()]


def _starts(slots: Slots, zone: tzinfo, delay: timedelta) -> Iterator[datetime]:
    week = [slot for n in range(7) for slot in slots.on(_A_MONDAY + timedelta(n), UTC)]
    offsets = {(week[0] + timedelta(weeks=n)).astimezone(zone).utcoffset() for n in range(53)}
    for offset in offsets:
        for slot in week:
            start = slot - (offset or timedelta()) + delay
            yield start if start.minute else start + delay  # GitHub drops most starts on the hour


def _listed(numbers: Collection[int]) -> str:
    return ",".join(map(str, sorted(numbers)))


# JOINED: The one schedule: when each role runs, and which day and slot a run stands for. No I/O.

_ATTEMPTS_AFTER_A_KILL = 3


@dataclass(frozen=True)
class RunSlot:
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
) -> RunSlot:
    """A scheduled run belongs to the slot that started it, even if it comes on the next day."""
    if scheduled and not day:
        slot = slots.latest(now, settings.zone)
        return RunSlot(slot.date(), slot)
    day = day or now.astimezone(settings.zone).date()
    return RunSlot(day, max((s for s in slots.on(day, settings.zone) if s <= now), default=None))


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
