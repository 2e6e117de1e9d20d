"""Reads metrics lines into a History: well-formed ones at speed, and the rest with patience."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, tzinfo
from functools import cache
from operator import itemgetter, lt
from typing import Any

from pydantic_core import SchemaValidator, ValidationError
from pydantic_core import core_schema as schema

from bot.errors import InputError
from bot.rules.counters import CONTENT, Counters
from bot.rules.history import Details, History, Item
from bot.rules.weeks import YEARS
from bot.rules.wording import quoted
from bot.text import nesting
from bot.text.values import parse_count, parse_date, split_tags

__all__ = ["CONTENT", "Counters", "History", "Item", "read_history"]

MAX_COUNT = 10**15

_ONE_OBJECT = 'Each line must be one object, like {"date":"2026-05-14","id":"123","views":40}.'
_NO_DATA = re.compile(r"|[\[\]]|```\w*|(?:#|//).*")
_TITLE = re.compile(r'[^{}\[\]"]*')  # what is left of a damaged row has one of these


def read_history(
    files: Iterable[tuple[str, Iterable[str]]], zone: tzinfo = UTC, counters: Counters = CONTENT
) -> History:
    """`files` gives each file's name and lines, in the order in which later lines win."""
    reader = _Reader(zone, counters)
    for name, lines in files:
        reader.read(name, lines)
    return reader.history()


class _Track:
    """One item's rows as they come, end to end in one list: day, details, then each counter."""

    __slots__ = ("cells", "described", "details")

    def __init__(self) -> None:
        self.cells: list[Any] = []
        self.described: object = None
        self.details = Details(None, None, None)


class _Reader:
    def __init__(self, zone: tzinfo, counters: Counters) -> None:
        self.counters = counters
        self.tracks: dict[str, _Track] = {}
        self.day = cache(lambda text: _day(text, zone))

    def read(self, name: str, lines: Iterable[str]) -> None:
        # This loop is most of the time of an audit, so nothing in it is looked up or parsed twice.
        tracks, day = self.tracks, self.day
        validate = _validator(self.counters).validate_json
        describe = itemgetter("title", "published_at", "tags")
        cells = itemgetter("date", "details", *self.counters.stored)
        track = None
        for number, line in enumerate(lines, 1):
            try:
                try:
                    row = validate(line)
                except ValidationError:
                    if not (row := _tidy(line, self.counters, 0 if track else number)):
                        continue
                track = tracks.get(row["id"]) or tracks.setdefault(row["id"], _Track())
                if (described := describe(row)) != track.described:
                    track.described, track.details = described, self.details(*described)
                row["date"], row["details"] = day(row["date"]), track.details
                track.cells += cells(row)
            except InputError as error:
                error.where = f"{name}:{number}"
                raise

    def details(self, title: str | None, published: str | None, tags: list[str] | None) -> Details:
        day = self.day(published) if published else None
        return Details(title, day, None if tags is None else tuple(tags))

    def history(self) -> History:
        names = self.counters.stored
        width = len(names) + 2
        items, every_day = [], set()
        for item_id, track in self.tracks.items():
            cells, track.cells = track.cells, []
            days = cells[::width]
            if not all(map(lt, days, days[1:])):
                cells = _one_row_a_day(cells, width)
            days, details, *columns = (cells[start::width] for start in range(width))
            items.append(Item(item_id, days, details, dict(zip(names, columns, strict=True))))
            every_day.update(days)
        return History(self.counters, tuple(items), tuple(sorted(every_day)))


def _validator(counters: Counters) -> SchemaValidator:
    """Accepts a line as the store writes it, and nothing that would need a second look."""
    text = schema.str_schema()
    number = schema.nullable_schema(schema.int_schema(ge=0, le=MAX_COUNT, strict=True))
    fields: dict[str, schema.CoreSchema] = {
        "date": text,
        "id": schema.str_schema(min_length=1, strip_whitespace=True),
        "title": schema.nullable_schema(text),
        "published_at": schema.nullable_schema(text),
        "tags": schema.nullable_schema(schema.list_schema(text)),
        **dict.fromkeys(counters.stored, number),
    }
    typed = {name: schema.typed_dict_field(kind) for name, kind in fields.items()}
    return SchemaValidator(schema.typed_dict_schema(typed))


