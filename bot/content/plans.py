"""Reads the Strategist's plans, and converts between a plan's topics and their tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import PurePosixPath

from pydantic import BaseModel, ValidationError

from bot.content.stock import Stock
from bot.errors import InputError
from bot.rules.logs import DecisionLog, is_log_name, parse_log
from bot.rules.requirement import Requirement
from bot.store.index import damaged_record
from bot.store.snapshot import Snapshot
from bot.tasks.machine import Board
from bot.text import escape
from bot.text.decode import decode_utf8
from bot.text.titles import slug
from bot.workspace.domain import PLAN_LOGS, Domain


class Topic(BaseModel, frozen=True, defer_build=True):
    """One article that a plan calls for."""

    id: str
    """The id of the topic's note in the stock, or else a name made from its task or title."""
    title: str
    format: str | None = None
    tags: tuple[str, ...] = ()
    angle: str = ""
    task: str | None = None
    locked: bool = False
    """Whether the owner has locked the topic's task, or a request to lock it is waiting."""


@dataclass(frozen=True)
class Plan:
    """The topics that the Strategist chose on one day, in priority order."""

    day: date
    topics: tuple[Topic, ...]
    requirements: tuple[Requirement, ...]
    """The requirements of the rules that were in force when the plan was made."""


def period_start(domain: Domain, day: date) -> date:
    """Returns the earliest day on which a plan can have been made and be current on `day`."""
    if domain.settings.cadence == "daily":
        return day
    weekdays = domain.workspace_settings.schedule.strategist.weekdays
    return day - timedelta(min((day.weekday() - weekday) % 7 for weekday in weekdays))


def latest_plan(state: Snapshot, domain: Domain, day: date) -> Plan | None:
    """Returns the newest plan made on or before `day`. An unreadable plan is set aside."""
    for path in reversed(domain.files(state, PLAN_LOGS)):
        name = PurePosixPath(path).name
        if not is_log_name(name) or name[:21] > f"strategist-{day}":
            continue
        if plan := state.load_each([path], lambda path: _read_plan(state, path)).get(path):
            return plan
    return None


def without_private_topics(log: DecisionLog, stock: Stock) -> DecisionLog:
    """Blanks the lines of a plan's log that name notes which have since been made private."""
    topics = [topic.model_dump() for topic in log.plan.topics] if log.plan else []
    private = stock.private_among(str(topic.get("id")) for topic in topics)
    hidden = [topic for topic in topics if topic.get("id") in private]
    said = {str(text) for t in hidden for key in ("id", "title", "angle") if (text := t.get(key))}
    spellings = {s for text in said for s in (text, text.replace("'", "''"), escape.markdown(text))}
    lines = ("" if any(text in line for text in spellings) else line for line in log.lines)
    return replace(log, lines=tuple(lines))


def open_topics_of(board: Board, domain: str) -> list[Topic]:
    """Lists a domain's open tasks that are topics, with the locked ones first."""
    board.require_readable(domain=domain)
    return [
        Topic(
            id=task.stock or name.lower(),
            title=task.title,
            format=task.format,
            tags=task.tags,
            angle=task.notes,
            task=name,
            locked=name in board.locked or name in board.being_locked,
        )
        for name, task in board.open.items()
        if task.kind == "topic" and task.domain == domain
    ]


def with_owner_edits(planned: Sequence[Topic], board: Board, domain: str) -> list[Topic]:
    """Updates planned topics from their to-do tasks, and drops those whose task is archived."""
    current = {topic.task: topic for topic in open_topics_of(board, domain)}
    still_open = (topic for topic in planned if not topic.task or topic.task in current)
    return [current.get(topic.task, topic) for topic in still_open]


def task_fields(topic: Topic) -> dict[str, object]:
    """Returns the fields that a topic gives to its task."""
    return {"title": topic.title, "format": topic.format, "tags": topic.tags, "notes": topic.angle}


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
        raise damaged_record(error, path) from None
    required = [rule.require for rule in log.plan.rules if rule.in_force and rule.require]
    return Plan(log.date, topics, tuple(required))
