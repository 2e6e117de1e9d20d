"""Parses the Strategist's decision logs, which hold a plan as front matter or only free text."""

import datetime
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)

from bot.errors import InputError
from bot.rules import requirement
from bot.rules.evaluate import State
from bot.rules.fields import Fields, canonical_key
from bot.rules.requirement import Requirement
from bot.text import escape, frontmatter
from bot.text.values import parse_date, split_tags
from bot.text.yaml import Located

_LOG_NAME = re.compile(r"strategist-(\d{4}-\d\d-\d\d)[^/]*\.md$", re.IGNORECASE)
_PLAN_KEY = re.compile(r"^(?:topics|rules)[ \t]*:", re.IGNORECASE | re.MULTILINE)
# YAML would make a number of a hash such as 12345e678901, or of the title 3.10.
_TEXT_KEYS = ("id", "hash", "topics", "title", "format", "tags", *requirement.KEYS)
_OPENS_LIKE_A_PLAN = re.compile(r"\s*+(?:---|.++\s++---)")
_LOOSE_PLAN_KEY = re.compile(r"(?:topics|rules)[\"']?[ \t]*[:：]", re.IGNORECASE)


class Decision(StrEnum):
    """What a plan says that it did about a rule."""

    MET = "met"
    NOT_DUE = "not-due"
    DEFERRED = "deferred"
    UNSATISFIABLE = "unsatisfiable"


def _parse_requirement(value: object) -> Requirement:
    if isinstance(value, Requirement):
        return value
    if not isinstance(value, dict):
        raise ValueError("it needs keys of its own")
    given = {key: item for key, item in value.items() if item is not None}
    try:
        return requirement.parse_requirement(Fields(given, requirement.KEYS, lambda key: ""))
    except InputError as error:
        raise ValueError(error.what) from None


def _parse_date(value: object) -> datetime.date:
    try:
        return parse_date(value)
    except InputError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _normalize_label(value: object) -> object:
    """Returns a label in its stored spelling, so that `Not due` reads as `not-due`."""
    return requirement.label_key(value) if isinstance(value, str) else value


def _parse_tags(value: object) -> object:
    return split_tags(value) if isinstance(value, str) else value


_LoggedRequirement = Annotated[
    Requirement, PlainValidator(_parse_requirement), PlainSerializer(Requirement.to_json)
]


class _Entry(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="allow", coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        tidy = {canonical_key(key): value for key, value in given.items()}
        if len(tidy) < len(given):
            raise ValueError("it has the same key twice, in two spellings")
        return tidy


class LoggedTopic(_Entry):
    title: str
    format: str | None = None
    tags: Annotated[tuple[str, ...], BeforeValidator(_parse_tags)] = ()

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_title(cls, data: Any) -> Any:
        return {"title": data} if isinstance(data, str) else data


class LoggedRule(_Entry):
    """A rule as it stood when a plan was made, and what that plan did about the rule."""

    id: str
    hash: str
    state: Annotated[State, BeforeValidator(_normalize_label)]
    in_force: bool
    require: _LoggedRequirement | None = None
    decision: Annotated[Decision, BeforeValidator(_normalize_label)]


class PlanLog(_Entry):
    """The front matter of a decision log: the plan's topics, and its decision on each rule."""

    date: Annotated[datetime.date, BeforeValidator(_parse_date)]
    topics: tuple[LoggedTopic, ...] = ()
    rules: tuple[LoggedRule, ...] = ()


@dataclass(frozen=True)
class DecisionLog:
    """One of the Strategist's log files. `plan` is None if the log is only free text."""

    name: str
    date: datetime.date
    lines: tuple[str, ...]
    plan: PlanLog | None
    decision_lines: tuple[int, ...] = ()
    """The line number of the decision on each of the plan's rules."""


def is_log_name(name: str) -> bool:
    return bool(_LOG_NAME.search(name))


def parse_log(name: str, text: str) -> DecisionLog:
    """Parses a decision log. Raises InputError if its name has no date or its plan is damaged."""
    dated = _LOG_NAME.search(name)
    if not dated:
        remedy = "Name it like strategist-2026-05-14.md."
        raise InputError("the log's name has no date", where=name, remedy=remedy)
    day = parse_date(dated[1], name)
    lines = tuple(text.removesuffix("\n").split("\n"))
    try:
        header = _front_matter(text, name)
        plan = _parse_plan(header, name, day) if header else None
    except InputError:
        # Free text may open with anything, broken front matter too. Only a plan has to be sound.
        if _PLAN_KEY.search(text) and _OPENS_LIKE_A_PLAN.match(text):
            raise
        header = plan = None
    if not (header and plan):
        return DecisionLog(name, day, lines, None)
    places = (header.line_of("rules", index, "decision") for index in range(len(plan.rules)))
    return DecisionLog(name, day, lines, plan, tuple(places))


def _front_matter(text: str, name: str) -> Located | None:
    """Returns a log's front matter if it holds a plan, or None if the log is free text."""
    if not _LOOSE_PLAN_KEY.search(text):
        return None
    typed, _ = frontmatter.split_located(text, name, PlanLog.model_fields, as_text=_TEXT_KEYS)
    parts = [
        value for key, value in typed.data.items() if canonical_key(key) in ("topics", "rules")
    ]
    is_prose = all(isinstance(part, str) for part in parts)
    if not parts or (is_prose and not text.lstrip().startswith("---")):
        return None
    lines = {
        tuple(canonical_key(part) if isinstance(part, str) else part for part in path): line
        for path, line in typed.lines.items()
    }
    return Located(typed.data, lines)


def _parse_plan(header: Located, name: str, day: datetime.date) -> PlanLog:
    is_dated = any(canonical_key(key) == "date" and value for key, value in header.data.items())
    try:
        return PlanLog.model_validate(header.data | ({} if is_dated else {"date": day}))
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "front matter"
        raise InputError(
            escape.line(f"`{key}` is wrong: {fault['msg'].removeprefix('Value error, ')}"),
            where=f"{name}:{header.line_of(*fault['loc'])}",
            remedy="Correct it, or remove the front matter to have the log read as free text.",
        ) from None
