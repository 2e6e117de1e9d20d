"""Refuses deeply nested JSON and TOML, whose parsers stop only when the stack runs out."""

import re

from bot.errors import InputError

MAX_JSON_DEPTH = 200  # also where pydantic's parser stops, so what it accepts needs no check
MAX_TOML_DEPTH = 20

_UP_TO_A_BRACKET = re.compile(
    r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+"?)*+(?:(?P<opens>[\[{])|(?P<closes>[\]}])|.|\Z)',
    re.DOTALL,
)
TOML_TEXT = re.compile(
    r'"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{0,5}'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}"
    r'|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'[^'\n]*+'?"
    r"|#.*"
)
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{MAX_TOML_DEPTH}}}")


def check_json(text: str, source: str = "", first_line: int = 1) -> None:
    """Raises an `InputError` if the JSON nests deeper than `MAX_JSON_DEPTH`."""
    if (place := _too_deep_at(text, MAX_JSON_DEPTH)) is not None:
        raise _refusal(MAX_JSON_DEPTH, source, first_line + text.count("\n", 0, place))


def check_toml(text: str, source: str) -> None:
    """Raises an `InputError` if the TOML nests deeper than `MAX_TOML_DEPTH`.

    Each part of a dotted key is a level too, and tomllib takes quadratic time over those.
    """
    bare = TOML_TEXT.sub(lambda found: "_" + "\n" * found[0].count("\n"), text)
    dotted = _LONG_DOTTED_KEY.search(bare)
    place = dotted.start() if dotted else _too_deep_at(bare, MAX_TOML_DEPTH)
    if place is not None:
        raise _refusal(MAX_TOML_DEPTH, source, 1 + bare.count("\n", 0, place))


def _too_deep_at(text: str, limit: int) -> int | None:
    if text.count("[") + text.count("{") <= limit:
        return None
    depth = 0
    for found in _UP_TO_A_BRACKET.finditer(text):
        depth += bool(found["opens"]) - bool(found["closes"])
        if depth > limit:
            return found.start("opens")
    return None


def _refusal(limit: int, source: str, line: int) -> InputError:
    return InputError(
        f"values are nested more than {limit} deep",
        where=f"{source}:{line}",
        remedy="Flatten them, or look for brackets that are never closed.",
    )
