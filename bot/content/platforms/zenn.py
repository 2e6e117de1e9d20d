"""Reads a user's articles from Zenn's unofficial listing, which has no views and no topics."""

from typing import Annotated

from pydantic import BaseModel

from bot.content.platforms.base import (
    OR_UNKNOWN,
    Count,
    Id,
    Moment,
    PublishedArticle,
    checked,
    entries,
    listing,
)
from bot.http import Http
from bot.settings.content import Platforms

SERVICE = "Zenn"


class _Article(BaseModel):
    id: Id
    title: str
    path: str
    published_at: Annotated[Moment | None, OR_UNKNOWN]
    liked_count: Count = None
    comments_count: Count = None

    def seen(self) -> PublishedArticle:
        return PublishedArticle(
            id=self.id,
            title=self.title,
            url=f"https://zenn.dev{self.path}",
            path=self.path,
            published_at=self.published_at,
            reactions=self.liked_count,
            comments=self.comments_count,
        )


class _Page(BaseModel):
    articles: list[object]
    next_page: int | None


def articles(
    platforms: Platforms, username: str, left_out: list[str] | None = None
) -> list[PublishedArticle]:
    """`left_out` is as for `entries`."""
    http = Http(SERVICE, platforms.zenn_url, platforms.timeout_seconds)

    def fetch(number: int) -> tuple[list[PublishedArticle], bool]:
        reply = http.get("/articles", username=username, order="latest", page=number)
        page = checked(SERVICE, _Page, reply)
        usable = entries(SERVICE, _Article, page.articles, left_out)
        return [article.seen() for article in usable], page.next_page is not None

    return listing(SERVICE, fetch)
