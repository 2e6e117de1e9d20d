"""Numbers, percentages and dates as people type them. What has two readings is refused."""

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
    """A `parse_float` for JSON and TOML that keeps the spelling: `2.000` may not mean 2."""

    def __init__(self, typed: str) -> None:
        self._typed = typed

    def __str__(self) -> str:
        return self._typed


class Ambiguous(InputError):
    """It has two readings. A caller that has an option to settle it should name that."""


def parse_number(value: object, where: str = "", *, decimal: DecimalMark | None = None) -> Fraction:
    """`0.015`, `1,5 %` or `1.234,5`, exactly. `decimal` settles the likes of `1,500`."""
    text = _typed(value)
    digits = text.removesuffix("%").rstrip()
    is_percentage = digits != text
    readings = _readings(digits)
    if decimal:
        readings = {mark: number for mark, number in readings.items() if mark == decimal}
    numbers = set(readings.values())
    if not numbers:
        raise _refusal(value, "is not a number", where, "Write it like 120, 0.015 or 1.5%.")
    if is_percentage:  # 1,125% is never meant as a thousand per cent
        return min(numbers, key=abs) / 100
    if len(numbers) > 1 and type(value) is not float:  # a plain float was never typed
        whole, part = re.split("[.,]", digits)
        raise _refusal(value, _EITHER_MARK, where, f"Write {whole}{part} or {whole}.{part}0.")
    return min(numbers, key=abs)


def parse_count(value: object, where: str = "") -> int:
    """A whole number, zero or more. Counts have no decimals, so `1.500` is 1500 like `1,500`."""
    readings = _readings(_typed(value))
    if isinstance(value, float):
        grouped = re.fullmatch(r"([1-9]\d{0,2})\.(\d{3})", str(value))
        if grouped and isinstance(value, TypedFloat):
            whole, part = grouped.groups()
            other = f"or {whole}" if part == "000" else "if that is meant: a count has no decimals"
            raise _refusal(value, _EITHER_MARK, where, f"Write {whole}{part} {other}.")
        readings.pop(",", None)
    elif "e" in _typed(value) and readings:  # before an exponent, a mark is a decimal one
        readings = {".": min(readings.values(), key=abs)}
    counts = [int(n) for n in readings.values() if n.denominator == 1 and n >= 0]
    if not counts:
        raise _refusal(value, "is not a whole number of 0 or more", where, "Write it like 120.")
    return max(counts)


def parse_date(
    value: object, where: str = "", *, zone: tzinfo = UTC, day_first: bool | None = None
) -> date:
    """The day that is meant. A time with an offset counts for the day it was then in `zone`."""
    if isinstance(value, date):
        value = value.isoformat()
    text = _typed(value)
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
    """`git, ci`, `git; ci` or `#git #ci`."""
    tags = (unquoted(tag.strip()).lstrip("#") for tag in re.split(r"[,;、，；\t]|\s#", text))
    return [tag for tag in tags if tag]


def unquoted(text: str) -> str:
    """Without the curly quotes that a word processor makes of straight ones."""
    found = _CURLY_QUOTED.fullmatch(text)
    return found[1] or found[2] or "" if found else text


def _typed(value: object) -> str:
    """One spelling for full-width digits, the many spaces and the minus sign."""
    text = str(value)
    if len(text) > MAX_LENGTH:
        return ""
    return unicodedata.normalize("NFKC", text).replace("−", "-").strip().lower()


def _refusal(value: object, problem: str, where: str, remedy: str) -> InputError:
    kind = Ambiguous if problem.startswith("is ambiguous") else InputError
    return kind(f"`{escape.line(str(value), 40)}` {problem}", where=where, remedy=remedy)


def _readings(text: str) -> dict[str, Fraction]:
    """What the text is worth under each decimal mark that makes sense of it."""
    readings = {}
    for mark, other in (".,", ",."):
        grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other} '’_])\d{{3}}(?:(?P=gap)\d{{3}})*"
        pattern = rf"[+-]?(?=[{mark}]?\d)(?:{grouped}|\d*)(?:[{mark}]\d+)?(?:e[+-]?\d\d?)?"
        if found := re.fullmatch(pattern, text, re.ASCII):
            bare = text.replace(found["gap"], "") if found["gap"] else text
            readings[mark] = Fraction(bare.replace(mark, "."))
    return readings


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
        raise _refusal(
            text.strip(),
            "is ambiguous: either the day or the month may come first",
            where,
            f"Write {year}-{second:02}-{first:02} or {year}-{first:02}-{second:02}.",
        )
    if day_first is None:
        day_first = first > 12
    elif (second if day_first else first) > 12 >= min(numbers):
        problem = f"is not a date with the {'day' if day_first else 'month'} first"
        raise _refusal(text.strip(), problem, where, "Choose the other order, or correct it.")
    return date(year, second, first) if day_first else date(year, first, second)


# JOINED: The forms in which people write a repository's address.


def repository_name(address: str, host: str = "github.com") -> str | None:
    """`owner/name`, if the address is that, or its web, git or SSH form on `host`."""
    site = rf"(?:www\.|ssh\.)?{re.escape(host)}"
    scheme = r"(?:https?|ssh|git|git\+ssh|git\+https)://(?:[^@/]+@)?"
    prefix = rf"{scheme}{site}(?::22|:443)?/|(?:ssh://)?(?:git@)?{site}(?::/?|/)"
    pattern = rf"(?:{prefix})?(\w[\w-]*/[\w.-]+?)(?:\.git)?/?"
    found = re.fullmatch(pattern, address.strip(), re.IGNORECASE)
    return found[1] if found else None
