"""One row's values, each read as the type of its field."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from bot.errors import InputError
from bot.ops.importing import columns
from bot.ops.importing.choices import Choices
from bot.ops.importing.rows import Row
from bot.rules.metrics import MAX_COUNT
from bot.rules.wording import quoted
from bot.text.values import Ambiguous, parse_count, split_tags

MAX_TEXT_LENGTH = 2_000

_UNKNOWN = {"", "-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"}
_NO_IDS = {"", "-", "–", "—", "n/a", "#n/a"}
_FLAGS = {
    **dict.fromkeys(("true", "yes", "1", "verdadero", "verdadeiro", "sí", "sim", "はい"), True),
    **dict.fromkeys(("false", "no", "0", "falso", "não", "いいえ"), False),
}
# How a spreadsheet is told that digits are text.
_GUARDED = re.compile(r'="(.*)"|\'(\d+)')
# What a spreadsheet makes of a long number: 1.23E+19 has lost digits, and 316,344 gained a comma.
_REFORMATTED = re.compile(r"\d[.,]\d+e\+?\d+|\de\+\d+|\d{1,3}([,. ]\d{3})+|\d+[.,]\d+", re.I)


class Cells:
    def __init__(self, row: Row, choices: Choices) -> None:
        self.row = row
        self.choices = choices
        self.fields = _layout(row.names, tuple(choices.columns.items()), choices.platform)

    @property
    def is_unpublished(self) -> bool:
        """A Dev.to draft, or a private Qiita item."""
        flags = {
            name: _FLAGS.get(str(value).lower())
            for name, value in zip(map(columns.key, self.row.names), self.row.values, strict=True)
            if name in ("published", "private")
        }
        return flags.get("published") is False or flags.get("private") is True

    def value(self, field: str) -> object:
        """None if the row doesn't say."""
        blanks = {"title": {""}, "id": _NO_IDS}.get(field, _UNKNOWN)
        given = [
            (self.row.names[place], value)
            for place in self.fields.get(field, ())
            if (value := self.row.values[place]) is not None
            and str(value).strip().lower() not in blanks
        ]
        for name, value in given[1:]:
            if str(value) != str(given[0][1]):
                raise self._error(
                    f"{quoted(given[0][0])} and {quoted(name)} both give `{field}`, and differ",
                    f"Choose one with --column {field}=NAME, or remove the other.",
                )
        return given[0][1] if given else None

    def text(self, field: str) -> str | None:
        value = self.value(field)
        return None if value is None else self._text(field, value)

    def id(self) -> str | None:
        text = (self.text("id") or "").strip("\u200b\ufeff")
        if guarded := _GUARDED.fullmatch(text):
            return guarded[1] or guarded[2]
        if isinstance(number := self.value("id"), float) and number.is_integer():
            text = repr(number)
        if whole := re.fullmatch(r"(\d+)(?:[.,]00?)?", text):
            return unicodedata.normalize("NFKC", whole[1])
        if _REFORMATTED.fullmatch(text):
            raise self._error(
                f"the id {quoted(text)} looks like a number that a spreadsheet has reformatted",
                "Format that column as text, and export it again.",
            )
        return text or None

    def count(self, field: str) -> int | None:
        value = self.value(field)
        if value is None:
            return None
        try:
            number = value if type(value) is int else _typed_count(value)
        except Ambiguous as error:
            raise self._error(error.what, error.remedy) from None
        except InputError:
            number = -1
        if 0 <= number <= MAX_COUNT:
            return number
        remedy = "Write a whole number of 0 or more, or nothing if it is unknown."
        raise self._error(f"`{field}` can't be {quoted(value)}", remedy)

    def published_at(self) -> str | None:
        """A full timestamp stays as it is, so that its day follows the workspace's time zone."""
        value = self.value("published_at")
        if value is None or str(value).lower() in _FLAGS:
            return None
        day, text = self.choices.date_of(value, self.row.where), str(value).strip()
        with suppress(ValueError):
            if datetime.fromisoformat(text).tzinfo:
                return text
        return day.isoformat()

    def tags(self) -> tuple[str, ...] | None:
        value = self.value("tags")
        if value is None:
            return None
        if not isinstance(value, list):
            text = self._text("tags", value)
            if "{" in text:
                raise self._error("`tags` is not a list of words", "Write it like python, mcp.")
            value = [tag.strip(" '\"") for tag in split_tags(text.strip("[]").replace("|", ","))]
        tags = [self._text("tags", tag) for tag in value]
        self._text("tags", ",".join(tags))  # together, they are held to the same length
        return tuple(filter(None, tags))

    def _text(self, field: str, value: object) -> str:
        if type(value) not in (str, int) and not isinstance(value, float):
            raise self._error(f"`{field}` can't be {quoted(value)}", "Write it as text.")
        if len(text := str(value).strip()) > MAX_TEXT_LENGTH:
            problem = f"`{field}` is over {MAX_TEXT_LENGTH:,} characters long"
            raise self._error(problem, "Look for a quote that is never closed.")
        return text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair

    def _error(self, what: str, remedy: str) -> InputError:
        return InputError(what, where=self.row.where, remedy=remedy)


def _typed_count(value: object) -> int:
    """Beside an exponent a mark is always decimal, and a figure like 1.23E+06 has lost digits."""
    text = str(value).strip()
    if isinstance(value, float) or not re.fullmatch(r"\d[.,]\d+[eE]\+?\d\d?", text):
        return parse_count(value)
    exact = f"{Decimal(text.replace(',', '.')):f}"
    if len(exact.replace(".", "")) > text.lower().index("e") - 1:
        raise InputError("the figure was rounded")
    return parse_count(float(exact))


@lru_cache(maxsize=64)
def _layout(
    names: Sequence[str], chosen: tuple[tuple[str, str], ...], platform: str | None
) -> Mapping[str, list[int]]:
    if platform == "qiita" or columns.is_from_qiita(names):  # there it is always 0, likes or none
        names = ["" if columns.key(name) == "reactionscount" else name for name in names]
    return columns.match(names, dict(chosen))
