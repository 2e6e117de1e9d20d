"""Reads `countersign.toml`, and reports a mistake in it with its line and a remedy."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bot.errors import InputError
from bot.settings.schema import Settings
from bot.settings.table import Table
from bot.text import nesting
from bot.text.decode import read_document
from bot.text.values import TypedFloat, fold_key

FILE_NAME = "countersign.toml"
MAX_LENGTH = 1_000_000

_KEY_PART = re.compile(r"""["']([^"']*)["']|([\w-]+)""")
_SECRET_KEY = re.compile(r"key|token|secret|password")
# Web pages, word processors and Japanese keyboards put these where TOML allows only a space.
_ODD_SPACE_OR_TEXT = re.compile(
    rf"(?P<space>[^\S\n\t ]|[\u200b\ufeff])|{nesting.TOML_TEXT.pattern}"
)
_TOML_REMEDIES = {
    r"[“”‘’]": 'Use straight quotes, as in `key = "text"`.',
    r"=\s*\$?\d[\d.]*(?:[,%]| [\d%])": "Write a number like 1500 or 1.5, or put it in quotes.",
    r"=\s*(?!true|false)(?i:true|false|yes|no)\s*(?:#|$)": "Write true or false, in lower case.",
    r"^[^=\"'#]*(?:\w \w|[^\x00-\x7f])[^=]*[=\]]": "Put a key with such characters in quotes.",
    r'"[^"]*\\': "Put text with a backslash in single quotes.",
    r"^[^=:\[]*$": "Start a title or a remark with #.",
    "": 'Write `key = "text"`, `key = 1.5` or `[table]`, each once.',
}


def load_settings(path: Path) -> Settings:
    return parse_settings(read_document(path).text, str(path))


def parse_settings(text: str, source: str = FILE_NAME) -> Settings:
    """Parses and checks the text of a settings file. `source` names the file in errors."""
    try:
        return Settings.model_validate(_parse_toml(text, source))
    except ValidationError as error:
        raise _as_input_error(error.errors()[0], text, source) from None


def _parse_toml(text: str, source: str) -> dict[str, Any]:
    if len(text) > MAX_LENGTH:
        problem = f"the settings are over {MAX_LENGTH:,} characters long"
        raise InputError(problem, where=source, remedy="Check that this is the file you meant.")
    text = _ODD_SPACE_OR_TEXT.sub(lambda found: " " if found["space"] else found[0], text)
    nesting.check_toml(text, source)
    try:
        return tomllib.loads(text, parse_float=TypedFloat)
    except tomllib.TOMLDecodeError as error:
        what, _, position = str(error).partition(" (at ")
        rows = text.removesuffix("\n").split("\n")
        named = re.search(r"line (\d+)", position)
        line = min(int(named[1]), len(rows)) if named else len(rows)
        row = rows[line - 1][:500]
        raise InputError(
            f"this isn't valid TOML: {what}",
            where=f"{source}:{line}",
            remedy=next(say for sign, say in _TOML_REMEDIES.items() if re.search(sign, row)),
        ) from None
    except ValueError:
        raise InputError("a number is too long", where=source, remedy="Correct it.") from None


def setting_names(table: type[Table] = Settings, prefix: str = "") -> Iterator[str]:
    """Yields every setting's dotted name, with `*` where the owner picks a name."""
    for name, field in table.model_fields.items():
        types = (field.annotation, *get_args(field.annotation))
        if inner := [each for each in types if isinstance(each, type) and issubclass(each, Table)]:
            is_named = get_origin(field.annotation) is dict
            yield from setting_names(inner[0], f"{prefix}{name}.{'*.' if is_named else ''}")
        else:
            yield f"{prefix}{name}"


def _as_input_error(error: ErrorDetails, text: str, source: str) -> InputError:
    path = [part for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    name = ".".join(path) or "the file"
    where = f"{source}:{_line_of(path, text)}"
    if error["type"] == "extra_forbidden":
        remedy = _remedy_for_unknown(path)
        return InputError(f"there is no setting `{name}`", where=where, remedy=remedy)
    if error["type"] == "missing":
        return InputError(f"`{name}` is missing", where=where, remedy="Add it to this table.")
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] in ("model_type", "dict_type"):
        problem = f"it should be a table, under a line `[{name}]`"
    remedy = "Correct it; docs/settings.md lists what each setting takes."
    return InputError(f"`{name}` is wrong: {problem}", where=where, remedy=remedy)


def _remedy_for_unknown(path: Sequence[str]) -> str:
    *table, key = path
    names = [name.split(".") for name in setting_names()]
    beside = {
        name[len(table)]
        for name in names
        if len(name) > len(table) and all(a in (b, "*") for a, b in zip(name, table, strict=False))
    }
    if elsewhere := [".".join(name) for name in names if name[-1] == key]:
        return f"It belongs in another table: `{elsewhere[0].replace('*', 'NAME')}`."
    if close := difflib.get_close_matches(key, beside, n=1):
        return f"Did you mean `{close[0]}`?"
    if _SECRET_KEY.search(key):
        return "Remove it: secrets come from the environment only."
    return f"This table takes: {', '.join(sorted(beside))}."


def _line_of(path: Sequence[str], text: str) -> int:
    """Returns the first line that names the most of a setting's path. tomllib keeps no lines."""
    wanted = [fold_key(part) for part in path]
    table: list[str] = []
    best_line, best_depth = 1, 0
    for number, row in enumerate(map(str.strip, text.split("\n")), 1):
        if row.startswith("["):
            named = table = _key_parts(row.partition("]")[0])
        elif "=" in row and not row.startswith("#"):
            named = table + _key_parts(row.partition("=")[0])
        else:
            continue
        depth = min(len(named), len(wanted))
        if depth > best_depth and named[:depth] == wanted[:depth]:
            best_line, best_depth = number, depth
    return best_line


def _key_parts(dotted: str) -> list[str]:
    return [fold_key(quoted or bare) for quoted, bare in _KEY_PART.findall(dotted)]
