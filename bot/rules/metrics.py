"""Reads metrics files into a History.

`rows` says what a line means, as it does for an import. A line whose values need no tidying then
goes through a compiled validator, which gives the same result many times faster.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, tzinfo
from functools import lru_cache, partial
from itertools import chain
from operator import itemgetter, lt
from typing import Any

from pydantic_core import SchemaValidator, ValidationError
from pydantic_core import core_schema as schema

from bot.errors import InputError
from bot.rules.history import CONTENT_COUNTERS, Counters, Details, History, Item, Unread
from bot.rules.rows import columns, json_file
from bot.rules.rows.cells import (
    MAX_COUNT,
    Cells,
    DateReader,
    DecimalMarkCheck,
    Row,
    UnknownDateOrder,
    is_no_date,
    is_unknown,
    tags_in,
)

_EXAMPLE = 'Write each row like {"date":"2026-05-14","id":"123","views":40}.'
_NO_DATA = re.compile(r"|```\w*|(?:#|//).*")
_TITLE = re.compile(r'[^{}\[\]"]*')  # what is left of a damaged row has one of these
_MISNAMED = re.compile(
    r"(?:^|/)(article-performance[^/]*\.(?:json|ndjson|csv|tsv))$", re.IGNORECASE
)
_DETAILS = ("title", "published_at", "tags")
_DATED_BY = "dated by"  # in a row, the key that gave `published_at`, if it has another name
_MOST_LAYOUTS = 200  # a file whose every line has keys of its own isn't worth a validator for each

_Numbered = tuple[int, dict[str, Any]]
"""A line's number, and its values under the names that the store writes."""


def read_history(
    files: Iterable[tuple[str, Iterable[str]]],
    zone: tzinfo = UTC,
    counters: Counters = CONTENT_COUNTERS,
) -> History:
    """`files` gives each file's name and lines, in the order in which later lines win."""
    tracks: dict[str, _Track] = {}
    unread = Unread()
    for name, lines in files:
        rows, dates = _File(name, counters, unread).rows(lines), DateReader(zone)
        _add(tracks, rows, dates, name, counters, unread)
    width = len(counters.stored) + 2
    items, every_day = [], set()
    for item_id, track in tracks.items():
        cells, track.cells = track.cells, []
        days = cells[::width]
        if not all(map(lt, days, days[1:])):
            cells = _one_row_a_day(cells, width)
        days, details, *counts = (cells[start::width] for start in range(width))
        items.append(Item(item_id, days, details, dict(zip(counters.stored, counts, strict=True))))
        every_day.update(days)
    return History(counters, tuple(items), tuple(sorted(every_day)), unread)


def misnamed_files(paths: Iterable[str]) -> list[str]:
    """The names of the files that look like metrics and aren't read, such as a table."""
    return [found[1] for path in paths if (found := _MISNAMED.search(path))]


class _Track:
    """One item's rows as they come, end to end in one list: day, details, then each counter."""

    __slots__ = ("cells", "described", "details")

    def __init__(self) -> None:
        self.cells: list[Any] = []
        self.described: object = None
        self.details = Details(None, None, None)


def _add(
    tracks: dict[str, _Track],
    rows: Iterator[_Numbered],
    dates: DateReader,
    source: str,
    counters: Counters,
    unread: Unread,
    *,
    is_settled: bool = False,
) -> None:
    # This loop is much of the time of an audit, so nothing in it is looked up or parsed twice.
    day, describe = dates.day, itemgetter(*_DETAILS)
    cells = itemgetter("date", "details", *counters.stored)
    for number, row in rows:
        try:
            track = tracks.get(row["id"]) or tracks.setdefault(row["id"], _Track())
            if (described := describe(row)) != track.described:
                try:
                    track.details, track.described = _details(dates, *described), described
                except InputError as error:
                    may_settle = isinstance(error, UnknownDateOrder) and not is_settled
                    if may_settle or not row.get(_DATED_BY):
                        raise
                    unread.keys.setdefault(row[_DATED_BY], f"{source}:{number}")
                    track.details = _details(dates, row["title"], None, row["tags"])
                    track.described = None
            row["date"], row["details"] = day(row["date"]), track.details
            track.cells += cells(row)
        except InputError as error:
            if is_settled or not isinstance(error, UnknownDateOrder):
                error.where = f"{source}:{number}"
                raise
            rest = [(number, row), *rows]
            dates.settle(text for _, r in rest for text in (r["date"], r["published_at"]) if text)
            _add(tracks, iter(rest), dates, source, counters, unread, is_settled=True)


