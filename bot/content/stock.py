"""The owner's raw material: `stock/*.md`, with optional `title`, `tags` and `format`."""

import re
from dataclasses import dataclass
from pathlib import Path

from bot.content.titles import slug
from bot.errors import InputError
from bot.text import escape, frontmatter
from bot.text.values import split_tags, unquoted
from bot.workspace.binding import Binding

_KEYS = ("title", "tags", "format")


@dataclass(frozen=True)
class StockItem:
    id: str
    title: str
    tags: tuple[str, ...]
    format: str | None
    text: str


def stock_files(binding: Binding, domain: str) -> dict[str, Path]:
    """By id, in name order."""
    paths = map(Path, binding.glob(f"domains/{domain}/stock/*"))
    wanted = (p for p in paths if p.suffix.lower() == ".md" and p.stem.lower() != "readme")
    return {slug(path.stem): path for path in wanted if not path.name.startswith(".")}


def read_item(binding: Binding, path: Path) -> StockItem:
    fields, text = frontmatter.split_typed(binding.document(str(path)).text, str(path), _KEYS)
    heading = re.match(r"\s*#+\s+(.+)", text)
    named = heading[1] if heading else re.sub(r"[-_]+", " ", path.stem)
    tags = fields.get("tags")
    if isinstance(tags, list) and len(tags) == 1 and isinstance(tags[0], str):
        tags = tags if "," in tags[0] else tags[0]  # YAML splits [git; ci] only at commas
    return StockItem(
        id=slug(path.stem),
        title=_text(fields.get("title"), "title", path) or escape.line(named),
        tags=read_tags(tags, path),
        format=_text(fields.get("format"), "format", path) or None,
        text=text.strip(),
    )


def read_tags(value: object, source: Path | str) -> tuple[str, ...]:
    """A list, or one text with commas."""
    listed = value if isinstance(value, list) else split_tags(_text(value, "tags", source))
    return tuple(filter(None, (unquoted(_text(tag, "tags", source)).lstrip("#") for tag in listed)))


def _text(value: object, key: str, source: Path | str) -> str:
    if isinstance(value, dict | list):
        remedy = "Put it in quotes if it holds a colon or brackets."
        raise InputError(
            f"`{key}` in the front matter must be text", where=str(source), remedy=remedy
        )
    return "" if value is None else escape.line(str(value))
