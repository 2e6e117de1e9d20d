"""Accounts for every scheduled slot, and raises one alert for each that had no run."""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo

from bot.schedule import record as records
from bot.schedule.roles import scheduled
from bot.schedule.slots import slots_of
from bot.settings.slots import Slots
from bot.store.snapshot import Snapshot, Transaction
from bot.workspace.workspace import Workspace

_LOOK_BACK = timedelta(days=35)


def watch(workspace: Workspace) -> list[str]:
    """Gives the new alerts. It answers for the time since it first ran, and none before."""
    now, duties = workspace.now(), scheduled(workspace)
    until = now - timedelta(hours=workspace.settings.watchdog.grace_hours)

    def account(state: Transaction) -> list[str]:
        alerts, watched, schedules = [], {}, {}
        for role, domain in duties:
            name = records.run_key(role, domain)
            own = slots_of(workspace.settings, role, domain)
            times = " ".join(f"{clock:%H:%M}" for clock in own.times)
            schedules[name] = f"{sorted(own.weekdays)} {times} {workspace.settings.timezone}"
            # A new schedule says nothing of what was owed under the old one.
            is_same = state.index.schedules.get(name) == schedules[name]
            since = state.index.watched.get(name, now) if is_same else now
            slots = list(
                _between(own, workspace.settings.zone, max(since, now - _LOOK_BACK), until)
            )
            watched[name] = max([since, *(slot for slot, _ in slots)])
            if missed := [s for s, end in slots if not _had_run(state, role, domain, s, end)]:
                alerts.append(_alert(name, missed))
                state.index.announce(f"missed {name} {missed[-1]}", alerts[-1], now)
        state.index.watched, state.index.schedules = watched, schedules
        return alerts

    return workspace.store.transact("Account for the scheduled slots", account)


def _between(
    slots: Slots, zone: tzinfo, after: datetime, until: datetime
) -> Iterator[tuple[datetime, datetime]]:
    """Each slot, with the one that follows it."""
    while (after := slots.next(after, zone)) <= until:
        yield after, slots.next(after, zone)


def _had_run(
    state: Snapshot, role: str, domain: str | None, slot: datetime, following: datetime
) -> bool:
    """A run by hand serves too. One that failed has raised its own alert; one that died hasn't."""
    days = (slot.date() + timedelta(n) for n in range((following.date() - slot.date()).days + 1))
    stems = [
        records.record_path(records.run_id(day, role, domain, 1)).removesuffix("1.json")
        for day in days
    ]
    paths = [p for stem in stems for p in state.list(stem.rpartition("/")[0]) if p.startswith(stem)]
    return any(
        run.slot == slot or slot <= run.started < following
        for run in records.load_runs(state, paths)
        if (run.role, run.domain) == (role, domain) and run.ended and not run.dry_run
    )


def _alert(name: str, missed: list[datetime]) -> str:
    more = f", nor for {len(missed) - 1} more" if len(missed) > 1 else ""
    return (
        f"{name} has had no finished run for {missed[0]:%a %Y-%m-%d %H:%M}{more}. "
        "See `countersign status` and `countersign doctor`."
    )