def _details(
    dates: DateReader, title: str | None, published: str | None, tags: Sequence[str] | None
) -> Details:
    day = None if published is None or is_no_date(published) else dates.day(published)
    return Details(title or None, day, None if tags is None else tuple(filter(None, tags)))


class _File:
    """Turns one file's lines into rows, and notes what it doesn't read."""

    def __init__(self, source: str, counters: Counters, unread: Unread) -> None:
        self.source, self.counters, self.unread = source, counters.stored, unread
        self.marks = DecimalMarkCheck(self.counters)
        self.validators: dict[tuple[str, ...], SchemaValidator | None] = {}
        stored = _validator(("date", "id", *_DETAILS, *self.counters), self.counters)
        assert stored, "the store's own lines need no second look"
        self.latest = stored

    def rows(self, lines: Iterable[str]) -> Iterator[_Numbered]:
        rest = iter(lines)
        validate, is_at_top = self.latest.validate_json, True
        for number, line in enumerate(rest, 1):
            try:
                yield number, validate(line)
            except ValidationError:
                text = _bare(line)
                if not text or (is_at_top and _is_title(text, number)):
                    continue
                yield from self._untidy(text, number, rest)
                validate = self.latest.validate_json
            is_at_top = False

    def _untidy(self, text: str, number: int, rest: Iterator[str]) -> Iterator[_Numbered]:
        found: Iterable[Row] | None = None
        if text.startswith("{"):
            with suppress(InputError):
                found = list(json_file.read_rows(text, self.source, number))
        if found is None:  # an array, a value over several lines, or damage
            whole = "\n".join(chain([text], map(_bare, rest)))
            found = json_file.read_rows(whole, self.source, number)
        for row in found:
            if values := self._values(row):
                yield row.line, values

    def _values(self, row: Row) -> dict[str, Any] | None:
        """None for a draft."""
        layout = _layout(row.names, self.counters)
        if row.names not in self.validators:
            for key in layout.unread:
                self.unread.keys.setdefault(key, row.where)
            if len(self.validators) < _MOST_LAYOUTS:
                self.validators[row.names] = _validator(row.names, self.counters)
        if validator := self.validators.get(row.names):
            self.latest = validator
            with suppress(ValidationError):
                values: dict[str, Any] = validator.validate_python(
                    dict(zip(row.names, row.values, strict=True))
                )
                return values
        return self._tidied(self._without_misfits(Cells(row, layout)))

    def _without_misfits(self, cells: Cells) -> Cells:
        """Leaves unread a key such as `"topics": {…}`, which only shares a field's other name.

        That holds for a line with a counter under its own name, which is whole without the key.
        """
        fields, names = dict(cells.fields), cells.row.names
        others = {f: at for f, at in fields.items() if _other_name(names, at, f)}
        if not (fields.keys() - others.keys()).isdisjoint(self.counters):
            readers: dict[str, Callable[[], object]] = {
                "title": partial(cells.text, "title"),
                "published_at": cells.published_at,
                "tags": cells.tags,
                **{name: partial(cells.count, name) for name in self.counters},
            }
            for field in (field for field in others if field in readers):
                try:
                    readers[field]()
                except InputError:
                    for place in fields.pop(field):
                        self.unread.keys.setdefault(names[place], cells.row.where)
        return Cells(cells.row, replace(cells.layout, fields=fields))

    def _tidied(self, cells: Cells) -> dict[str, Any] | None:
        is_text = isinstance(cells.value("id"), str)  # then it stays as the store wrote it
        given = {"date": cells.text("date"), "id": cells.text("id") if is_text else cells.id()}
        for key in (key for key, value in given.items() if not value):
            remedy = f"{_EXAMPLE} Or bring the file in with `countersign import`."
            raise cells.error(f"the line has no usable `{key}`", remedy)
        if cells.is_unpublished:
            self.unread.drafts.setdefault(str(given["id"]), cells.row.where)
            return None
        if cells.fields.keys().isdisjoint(self.counters):
            remedy = f"Give {', '.join(self.counters)}, with null for any that is unknown."
            raise cells.error(f"the line has no counters{cells.layout.in_brackets}", remedy)
        self.marks.check(cells)
        dated = cells.fields.get("published_at", [])
        return given | {
            _DATED_BY: _other_name(cells.row.names, dated, "published_at"),
            "title": cells.text("title"),
            "published_at": cells.published_at(),
            "tags": cells.tags(),
            **{name: cells.count(name) for name in self.counters},
        }


