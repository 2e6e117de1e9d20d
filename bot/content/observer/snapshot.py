"""The snapshot: a day's figures and failures, with no field where advice could go."""

import datetime as dt
import json
import re
from collections.abc import Sequence
from datetime import date
from itertools import chain
from typing import Literal

from pydantic import BaseModel, ValidationError

from bot.errors import InputError
from bot.rules.history import History
from bot.store.snapshot import Snapshot
from bot.text import nesting
from bot.text.decode import decode_utf8
from bot.workspace.domain import METRICS, Domain
from bot.workspace.metrics import files_of_month

Period = Literal["morning", "evening"]


class FailedSource(BaseModel):
    source: str
    message: str


class FailedRun(BaseModel):
    run: str
    reason: str


class Performer(BaseModel):
    id: str
    title: str
    views: int
    reactions: int | None
    comments: int | None


class Summary(BaseModel):
    version: int = 1
    domain: str
    date: dt.date
    period: Period
    read_on: dt.date | None
    """The day of the figures. It is before `date` if nothing was read on that day."""
    articles: int
    articles_without_views: int
    total_views: int | None
    """None unless it is whole."""
    known_views: int | None
    top_performers_3: list[Performer]
    errors_yesterday: list[FailedSource | FailedRun]


def summarise(
    domain: str,
    day: dt.date,
    period: Period,
    history: History,
    sources: Sequence[FailedSource],
    runs: Sequence[FailedRun],
) -> Summary:
    """Of the articles in the latest reading, so that one that has vanished no longer counts."""
    current = [item for item in history.items if item.days[-1] == history.last_day]
    viewed = [
        Performer.model_validate({"id": item.id, "title": item.title, **counters})
        for item in current
        if (counters := item.at(day)) and counters["views"] is not None
    ]
    known = sum(each.views for each in viewed) if viewed else None
    is_whole = len(viewed) == len(current) and not sources
    return Summary(
        domain=domain,
        date=day,
        period=period,
        read_on=history.last_day,
        articles=len(current),
        articles_without_views=len(current) - len(viewed),
        total_views=known if is_whole else None,
        known_views=known,
        top_performers_3=sorted(viewed, key=lambda each: (-each.views, each.id))[:3],
        errors_yesterday=[*sources, *runs],
    )


def read_snapshot(state: Snapshot, path: str) -> object:
    """A stored snapshot's JSON. One that was imported may have any keys."""
    text = decode_utf8(state.require(path), path)
    nesting.check_json(text, path)
    try:
        return json.loads(text)
    except ValueError:
        remedy = "Make it again with `countersign observe --date DATE`, or delete it."
        raise InputError("the snapshot isn't valid JSON", where=path, remedy=remedy) from None


def failed_sources_in(state: Snapshot, path: str) -> list[FailedSource]:
    """What an earlier snapshot said of its sources. A damaged one says nothing."""
    try:
        errors = Summary.model_validate(read_snapshot(state, path)).errors_yesterday
    except (InputError, ValueError):
        return []
    return [error for error in errors if isinstance(error, FailedSource)]


# JOINED: Reads the little of the past that a snapshot needs, however many years are stored.

_MONTHLY = re.compile(r"/article-performance-(\d{4}-\d\d)[^/]*$")


class _Run(BaseModel):
    """As much of a run's record as is needed here."""

    outcome: str
    reason: str = ""
    dry_run: bool = False


def latest_history(state: Snapshot, domain: Domain, day: date) -> tuple[History, list[str]]:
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
