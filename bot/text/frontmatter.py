"""Reads and writes Markdown files that open with YAML front matter between two `---` lines."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from bot.errors import InputError
from bot.text import escape, yaml
from bot.text.values import fold_key, unquoted

_OPENING = re.compile(r"[\s\ufeff]*(?<![^\n\ufeff])---[^\S\n]*\n")
_TITLE = re.compile(r"\s*+((?:.++\n\s*+){1,3}?)^(?=---[^\S\n]*\n)", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*(?:\n\n?|\Z)", re.MULTILINE)
# A page may also open with a horizontal rule. Front matter starts with a key, or is empty.
_FIELDS = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+(?:[ \t]*[\w-]+[ \t]*:|[\"'?{]|\S.*:(?:\s|\Z))")
_FIRST_KEY = re.compile(r"\s*+([\w -]+)([:：])")
# YAML would take `#git #ci`, and the end of `Bug #12 again`, for a comment.
_NOT_A_COMMENT = re.compile(
    r"^(tags[:：][ \t]*(?=#\w)|title[:：][ \t]*(?=(?:\w.* )?#\d))(.*)$(?!\n[ \t-])", re.I | re.M
)


def split(text: str, source: str) -> tuple[dict[str, Any], str]:
    """Returns a page's front matter fields, which are empty if it has none, and its body."""
    fields, body = split_located(text, source)
    return fields.data, body


def split_typed(text: str, source: str, known: Collection[str]) -> tuple[dict[str, Any], str]:
    """Splits a hand-written page into fields and body, with keys folded and values kept as text."""
    typed, body = split_located(text, source, known, as_text=True)
    fields = {}
    for key, value in typed.data.items():
        if fold_key(key) in fields:
            raise InputError(
                f"the key `{escape.line(key, 60)}` appears twice, in two spellings",
                where=f"{source}:{typed.line_of(key)}",
                remedy="Keep one of them.",
            )
        # Curly quotes may be part of a title. Around a label, they only stand for straight ones.
        is_label = isinstance(value, str) and fold_key(key) != "title"
        fields[fold_key(key)] = unquoted(value) if is_label else value
    return {key: value for key, value in fields.items() if value is not None}, body


def split_located(
    text: str, source: str, known: Collection[str] = (), *, as_text: yaml.AsText = False
) -> tuple[yaml.Located, str]:
    """Splits a page into front matter that knows the line of each field, and the body.

    A title may stand above front matter that has `known` keys. The title then joins the body.
    """
    absent = yaml.load_mapping("", source), text
    if opening := _OPENING.match(text):
        return _split_at(opening.end(), text, source, known, as_text) or absent
    titled = _TITLE.match(text) if known else None
    if not titled:
        return absent
    title, start = titled[1].rstrip(), text.index("\n", titled.end()) + 1
    if not (closing := _CLOSING.search(text, start)):
        return absent
    found = None
    if "\n" not in title and _opens_with(known, text[start:], ":"):
        found = _split_at(start, text, source, known, as_text)
    elif "```" not in title and all(map(str.strip, text[start : closing.start()].splitlines())):
        # Further down a page, `Cause: …` between two horizontal rules is most likely prose, so
        # the block must hold nothing but known keys.
        with suppress(InputError):
            found = _split_at(start, text, source, known, as_text)
        keys = set(map(fold_key, found[0].data)) if found else set()
        if not keys or not keys <= set(known) - {"notes"}:
            return absent
    return (found[0], f"{title}\n\n{found[1]}") if found else absent


def join(fields: Mapping[str, Any], body: str) -> str:
    """Returns a Markdown page with the fields as its front matter."""
    return f"---\n{yaml.dump(fields) if fields else ''}---\n\n{body}"


def _split_at(
    start: int, text: str, source: str, known: Collection[str], as_text: yaml.AsText
) -> tuple[yaml.Located, str] | None:
    """Splits off the front matter that begins at `start`. Returns None if the block is prose."""
    first_line = text.count("\n", 0, start) + 1
    closing = _CLOSING.search(text, start)
    header = text[start : closing.start() if closing else None]
    if header.strip() and not (_FIELDS.match(header) or _opens_with(known, header)):
        return None
    if not closing:
        raise InputError(
            "the front matter is never closed",
            where=f"{source}:{first_line - 1}",
            remedy="End it with a line that holds only ---.",
        )
    if as_text:
        header = _NOT_A_COMMENT.sub(_in_quotes, header)
    return yaml.load_mapping(header, source, first_line, as_text=as_text), text[closing.end() :]


def _opens_with(known: Collection[str], header: str, colons: str = ":：") -> bool:
    key = _FIRST_KEY.match(header)
    return key is not None and key[2] in colons and fold_key(key[1]) in known


def _in_quotes(field: re.Match[str]) -> str:
    value = field[2].rstrip().replace("'", "''")
    return f"{field[1]} '{value}'"