def _tidy(line: str, counters: Counters, from_top: int) -> dict[str, Any] | None:
    """The line as the store would have written it, or None if it holds no data.

    `from_top` is its number if it is above the first row, where a title may stand.
    """
    line = line.strip().removeprefix("\ufeff")  # files that were joined keep their marks
    # After the first line, one with a digit is more likely a row of some table.
    may_be_title = from_top == 1 or (from_top and not re.search(r"\d", line))
    if _NO_DATA.fullmatch(line) or (may_be_title and _TITLE.fullmatch(line)):
        return None
    row = _object(line.removesuffix(","))
    for key in ("date", "id"):
        if type(row.get(key)) not in (str, int) or not str(row[key]).strip():
            raise InputError(f"the line has no usable `{key}`", remedy=_ONE_OBJECT)
    if not any(name in row for name in counters.stored):
        raise InputError(
            "the line has no counters",
            remedy=f"Give {', '.join(counters.stored)}, with null for any that is unknown.",
        )
    return {
        "date": str(row["date"]),
        "id": str(row["id"]).strip(),
        "title": _text(row.get("title")),
        "published_at": _text(row.get("published_at")),
        "tags": _tags(row.get("tags")),
        **{name: _counter(name, row.get(name)) for name in counters.stored},
    }


def _object(line: str) -> dict[str, Any]:
    nesting.check_json(line)
    try:
        parsed = json.loads(line, strict=False)
    except ValueError:
        raise InputError("the line is not valid JSON", remedy=_ONE_OBJECT) from None
    if not isinstance(parsed, dict):
        raise InputError("the line is not a JSON object", remedy=_ONE_OBJECT)
    row = {_key(key): value for key, value in parsed.items()}
    if len(row) < len(parsed):
        raise InputError("the line has one key in two spellings", remedy="Keep one of them.")
    return row


def _key(typed: str) -> str:
    key = typed.strip().lower()
    return "published_at" if key in ("publishedat", "published at", "published-at") else key


def _text(value: object) -> str | None:
    return None if value is None else str(value).strip()


def _tags(value: object) -> list[str] | None:
    if isinstance(value, str):
        return split_tags(value)
    if isinstance(value, list) and all(type(tag) in (str, int) for tag in value):
        return list(map(str, value))
    if value is None:
        return None
    raise InputError("`tags` is not a list of words", remedy='Write it like ["python", "mcp"].')


def _counter(name: str, value: object) -> int | None:
    if value is None or value == "":
        return None
    try:
        number = value if type(value) is int else parse_count(value)
    except InputError:
        number = -1
    if not 0 <= number <= MAX_COUNT:
        remedy = "Write a whole number of 0 or more, or null if it is unknown."
        raise InputError(f"`{name}` can't be {quoted(value)}", remedy=remedy)
    return number


def _day(text: str, zone: tzinfo) -> date:
    day = parse_date(text, zone=zone)
    if day.year not in YEARS:
        remedy = f"Use a year from {YEARS[0]} to {YEARS[-1]}."
        raise InputError(f"the date {quoted(text)} is out of range", remedy=remedy)
    return day


def _one_row_a_day(cells: list[Any], width: int) -> list[Any]:
    """In date order. The last line of a day wins, except where it is null."""
    rows: dict[date, list[Any]] = {}
    for start in range(0, len(cells), width):
        day, details, *counts = cells[start : start + width]
        if day in rows:
            _, old_details, *old_counts = rows[day]
            details, counts = Details(*_over(old_details, details)), _over(old_counts, counts)
        rows[day] = [day, details, *counts]
    return [cell for day in sorted(rows) for cell in rows[day]]


def _over(old: Sequence[Any], new: Sequence[Any]) -> list[Any]:
    return [was if now is None else now for was, now in zip(old, new, strict=True)]
