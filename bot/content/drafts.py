"""A draft's file: Markdown that the owner may edit until its slot."""

from collections.abc import Sequence

from bot.content.privacy import withholds
from bot.content.stock import read_tags
from bot.platforms.article import Article
from bot.text import frontmatter
from bot.text.decode import decode

_KEYS = ("title", "description", "tags", "emoji", "sources")


def to_markdown(article: Article, sources: Sequence[str]) -> str:
    fields = {
        "title": article.title,
        "description": article.description,
        "tags": list(article.tags),
        "emoji": article.emoji,
        "sources": list(sources),
    }
    return frontmatter.join({k: v for k, v in fields.items() if v}, f"{article.body.strip()}\n")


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
    fields, _ = _split(content, path)
    return next((f"{key}: {value}" for key, value in fields.items() if withholds(key, value)), None)


def _split(content: bytes, path: str) -> tuple[dict[str, object], str]:
    return frontmatter.split_typed(decode(content, path).text, path, _KEYS)
