"""A draft's file: Markdown that the owner may edit until its slot."""

import re
from collections.abc import Iterator, Sequence

from bot.content.privacy import withholds
from bot.content.stock import read_tags
from bot.platforms.article import Article
from bot.text import frontmatter
from bot.text.decode import decode

_KEYS = ("title", "description", "tags", "emoji", "sources")
_OPENING_LINE = re.compile(
    r"(?:#.*| {0,3}(?P<key>\w[\w -]*)(?P<colon>[:：=])(?P<value>[^#\n]*).*|[^\S\n]*)(?:\n|\Z)"
)


def to_markdown(article: Article, sources: Sequence[str]) -> str:
    fields = {
        "title": article.title,
        "description": article.description,
        "tags": list(article.tags),
        "emoji": article.emoji,
        "sources": list(sources),
    }
    body = article.body.strip()
    for mark in reversed([*_stray_holds(body)]):  # it shows the same, and holds nothing
        body = f"{body[: mark.start('colon')]}&#{ord(mark['colon'])};{body[mark.end('colon') :]}"
    return frontmatter.join({k: v for k, v in fields.items() if v}, f"{body}\n")


def parse(content: bytes, path: str, slug: str) -> Article:
    """Reads the article. No other field reaches a platform, so `published: true` has no effect."""
    fields, body = _split(content, path)
    return Article(
        slug=slug,
        title=str(fields.get("title") or "").strip(),
        body=body.strip(),
        tags=read_tags(fields.get("tags"), path),
        description=str(fields.get("description") or ""),
        emoji=str(fields.get("emoji") or ""),
    )


def hold(content: bytes, path: str) -> str | None:
    """The field by which the owner holds this draft back. `to_markdown` writes no such field."""
    fields, body = _split(content, path)
    marks = [f"{key}: {value}" for key, value in fields.items() if withholds(key, value)]
    return next(iter([*marks, *(mark[0].strip() for mark in _stray_holds(body))]), None)


def _stray_holds(body: str) -> Iterator[re.Match[str]]:
    """The holding fields that were typed just outside the `---` lines, and so open the body."""
    position = 0
    while position < len(body) and (line := _OPENING_LINE.match(body, position)):
        position = line.end()
        if line["key"] and len(line["value"].split()) < 3 and withholds(line["key"], line["value"]):
            yield line


def _split(content: bytes, path: str) -> tuple[dict[str, object], str]:
    return frontmatter.split_typed(decode(content, path).text, path, _KEYS)
