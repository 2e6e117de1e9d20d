"""The Strategist's decision logs: structured ones with a plan as front matter, and free text."""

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
from bot.rules.fields import Fields, canonical
from bot.rules.requirement import Requirement
from bot.text import escape, frontmatter
from bot.text.values import parse_date, split_tags
from bot.text.yaml import Located

_NAME = re.compile(r"strategist-(\d{4}-\d\d-\d\d)[^/]*\.md$", re.IGNORECASE)
_PLAN_KEY = re.compile(r"^(?:topics|rules)[ \t]*:", re.IGNORECASE | re.MULTILINE)
# YAML would make a number of a hash such as 12345e678901, or of the title 3.10.
_TEXTS = ("id", "hash", "topics", "title", "format", "tags", *requirement.KEYS)
_OPENS_LIKE_A_PLAN = re.compile(r"\s*+(?:---|.++\s++---)")
_LOOSE_PLAN_KEY = re.compile(r"(?:topics|rules)[\"']?[ \t]*[:：]", re.IGNORECASE)


class Decision(StrEnum):
    MET = "met"
    NOT_DUE = "not-due"
    DEFERRED = "deferred"
    UNSATISFIABLE = "unsatisfiable"


def _requirement(value: object) -> Requirement:
    if isinstance(value, Requirement):
        return value
    if not isinstance(value, dict):
        raise ValueError("it needs keys of its own")
    given = {key: item for key, item in value.items() if item is not None}
    try:
        return requirement.parse_requirement(Fields(given, requirement.KEYS, lambda key: ""))
    except InputError as error:
        raise ValueError(error.what) from None


def _date(value: object) -> datetime.date:
    try:
        return parse_date(value)
    except InputError as error:
        raise ValueError(str(error).removesuffix(".")) from None


def _word(value: object) -> object:
    """`Not due` is `not-due`."""
    return requirement.label_key(value) if isinstance(value, str) else value


def _tags(value: object) -> object:
    return split_tags(value) if isinstance(value, str) else value


class _Entry(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="allow", coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        tidy = {canonical(key): value for key, value in given.items()}
        if len(tidy) < len(given):
            raise ValueError("it has the same key twice, in two spellings")
        return tidy


class LoggedTopic(_Entry):
    title: str
    format: str | None = None
    tags: Annotated[tuple[str, ...], BeforeValidator(_tags)] = ()

    @model_validator(mode="before")
    @classmethod
    def _bare_title(cls, data: Any) -> Any:
        return {"title": data} if isinstance(data, str) else data


class LoggedRule(_Entry):
    """A rule as it stood when the plan was made, and what the plan did about it."""

    id: str
    hash: str
    state: Annotated[State, BeforeValidator(_word)]
    in_force: bool
    require: (
        Annotated[Requirement, PlainValidator(_requirement), PlainSerializer(Requirement.to_json)]
        | None
    ) = None
    decision: Annotated[Decision, BeforeValidator(_word)]


class PlanLog(_Entry):
    """Write it with `frontmatter.join(plan.model_dump(mode="json"), body)`."""

    date: Annotated[datetime.date, BeforeValidator(_date)]
    topics: tuple[LoggedTopic, ...] = ()
    rules: tuple[LoggedRule, ...] = ()


@dataclass(frozen=True)
class DecisionLog:
    name: str
    date: datetime.date
    lines: tuple[str, ...]
    plan: PlanLog | None
    decision_lines: tuple[int, ...] = ()
    """For each of the plan's rules, the line of its decision."""


def is_log_name(name: str) -> bool:
    return bool(_NAME.search(name))


def parse_log(name: str, text: str) -> DecisionLog:
    dated = _NAME.search(name)
    if not dated:
        remedy = "Name it like strategist-2026-05-14.md."
        raise InputError("the log's name has no date", where=name, remedy=remedy)
    day = parse_date(dated[1], name)
    lines = tuple(text.removesuffix("\n").split("\n"))
    try:
        header = _header(text, name)
        plan = _plan(header, name, day) if header else None
    except InputError:
        # Free text may open with anything, broken front matter too. Only a plan has to be sound.
        if _PLAN_KEY.search(text) and _OPENS_LIKE_A_PLAN.match(text):
            raise
        header = plan = None
    if not (header and plan):
        return DecisionLog(name, day, lines, None)
    places = (header.line_of("rules", index, "decision") for index in range(len(plan.rules)))
    return DecisionLog(name, day, lines, plan, tuple(places))


def _header(text: str, name: str) -> Located | None:
    if not _LOOSE_PLAN_KEY.search(text):
        return None
    typed, _ = frontmatter.split_located(text, name, PlanLog.model_fields, as_text=_TEXTS)
    parts = [value for key, value in typed.data.items() if canonical(key) in ("topics", "rules")]
    is_prose = all(isinstance(part, str) for part in parts)
    if not parts or (is_prose and not text.lstrip().startswith("---")):
        return None
    lines = {
        tuple(canonical(part) if isinstance(part, str) else part for part in path): line
        for path, line in typed.lines.items()
    }
    return Located(typed.data, lines)


def _plan(header: Located, name: str, day: datetime.date) -> PlanLog:
    is_dated = any(canonical(key) == "date" and value for key, value in header.data.items())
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
