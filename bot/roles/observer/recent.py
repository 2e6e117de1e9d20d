"""Reads the little of the past that a snapshot needs, however many years are stored."""

import io
import re
from datetime import date

from pydantic import BaseModel, ValidationError

from bot.roles.observer.summary import FailedRun
from bot.rules.history import History
from bot.rules.metrics import read_history
from bot.store.snapshot import Snapshot
from bot.text.decode import decode_lines
from bot.workspace.domain import METRICS, Domain
from bot.workspace.readings import history_of_months

_MONTHLY = re.compile(r"/article-performance-(\d{4}-\d\d)[^/]*$")


class _Run(BaseModel):
    """As much of a run's record as is needed here."""

    outcome: str
    reason: str = ""
    dry_run: bool = False


def history(state: Snapshot, domain: Domain, day: date) -> History:
    """The latest month that has a row on or before the day, or else the files with no month."""
    files = {path: _MONTHLY.search(path) for path in domain.files(state, METRICS)}
    months = {match[1] for match in files.values() if match and match[1] <= f"{day:%Y-%m}"}
    for month in sorted(months, reverse=True):
        if (found := history_of_months(state, domain, [month]).until(day)).days:
            return found
    undated = state.stream(path for path, match in files.items() if not match)
    lines = ((path, decode_lines(io.BytesIO(content), path)) for path, content in undated)
    return read_history(lines, domain.workspace_settings.zone, domain.counters).until(day)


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
