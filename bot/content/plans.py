"""A plan as the Strategist logs it and the Marketer reads it."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import PurePosixPath

from pydantic import BaseModel, ConfigDict, ValidationError

from bot.content.stock import Stock
from bot.errors import InputError
from bot.rules.logs import DecisionLog, is_log_name, parse_log
from bot.rules.requirement import Requirement
from bot.store.index import damaged
from bot.store.snapshot import Snapshot
from bot.text import escape
from bot.text.decode import decode_utf8
from bot.text.titles import slug
from bot.workspace.domain import PLAN_LOGS, Domain


class Topic(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    """Its stock item's id, where it has one."""
    title: str
    format: str | None = None
    tags: tuple[str, ...] = ()
    angle: str = ""
    task: str | None = None
    locked: bool = False
    """Or about to be."""


@dataclass(frozen=True)
class Plan:
    day: date
    topics: tuple[Topic, ...]
    requirements: tuple[Requirement, ...]
    """Of the rules that were in force when it was made."""


def log_path(domain: Domain, day: date) -> str:
    return f"{domain.data}/strategist-{day}.md"


def period_start(domain: Domain, day: date) -> date:
    """The first day on which a plan that is current on `day` can have been made."""
    if domain.settings.cadence == "daily":
        return day
    weekdays = domain.workspace_settings.schedule.strategist.weekdays
    return day - timedelta(min((day.weekday() - weekday) % 7 for weekday in weekdays))


def latest_plan(state: Snapshot, domain: Domain, day: date) -> Plan | None:
    """The newest structured plan on or before `day`. One that can't be read is set aside."""
    for path in reversed(domain.files(state, PLAN_LOGS)):
        name = PurePosixPath(path).name
        if not is_log_name(name) or name[:21] > f"strategist-{day}":
            continue
        if plan := state.load_each([path], lambda path: _read_plan(state, path)).get(path):
            return plan
    return None


def without_private_topics(log: DecisionLog, stock: Stock) -> DecisionLog:
    """A log to show a model. What it says of notes that have since been made private is blank."""
    topics = [topic.model_dump() for topic in log.plan.topics] if log.plan else []
    private = stock.private_among(str(topic.get("id")) for topic in topics)
    hidden = [topic for topic in topics if topic.get("id") in private]
    said = {str(text) for t in hidden for key in ("id", "title", "angle") if (text := t.get(key))}
    spellings = {s for text in said for s in (text, text.replace("'", "''"), escape.markdown(text))}
    lines = ("" if any(text in line for text in spellings) else line for line in log.lines)
    return replace(log, lines=tuple(lines))


def _read_plan(state: Snapshot, path: str) -> Plan | None:
    try:
        log = parse_log(PurePosixPath(path).name, decode_utf8(state.require(path), path))
    except InputError as error:
        error.where = path + "".join(error.where.partition(":")[1:])
        raise
    if not log.plan:
        return None
    fields = [{"id": slug(each.title)} | each.model_dump() for each in log.plan.topics]
    try:
        topics = tuple(map(Topic.model_validate, fields))
    except ValidationError as error:
        raise damaged(error, path) from None
    required = [rule.require for rule in log.plan.rules if rule.in_force and rule.require]
    return Plan(log.date, topics, tuple(required))