def _other_name(names: Sequence[str], places: list[int], field: str) -> str | None:
    """The key that gives this field, unless that is the field's own name in some spelling."""
    given = [names[place] for place in places]
    return given[0] if given and columns.key(field) not in map(columns.key, given) else None


def _bare(line: str) -> str:
    """The line's JSON. A remark has none, and files that were joined keep their marks."""
    text = line.strip().removeprefix("\ufeff")
    return "" if _NO_DATA.fullmatch(text) else text


def _is_title(text: str, number: int) -> bool:
    # After the first line, one with a digit is more likely a row of some table.
    return bool(_TITLE.fullmatch(text)) and (number == 1 or not re.search(r"\d", text))


@lru_cache(maxsize=_MOST_LAYOUTS)
def _layout(names: tuple[str, ...], counters: tuple[str, ...]) -> columns.Layout:
    """A key that is spelled as the store writes it wins over the field's other names."""
    own = tuple((name, name) for name in ("date", "id", *_DETAILS, *counters) if name in names)
    return columns.layout(names, own, counters=counters)


@lru_cache(maxsize=_MOST_LAYOUTS)
def _validator(names: tuple[str, ...], counters: tuple[str, ...]) -> SchemaValidator | None:
    """Accepts a line with just these keys, and no value that needs a second look.

    None if every such line needs one.
    """
    layout = _layout(names, counters)
    fields = {field: places for field, places in layout.fields.items() if field != "path"}
    is_whole = fields.keys() >= {"date", "id"} and fields.keys() & counters
    if layout.flags or not is_whole or any(len(places) > 1 for places in fields.values()):
        return None
    text = schema.str_schema(strip_whitespace=True)
    name = schema.str_schema(min_length=1, strip_whitespace=True)
    count = schema.int_schema(ge=0, le=MAX_COUNT, strict=True)
    digits, words = (
        schema.str_schema(pattern="^([0-9]{1,15}|[nN]/[aA]|-|)$"),
        schema.str_schema(pattern="^[^{]*$"),
    )
    kinds: dict[str, schema.CoreSchema] = {
        "date": name,
        "id": _either(name, str, count),
        "title": schema.nullable_schema(text),
        "published_at": schema.nullable_schema(text),
        "tags": schema.nullable_schema(_either(schema.list_schema(text), _typed_tags, words)),
        **dict.fromkeys(counters, schema.nullable_schema(_either(count, _typed_count, digits))),
    }
    absent = schema.with_default_schema(schema.none_schema(), default=None)
    typed = dict.fromkeys(kinds, schema.typed_dict_field(absent))
    read = {names[places[0]]: field for field, places in fields.items()}
    for key in names:
        kind = kinds[read[key]] if key in read else schema.any_schema()
        typed[read.get(key, f"unread {key}")] = schema.typed_dict_field(
            kind, validation_alias=None if read.get(key) == key else key
        )
    if other := _other_name(names, fields.get("published_at", []), "published_at"):
        typed[_DATED_BY] = schema.typed_dict_field(
            schema.with_default_schema(schema.none_schema(), default=other)
        )
    return SchemaValidator(schema.typed_dict_schema(typed, extra_behavior="forbid"))


def _either(
    clean: schema.CoreSchema, convert: Callable[[Any], object], typed: schema.CoreSchema
) -> schema.CoreSchema:
    converted = schema.no_info_after_validator_function(convert, typed)
    return schema.union_schema([clean, converted], mode="left_to_right")


def _typed_count(text: str) -> int | None:
    return None if is_unknown(text) else int(text)


@lru_cache(maxsize=4096)
def _typed_tags(text: str) -> tuple[str, ...] | None:
    return None if is_unknown(text) else tags_in(text)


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
