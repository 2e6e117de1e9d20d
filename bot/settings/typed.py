"""Values as people type them: `"1,5"`, `"80 %"`, `"Weekly"`, or one text where a list belongs.

Each of these runs before the setting's own check, and passes on whatever it doesn't recognise.
"""

import re
import shlex
from collections.abc import Callable

from pydantic import BeforeValidator

from bot.errors import InputError
from bot.text.values import parse_count, parse_number

_NOTHING = ("", "none", "null")


def _numeric(parse: Callable[[str], float]) -> BeforeValidator:
    def read(value: object) -> object:
        if isinstance(value, bool):  # pydantic would take it for 0 or 1
            raise ValueError("it should be a number")
        try:
            return parse(value) if isinstance(value, str) else value
        except InputError as error:
            raise ValueError(str(error).removesuffix(".")) from None

    return BeforeValidator(read)


def _amount(text: str) -> float:
    if text.rstrip().endswith(("%", "％")):
        raise ValueError("it should be an amount, not a percentage")
    return float(parse_number(text))


def _textual(read: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: read(value.strip()) if isinstance(value, str) else value)


def _names(text: str) -> list[str]:
    return [] if text.lower() in _NOTHING else re.findall(r"[^\s,;]+", text)


AMOUNT = _numeric(_amount)
SHARE = _numeric(lambda text: float(parse_number(text)))
WHOLE = _numeric(parse_count)
ANY_CASE = _textual(str.lower)
OR_NONE = _textual(lambda text: None if text.lower() in _NOTHING else text)
NAMES = _textual(_names)
ONE_OR_MORE = _textual(lambda text: [text])
"""For paths and patterns, in which a comma or a space is not a separator."""
COMMAND = _textual(shlex.split)
