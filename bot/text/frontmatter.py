"""Markdown files that open with YAML between two `---` lines."""

import re
from collections.abc import Mapping
from typing import Any

from bot.errors import InputError
from bot.text import yaml

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n\n?|\Z)", re.MULTILINE)
# A page may also open with a horizontal rule. Front matter starts with a key, or is empty.
_FIELDS = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+(?:[ \t]*[\w-]+[ \t]*:|[\"'?{]|\S.*:(?:\s|\Z))")


def split(text: str, source: str) -> tuple[dict[str, Any], str]:
    """The fields, which are empty if there is no front matter, and the body."""
    fields, body = split_located(text, source)
    return fields.data, body


def split_located(text: str, source: str) -> tuple[yaml.Located, str]:
    """As `split`, for a caller that reports the line of a field."""
    absent = yaml.load_mapping("", source), text
    opening = _OPENING.match(text)
    if not opening:
        return absent
    first_line = opening[0].count("\n") + 1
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
    return yaml.load_mapping(header, source, first_line), text[closing.end() :]


def join(fields: Mapping[str, Any], body: str) -> str:
    return f"---\n{yaml.dump(fields) if fields else ''}---\n\n{body}"
