"""A draft's file: Markdown that the owner may edit until its slot."""

from collections.abc import Sequence

from bot.content.stock import read_tags
from bot.platforms.article import Article
from bot.text import frontmatter
from bot.text.decode import decode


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
    """Only these fields are read. A `published` written here, by anyone, has no effect."""
    typed, body = frontmatter.split(decode(content, path).text, path)
    fields = {str(key).lower(): value for key, value in typed.items()}
    return Article(
        slug=slug,
        title=str(fields.get("title") or "").strip(),
        body=body.strip(),
        tags=read_tags(fields.get("tags"), path),
        description=str(fields.get("description") or ""),
        emoji=str(fields.get("emoji") or ""),
    )
