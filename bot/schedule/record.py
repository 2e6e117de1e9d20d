"""Reads and writes the record of each run, which is stored as `runs/YYYY-MM/<run id>.json`."""

import datetime as dt
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from bot.store.index import LastRun, Stored
from bot.store.snapshot import Snapshot, Transaction


class Failure(Stored):
    """One error of a run, as the run's record stores it."""

    reason: str
    message: str
    exit_code: int = 1


class RunRecord(Stored):
    """What one run of a role did, what it cost, and how it ended."""

    version: int = 1
    id: str
    role: str
    domain: str | None
    date: dt.date
    slot: AwareDatetime | None
    """The scheduled time that the run stands for, however late the run began."""
    attempt: int
    dry_run: bool
    job: str | None = None
    """The id of the workflow run, on Actions."""
    started: AwareDatetime
    owner: str | None = Field(default=None, exclude=True)
    is_replay: bool = Field(default=False, exclude=True)
    """Whether `--date` asked for a day other than today."""
    ended: dt.datetime | None = None
    outcome: Literal["running", "done", "skipped", "failed"] = "running"
    """A run that was killed stays `running`."""
    reason: str = ""
    notes: list[str] = []
    failures: list[Failure] = []
    result: dict[str, Any] = {}
    model: str | None = None
    usage: dict[str, Any] = {}

    @property
    def heading(self) -> str:
        name = f"{self.role} {self.domain}" if self.domain else self.role
        return f"{name}, {self.date}: {self.result_line}"

    @property
    def result_line(self) -> str:
        cost = f"{self.model}, ${self.usage.get('usd', 0):.2f}" if self.model else ""
        details = "; ".join(filter(None, [self.reason, "dry run" if self.dry_run else "", cost]))
        return f"{self.outcome} ({details})" if details else self.outcome

    @property
    def exit_code(self) -> int:
        return max((failure.exit_code for failure in self.failures), default=0)


def run_id(day: dt.date, role: str, domain: str | None, attempt: int) -> str:
    return "-".join(filter(None, [day.isoformat(), role, domain, str(attempt)]))


def record_path(run: str) -> str:
    return f"runs/{run[:7]}/{run}.json"


def run_key(role: str, domain: str | None) -> str:
    """Returns the key under which the index keeps a role's last run on a domain."""
    return f"{role}/{domain}" if domain else role


def load_runs(state: Snapshot, paths: Iterable[str]) -> list[RunRecord]:
    """Reads the run records at these paths. An unreadable record is left out and reported."""
    files = state.read_all(path for path in paths if path.endswith(".json"))
    return [*state.load_each(files, lambda path: RunRecord.from_json(files[path], path)).values()]


def save_run(state: Transaction, record: RunRecord) -> None:
    """Stores a run's record, and notes it in the index if it is the role's latest real run."""
    state.write(record_path(record.id), record.to_json())
    key = run_key(record.role, record.domain)
    last = state.index.last_runs.get(key)
    is_overtaken = last and (
        record.started < last.started or (record.is_replay and record.date < last.day)
    )
    # No zone is a day and more ahead. A date in the future would hide every run before it.
    is_ahead = record.date > record.started.date() + dt.timedelta(1)
    if not (record.dry_run or is_overtaken or is_ahead):
        state.index.last_runs[key] = LastRun(
            id=record.id,
            day=record.date,
            slot=record.slot,
            started=record.started,
            attempt=record.attempt,
            owner=record.owner,
            outcome=record.outcome,
            reason=record.reason,
        )
