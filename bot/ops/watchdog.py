"""Accounts for every scheduled slot, and raises one alert for each that had no run."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from bot.runs import record as records
from bot.runs.duties import scheduled
from bot.runs.record import RunRecord
from bot.runs.schedule import slots_of
from bot.store.snapshot import Snapshot, Transaction
from bot.workspace.workspace import Workspace

_LOOK_BACK = timedelta(days=35)


def watch(workspace: Workspace) -> list[str]:
    """Gives the new alerts. It answers for the time since it first ran, and none before."""
    now, duties = workspace.now(), scheduled(workspace)
    until = now - timedelta(hours=workspace.settings.watchdog.grace_hours)

    def account(state: Transaction) -> list[str]:
        alerts, watched = [], {}
        for role, domain in duties:
            name = records.duty(role, domain)
            since = state.index.watched.get(name, now)
            slots = list(_slots(workspace, role, domain, max(since, now - _LOOK_BACK), until))
            watched[name] = max([since, *slots])
            if missed := [slot for slot in slots if not _had_run(state, role, domain, slot)]:
                alerts.append(_alert(name, missed))
                state.index.announce(f"missed {name} {missed[-1]}", alerts[-1], now)
        state.index.watched = watched
        return alerts

    return workspace.store.transact("Account for the scheduled slots", account)


def _slots(
    workspace: Workspace, role: str, domain: str | None, after: datetime, until: datetime
) -> Iterator[datetime]:
    slots, zone = slots_of(workspace.settings, role, domain), workspace.settings.zone
    while (after := slots.next(after, zone)) <= until:
        yield after


def _had_run(state: Snapshot, role: str, domain: str | None, slot: datetime) -> bool:
    """One that failed has raised an alert of its own. One that never ended has not."""
    stem = records.path_of(records.run_id(slot.date(), role, domain, 1)).removesuffix("1.json")
    paths = [path for path in state.list(stem.rpartition("/")[0]) if path.startswith(stem)]
    runs = (RunRecord.from_json(content, path) for path, content in state.read_all(paths).items())
    return any(
        (run.role, run.domain) == (role, domain)
        and run.ended
        and run.ended >= slot
        and not run.dry_run
        for run in runs
    )


def _alert(name: str, missed: list[datetime]) -> str:
    more = f", nor for {len(missed) - 1} more" if len(missed) > 1 else ""
    return (
        f"{name} has had no finished run for {missed[0]:%a %Y-%m-%d %H:%M}{more}. "
        "See `countersign status` and `countersign doctor`."
    )
