"""Reads a domain's stock: the owner's Markdown notes under `stock/`, from which articles come."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from bot.content.privacy import is_private_name, is_private_text, unmarked_name
from bot.errors import InputError
from bot.text import escape, frontmatter
from bot.text.assigned_secrets import without_secrets
from bot.text.titles import slug
from bot.text.values import split_tags, unquoted
from bot.workspace.binding import Binding

_KEYS = ("title", "tags", "format")
_TEXT_FILES = (".md", ".markdown", ".mdx", ".txt")


@dataclass(frozen=True)
class StockItem:
    """One note from the stock, with its secrets removed."""

    id: str
    title: str
    tags: tuple[str, ...]
    format: str | None
    text: str


@dataclass(frozen=True)
class Stock:
    """A domain's notes. It never returns a private note's text, or a secret from any note."""

    binding: Binding
    domain: str

    @property
    def folder(self) -> str:
        return f"domains/{self.domain}/stock"

    @cached_property
    def files(self) -> dict[str, PurePosixPath]:
        """Every note's path in the folder by its id, in name order, including the private notes."""
        by_id: dict[str, PurePosixPath] = {}
        for name in reversed([name for name in self._names if _is_note(name)]):
            note_id = slug(str(name.with_suffix("")))
            while note_id in by_id:  # as with `a.md` and `a.MD`
                note_id = slug(f"{note_id}{name.suffix}")
            by_id[note_id] = name
        return dict(reversed(by_id.items()))

    @property
    def unread(self) -> list[str]:
        """The names of the stock's files that aren't Markdown, leaving out the private ones."""
        unread = []
        for name in (name for name in self._names if name.suffix.lower() != ".md"):
            with suppress(InputError):
                if self._is_private(name):
                    continue
            unread.append(str(name))
        return unread

    def read(self, note_id: str) -> StockItem | None:
        """Returns the note with this id, or None if the note is missing or private."""
        if note_id not in self.files or self.is_private(note_id):
            return None
        name = self.files[note_id]
        path = f"{self.folder}/{name}"
        fields, body = frontmatter.split_typed(self.binding.document(path).text, path, _KEYS)
        text = without_secrets(body)
        heading = re.match(r"\s*#+\s+(.+)", text)
        untitled = heading[1] if heading else re.sub(r"[-_/]+", " ", str(name.with_suffix("")))
        tags = fields.get("tags")
        if isinstance(tags, list) and len(tags) == 1 and isinstance(tags[0], str):
            tags = tags if "," in tags[0] else tags[0]  # YAML splits [git; ci] only at commas
        title = without_secrets(_text(fields.get("title"), "title", path))
        return StockItem(
            id=note_id,
            title=escape.line(title or untitled),
            tags=read_tags(tags, path),
            format=_text(fields.get("format"), "format", path) or None,
            text=text.strip(),
        )

    def is_private(self, note_id: str) -> bool:
        """Says whether a note is marked private, or has been moved into a private folder."""
        name = self.files.get(note_id)
        return self._is_private(name) if name else note_id in self._moved

    def private_among(self, note_ids: Iterable[str]) -> set[str]:
        """Returns the ids of the private notes. An unreadable file is left for `read` to report."""
        private = set()
        for note_id in note_ids:
            with suppress(InputError):
                if self.is_private(note_id):
                    private.add(note_id)
        return private

    def _is_private(self, name: PurePosixPath) -> bool:
        return is_private_name(name) or (
            name.suffix.lower() in _TEXT_FILES
            and is_private_text(self.binding.document(f"{self.folder}/{name}").text)
        )

    @cached_property
    def _moved(self) -> set[str]:
        """The ids that notes may have had before they were given private names or folders."""
        names = [unmarked_name(name) for name in self._names if is_private_name(name)]
        return {slug(form) for name in names for form in (name, name.rpartition("/")[2])}

    @cached_property
    def _names(self) -> list[PurePosixPath]:
        # `**` alone wouldn't enter a folder that is a link.
        paths = (p for glob in ("*", "*/**/*") for p in self.binding.glob(f"{self.folder}/{glob}"))
        names = (PurePosixPath(path).relative_to(self.folder) for path in sorted(paths))
        return [name for name in names if not any(part.startswith(".") for part in name.parts)]


def read_tags(value: object, source: str) -> tuple[str, ...]:
    """Reads the `tags` field of front matter, which is a list or one text with commas."""
    listed = value if isinstance(value, list) else split_tags(_text(value, "tags", source))
    return tuple(filter(None, (unquoted(_text(tag, "tags", source)).lstrip("#") for tag in listed)))


def _is_note(name: PurePosixPath) -> bool:
    """Says whether a file is a note. A README at the top only describes the stock, so it isn't."""
    return name.suffix.lower() == ".md" and str(name).lower() != "readme.md"


def _text(value: object, key: str, source: str) -> str:
    if isinstance(value, dict | list):
        remedy = "Put it in quotes if it holds a colon or brackets."
        raise InputError(f"`{key}` in the front matter must be text", where=source, remedy=remedy)
    return "" if value is None else escape.line(str(value))
