"""One file before and after, and the only way that a model's edits become bytes."""

import codecs
import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bot.errors import Refused
from bot.text.decode import decode

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Stale(Refused):
    """The base has moved on, so the change is no longer the one that was argued for."""


@dataclass(frozen=True)
class Change:
    path: str
    before: bytes
    after: bytes

    @cached_property
    def old_text(self) -> str:
        return decode(self.before, self.path).text

    @cached_property
    def new_text(self) -> str:
        return decode(self.after, self.path).text

    @classmethod
    def from_edits(cls, path: str, before: bytes, edits: Iterable[tuple[str, str]]) -> "Change":
        """Replaces each old text, which must stand exactly once, by its new text."""
        document = decode(before, path)
        require_utf8(path, before)
        text = document.text
        for old, new in edits:
            text = _replace_once(text, _unix(old), _unix(new))
        raw = before.decode("utf-8-sig")
        body = _keep_line_ends(_LINE.findall(raw), _LINE.findall(text), document.newline)
        bom = codecs.BOM_UTF8 if document.bom else b""
        return cls(path, before, bom + body.encode(errors="backslashreplace"))


def require_utf8(path: str, content: bytes) -> None:
    document = decode(content, path)
    if not document.is_utf8:
        raise Refused(
            f"it is saved as {document.encoding}, and only UTF-8 can be patched safely",
            where=path,
            remedy="Save it as UTF-8 and commit it.",
            reason="not-utf8",
        )


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _replace_once(text: str, old: str, new: str) -> str:
    first = text.find(old) if old else -1
    if first < 0:
        remedy = "Copy the old text from the file exactly."
        raise Refused(f"the old text {old[:80]!r} isn't there", remedy=remedy, reason="bad-edit")
    if text.find(old, first + 1) >= 0:
        remedy = "Include enough of what surrounds it to name one place."
        raise Refused(f"the old text {old[:80]!r} stands twice", remedy=remedy, reason="bad-edit")
    return text[:first] + new + text[first + len(old) :]


def _keep_line_ends(original: Sequence[str], wanted: Sequence[str], newline: str) -> str:
    """Lines that stay keep their own ending; new ones get the file's usual one."""
    matcher = difflib.SequenceMatcher(None, [*map(_unix, original)], wanted, autojunk=False)
    lines: list[str] = []
    for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if tag == "equal":
            lines += original[old_from:old_to]
        else:
            lines += (line.replace("\n", newline) for line in wanted[new_from:new_to])
    return "".join(lines)
