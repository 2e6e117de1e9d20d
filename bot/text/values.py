"""Parses numbers, dates, tags and repository addresses as people type them.

A value that can be read in two ways is refused.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from fractions import Fraction
from typing import Literal

from bot.errors import InputError
from bot.text import escape

MAX_LENGTH = 64

DecimalMark = Literal[".", ","]

_MONTH_NAMES = (
    "january jan enero ene janeiro",
    "february feb febrero fevereiro fev",
    "march mar marzo março",
    "april apr abril abr",
    "may mayo maio mai",
    "june jun junio junho",
    "july jul julio julho",
    "august aug agosto ago",
    "september sep sept septiembre setembro set",
    "october oct octubre outubro out",
    "november nov noviembre novembro",
    "december dec diciembre dic dezembro dez",
)
_MONTHS = {name: month for month, row in enumerate(_MONTH_NAMES, 1) for name in row.split()}
_FILLER = re.compile(
    r"\b(?:del?|of|at|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?)\b"
    r"|\b(?:lunes|martes|mi[eé]rcoles|jueves|viernes|s[aá]bado|domingo)\b"
    r"|\b(?:segunda|ter[cç]a|quarta|quinta|sexta)(?:-feira)?\b"
    r"|(?<=\d)(?:st|nd|rd|th|o)\b|[年月火水木金土日曜]"
)
_CLOCK = re.compile(
    r"(?:t|(?<!\d))(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|jst)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
_OFFSETS = {None: "", "z": "Z", "utc": "Z", "gmt": "Z", "jst": "+09:00"}
_RESPELLED = {
    r"[‐‑–]": "-",
    r"(?<![a-z])([ap])\. ?m\.?": r"\1m",
    r"(\d)時(\d\d)分(?:\d\d?秒)?": r"\1:\2",
    r"午前 ?([\d:]+)": r" \1am",
    r"午後 ?([\d:]+)": r" \1pm",
    r"([+-]\d{4}) \(.+\)$": r"\1",  # JavaScript names the zone after its offset
    r"^(\D+\d\d?) (\d\d:.+) (\d{4})\b": r"\1 \3 \2",  # `date` and git put the year after the time
}
_EITHER_MARK = "is ambiguous: the mark may set off thousands or decimals"
_CURLY_QUOTED = re.compile("“([^“”]*)”|‘([^‘’]*)’")


class TypedFloat(float):
    """A float from JSON or TOML that keeps its spelling, since `2.000` may mean 2 or 2000."""

    def __init__(self, typed: str) -> None:
        self._typed = typed

    def __str__(self) -> str:
        return self._typed


class Ambiguous(InputError):
    """A value can be read in two ways. A caller may add advice on the option that settles it."""


def parse_number(value: object, where: str = "", *, decimal: DecimalMark | None = None) -> Fraction:
    """Parses a number such as `0.015`, `1,5 %` or `1.234,5` exactly. `decimal` settles `1,500`."""
    text = _normalized(value)
    digits = text.removesuffix("%").rstrip()
    is_percentage = digits != text
    by_mark = _values_by_decimal_mark(digits)
    if decimal:
        by_mark = {mark: number for mark, number in by_mark.items() if mark == decimal}
    numbers = set(by_mark.values())
    if not numbers:
        raise _refusal(value, "is not a number", where, "Write it like 120, 0.015 or 1.5%.")
    if is_percentage:  # 1,125% is never meant as a thousand per cent
        return min(numbers, key=abs) / 100
    if len(numbers) > 1 and type(value) is not float:  # a plain float was never typed
        whole, part = re.split("[.,]", digits)
        raise _refusal(value, _EITHER_MARK, where, f"Write {whole}{part} or {whole}.{part}0.")
    return min(numbers, key=abs)


def parse_count(value: object, where: str = "") -> int:
    """Parses a whole number of 0 or more. Counts have no decimals, so the text `1.500` is 1500."""
    by_mark = _values_by_decimal_mark(_normalized(value))
    if isinstance(value, float):
        grouped = re.fullmatch(r"([1-9]\d{0,2})\.(\d{3})", str(value))
        if grouped and isinstance(value, TypedFloat):
            whole, part = grouped.groups()
            other = f"or {whole}" if part == "000" else "if that is meant: a count has no decimals"
            raise _refusal(value, _EITHER_MARK, where, f"Write {whole}{part} {other}.")
        by_mark.pop(",", None)
    elif "e" in _normalized(value) and by_mark:  # before an exponent, a mark is a decimal one
        by_mark = {".": min(by_mark.values(), key=abs)}
    counts = [int(n) for n in by_mark.values() if n.denominator == 1 and n >= 0]
    if not counts:
        raise _refusal(value, "is not a whole number of 0 or more", where, "Write it like 120.")
    return max(counts)


def parse_date(
    value: object, where: str = "", *, zone: tzinfo = UTC, day_first: bool | None = None
) -> date:
    """Parses a date or a time into a day. A time with an offset gives its day in `zone`."""
    if isinstance(value, date):
        value = value.isoformat()
    text = _normalized(value)
    try:
        moment = _iso_moment(text) or _spelled_moment(text, where, day_first)
        return (moment.astimezone(zone) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        if re.fullmatch(r"[3-6]\d{4}(?:[.,]\d+)?", text):
            problem = "is not a date, but may be a spreadsheet's count of days"
            remedy = "Format it as a date, and save the file again."
            raise _refusal(value, problem, where, remedy) from None
        raise _refusal(value, "is not a date", where, "Write it like 2026-05-14.") from None


def split_tags(text: str) -> list[str]:
    """Splits a typed list of tags, such as `git, ci`, `git; ci` or `#git #ci`."""
    tags = (unquoted(tag.strip()).lstrip("#") for tag in re.split(r"[,;、，；\t]|\s#", text))
    return [tag for tag in tags if tag]


def unquoted(text: str) -> str:
    """Returns the text without the curly quotes that a word processor may have put around it."""
    found = _CURLY_QUOTED.fullmatch(text)
    return found[1] or found[2] or "" if found else text


def repository_name(address: str, host: str = "github.com") -> str | None:
    """Returns `owner/name` from that name or its web, git or SSH address on `host`, else None."""
    site = rf"(?:www\.|ssh\.)?{re.escape(host)}"
    scheme = r"(?:https?|ssh|git|git\+ssh|git\+https)://(?:[^@/]+@)?"
    prefix = rf"{scheme}{site}(?::22|:443)?/|(?:ssh://)?(?:git@)?{site}(?::/?|/)"
    pattern = rf"(?:{prefix})?(\w[\w-]*/[\w.-]+?)(?:\.git)?/?"
    found = re.fullmatch(pattern, address.strip(), re.IGNORECASE)
    return found[1] if found else None


def fold_key(key: str) -> str:
    """Returns a key in one spelling: `Min Views` and `min-views` are both `min_views`."""
    return re.sub(r"[\s-]+", "_", key.strip().lower())


def _normalized(value: object) -> str:
    """Returns a value as lower-case text with plain digits, spaces and minus, or "" if too long."""
    text = str(value)
    if len(text) > MAX_LENGTH:
        return ""
    return unicodedata.normalize("NFKC", text).replace("−", "-").strip().lower()


def _refusal(value: object, problem: str, where: str, remedy: str) -> InputError:
    kind = Ambiguous if problem.startswith("is ambiguous") else InputError
    return kind(f"`{escape.line(str(value), 40)}` {problem}", where=where, remedy=remedy)


def _values_by_decimal_mark(text: str) -> dict[str, Fraction]:
    """Returns the number that the text means under each decimal mark that makes sense of it."""
    by_mark = {}
    for mark, other in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other} '’_])\d{{3}}(?:(?P=gap)\d{{3}})*"
        pattern = rf"[+-]?(?=[{mark}]?\d)(?:{grouped}|\d*)(?:[{mark}]\d+)?(?:e[+-]?\d\d?)?"
        if found := re.fullmatch(pattern, text, re.ASCII):
            bare = text.replace(found["gap"], "") if found["gap"] else text
            by_mark[mark] = Fraction(bare.replace(mark, "."))
    return by_mark


def _iso_moment(text: str) -> datetime | None:
    # Python would also take a bare week, or a Unix time, for a date.
    if re.match(r"\d{4}-\d\d-\d\d(?:[t ]|$)|\d{8}(?:t|$)", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    return None


def _spelled_moment(text: str, where: str, day_first: bool | None) -> datetime:
    for spelling, plain in _RESPELLED.items():
        text = re.sub(spelling, plain, text)
    clock = _CLOCK.search(text)
    day = _spelled_day(text[: clock.start()] if clock else text, where, day_first)
    if not clock:
        return datetime.combine(day, time())
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
    offset = _OFFSETS[clock["zone"]]
    if clock["sign"]:
        offset = f"{clock['sign']}{clock['hours']:0>2}:{clock['minutes'] or '00'}"
    return datetime.combine(day, time.fromisoformat(f"{hour:02}:{clock['rest']}{offset}"))


def _spelled_day(text: str, where: str, day_first: bool | None) -> date:
    parts = re.findall(r"[^\s,./()-]+", _FILLER.sub(" ", text))
    if "年" not in text and re.fullmatch(r"(?:(?:\d\d?|[^\d ]+) ){2}\d\d", " ".join(parts)):
        # 26/05/14 is in 2026 in Japan and in 2014 in Europe. A month's name rules out the first.
        if day_first is None and _MONTHS.keys().isdisjoint(parts):
            problem = "is ambiguous: its order can't be told, and a year in front needs four digits"
            raise _refusal(text.strip(), problem, where, "Write it like 2026-05-14.")
        parts[2] = f"20{parts[2]}"
    months = [_MONTHS[part] for part in parts if part in _MONTHS]
    years = [part for part in parts if len(part) == 4 and part.isdecimal()]
    if len(parts) != 3 or len(years) != 1 or parts[1] == years[0]:
        raise ValueError(text)
    year = int(years[0])
    numbers = [int(part) for part in parts if part != years[0] and part not in _MONTHS]
    if months or parts[0] == years[0]:
        month, day = [*months, *numbers]
        return date(year, month, day)
    first, second = numbers
    if day_first is None and first != second and max(numbers) <= 12:
        problem = "is ambiguous: either the day or the month may come first"
        remedy = f"Write {year}-{second:02}-{first:02} or {year}-{first:02}-{second:02}."
        raise _refusal(text.strip(), problem, where, remedy)
    if day_first is None:
        day_first = first > 12
    elif (second if day_first else first) > 12 >= min(numbers):
        problem = f"is not a date with the {'day' if day_first else 'month'} first"
        raise _refusal(text.strip(), problem, where, "Choose the other order, or correct it.")
    return date(year, second, first) if day_first else date(year, first, second)
