"""The rows of JSON Lines, of arrays, and of the platforms' replies, one or many to a file."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.errors import InputError
from bot.ops.importing import columns
from bot.ops.importing.rows import Period, Row
from bot.text import nesting
from bot.text.values import TypedFloat

_WRAPPERS = columns.keys("articles, items, posts, results, data, rows, records")
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")  # files that were joined keep their marks
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}]', re.DOTALL)
_OPENING = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|\Z))')
# A line with a brace or a quoted key may be what is left of a damaged row, so it is no title.
_TITLES = re.compile(r'(?:\s*+(?!.*(?:[{}]|":))[^\s\[].*\n){1,5}?(?=[\s\[]*\{\s*"[^"])')
_REMEDY = 'Give one object for each article, like {"id":"123","views":40}.'


@dataclass(frozen=True)
class _Object:
    """Keeps its line, and both values of a key that appears twice."""

    line: int
    pairs: list[tuple[str, object]]

    def get(self, name: str) -> object:
        return next((value for key, value in self.pairs if key == name), None)

    def objects(self, name: str) -> list["_Object"]:
        found = self.get(name)
        return [each for each in found if isinstance(each, _Object)] if type(found) is list else []


def is_json(text: str) -> bool:
    return bool(_OPENING.match(text))


def without_titles(text: str) -> str:
    """They are emptied, so that the other lines keep their numbers."""
    titles = _TITLES.match(text)
    return "\n" * titles[0].count("\n") + text[titles.end() :] if titles else text


def read(text: str, source: str) -> Iterator[Row]:
    try:
        for line, value in _values(text, source):
            yield from _rows(value, source, line, [])
    except json.JSONDecodeError as error:
        raise InputError(
            f"this isn't valid JSON ({error.msg})",
            where=f"{source}:{error.lineno}",
            remedy="Correct it, or export the file again.",
        ) from None
    except ValueError:
        problem = "the JSON holds a number of thousands of digits"
        raise InputError(problem, where=source, remedy=_REMEDY) from None


def _values(text: str, source: str) -> Iterator[tuple[int, object]]:
    lines = _lines_of_objects(text)
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda p: _Object(next(lines), p), parse_float=TypedFloat, strict=False
    )
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            nesting.check_json(text[start:], source, line)
            raise
        # Checked afterwards, so that lines that were cut short are reported as what they are.
        nesting.check_json(text[start:end], source, line)
        yield line, value


def _lines_of_objects(text: str) -> Iterator[int]:
    """Where each object opens, in the order in which they close, as the decoder meets them."""
    line, counted, unclosed = 1, 0, []
    for token in _STRING_OR_BRACE.finditer(text):
        if token[0] == "{":
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            unclosed.append(line)
        elif token[0] == "}":
            yield unclosed.pop()


def _rows(value: object, source: str, line: int, outer: list[tuple[str, object]]) -> Iterator[Row]:
    """`outer` holds the date of an enclosing object, for rows that have none."""
    if isinstance(value, list):
        for each in value:
            yield from _rows(each, source, line, outer)
        return
    if not isinstance(value, _Object):
        raise InputError("this is not a JSON object", where=f"{source}:{line}", remedy=_REMEDY)
    if value.get("metricHeaders"):
        yield from _ga4_report(value, source)
        return
    names = [name for name, _ in value.pairs]
    fields = columns.match(names, {})
    wrapped = [
        inner
        for name, inner in value.pairs
        if columns.key(name) in _WRAPPERS and isinstance(inner, list | _Object)
    ]
    dates = [value.pairs[at] for at in fields.get("date", ()) if value.pairs[at][1] not in wrapped]
    if wrapped and not ("id" in fields and fields.keys() & columns.COUNTERS):
        yield from _rows(wrapped, source, value.line, dates or outer)
    else:
        pairs = value.pairs if dates else value.pairs + outer
        values = [_plain(inner) for _, inner in pairs]
        yield Row(f"{source}:{value.line}", tuple(name for name, _ in pairs), values)


def _plain(value: object) -> object:
    """Qiita's tags and Zenn's topics are objects with a name."""
    if isinstance(value, list):
        return [each.get("name") if isinstance(each, _Object) else each for each in value]
    return dict(value.pairs) if isinstance(value, _Object) else value


def _ga4_report(report: _Object, source: str) -> Iterator[Row]:
    headers = report.objects("dimensionHeaders") + report.objects("metricHeaders")
    names = tuple(str(header.get("name")) for header in headers)
    for row in report.objects("rows"):
        where = f"{source}:{row.line}"
        cells = row.objects("dimensionValues") + row.objects("metricValues")
        if len(cells) != len(names):
            remedy = "Save GA4's reply as it came."
            raise InputError("the row doesn't fit the report's headers", where=where, remedy=remedy)
        yield Row(where, names, [cell.get("value") for cell in cells], Period())
