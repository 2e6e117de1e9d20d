"""Markdown files that open with YAML between two `---` lines."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from bot.errors import InputError
from bot.text import escape, yaml

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_UNDER_A_TITLE = re.compile(r"\s*+(.+\n)\s*?^(?=---[ \t]*\n\s*([\w -]+):)", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n\n?|\Z)", re.MULTILINE)
# A page may also open with a horizontal rule. Front matter starts with a key, or is empty.
_FIELDS = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+(?:[ \t]*[\w-]+[ \t]*:|[\"'?{]|\S.*:(?:\s|\Z))")


def split(text: str, source: str) -> tuple[dict[str, Any], str]:
    """The fields, which are empty if there is no front matter, and the body."""
    fields, body = split_located(text, source)
    return fields.data, body


def split_typed(text: str, source: str, known: Collection[str]) -> tuple[dict[str, Any], str]:
    """As `split`, for a file written by hand: keys in one spelling, and values as typed text."""
    typed, body = split_located(text, source, known, as_text=True)
    fields = {}
    for key, value in typed.data.items():
        if _folded(key) in fields:
            raise InputError(
                f"the key `{escape.line(key, 60)}` appears twice, in two spellings",
                where=f"{source}:{typed.line_of(key)}",
                remedy="Keep one of them.",
            )
        fields[_folded(key)] = value
    return {key: value for key, value in fields.items() if value is not None}, body


def split_located(
    text: str, source: str, known: Collection[str] = (), *, as_text: bool = False
) -> tuple[yaml.Located, str]:
    """As `split`, for a caller that reports the line of a field.

    A title may stand above front matter that starts with a `known` key. It joins the body.
    """
    absent = yaml.load_mapping("", source), text
    title, opening = "", _OPENING.match(text)
    titled = None if opening else _UNDER_A_TITLE.match(text)
    if titled and _folded(titled[2]) in known and _CLOSING.search(text, titled.end(2)):
        title, opening = f"{titled[1]}\n", _OPENING.match(text, titled.end())
    if not opening:
        return absent
    first_line = text.count("\n", 0, opening.end()) + 1
    closing = _CLOSING.search(text, opening.end())
    header = text[opening.end() : closing.start() if closing else None]
    if header.strip() and not _FIELDS.match(header):
        return absent
    if not closing:
        raise InputError(
            "the front matter is never closed",
            where=f"{source}:{first_line - 1}",
            remedy="End it with a line that holds only ---.",
        )
    fields = yaml.load_mapping(header, source, first_line, as_text=as_text)
    return fields, title + text[closing.end() :]


def join(fields: Mapping[str, Any], body: str) -> str:
    return f"---\n{yaml.dump(fields) if fields else ''}---\n\n{body}"


def _folded(key: str) -> str:
    return re.sub(r"[\s-]+", "_", key.strip().lower())
