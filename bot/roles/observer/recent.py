"""Reads the little of the past that a snapshot needs, however many years are stored."""

import re
from datetime import date
from itertools import chain

from pydantic import BaseModel, ValidationError

from bot.roles.observer.summary import FailedRun
from bot.rules.history import History
from bot.store.snapshot import Snapshot
from bot.workspace.domain import METRICS, Domain
from bot.workspace.readings import files_of_month

_MONTHLY = re.compile(r"/article-performance-(\d{4}-\d\d)[^/]*$")


class _Run(BaseModel):
    """As much of a run's record as is needed here."""

    outcome: str
    reason: str = ""
    dry_run: bool = False


def history(state: Snapshot, domain: Domain, day: date) -> tuple[History, list[str]]:
    """The latest month that has a row on or before the day, or else the files with no month.

    Also gives the damaged files that were passed over on the way.
    """
    files = {path: _MONTHLY.search(path) for path in domain.files(state, METRICS)}
    months = {match[1] for match in files.values() if match and match[1] <= f"{day:%Y-%m}"}
    groups = (files_of_month(state, domain, month) for month in sorted(months, reverse=True))
    damaged = []
    for paths in chain(groups, [[path for path, match in files.items() if not match]]):
        found, passed_over = domain.readable_history(state, paths)
        damaged += passed_over
        if found.until(day).days:
            break
    return found.until(day), damaged


def failed_runs(state: Snapshot, domain: Domain, day: date, *, besides: str) -> list[FailedRun]:
    """That day's runs for this domain, or for the whole workspace, that failed or never ended."""
    name = re.compile(rf"/({day}-[a-z]+(?:-{re.escape(domain.name)})?-\d+)\.json$")
    runs = {
        path: match[1]
        for path in state.list(f"runs/{day:%Y-%m}")
        if (match := name.search(path)) and match[1] != besides
    }
    return [
        FailedRun(run=runs[path], reason=reason)
        for path, content in state.read_all(runs).items()
        if (reason := _reason_it_failed(content))
    ]


def _reason_it_failed(content: bytes) -> str | None:
    try:
        run = _Run.model_validate_json(content)
    except ValidationError:
        return "unreadable-record"
    if run.dry_run:
        return None
    return {"failed": run.reason or "error", "running": "unfinished"}.get(run.outcome)
