"""Reads the owner's articles from Dev.to."""

from typing import Annotated

from pydantic import BaseModel

from bot.content.platforms.base import (
    OR_UNKNOWN,
    Count,
    Id,
    Moment,
    PublishedArticle,
    entries,
    listing,
)
from bot.http import Http, secret
from bot.settings.content import Domain, Platforms

SERVICE = "Dev.to"
PAGE_SIZE = 1000


class _Article(BaseModel):
    id: Id
    title: str
    url: str
    path: str
    published_at: Annotated[Moment | None, OR_UNKNOWN] = None
    page_views_count: Count = None
    public_reactions_count: Count
    comments_count: Count
    tag_list: tuple[str, ...] = ()

    def seen(self) -> PublishedArticle:
        return PublishedArticle(
            id=self.id,
            title=self.title,
            url=self.url,
            path=self.path,
            published_at=self.published_at,
            views=self.page_views_count,
            reactions=self.public_reactions_count,
            comments=self.comments_count,
            tags=self.tag_list,
        )


def client(platforms: Platforms, domain: Domain) -> Http:
    headers = {
        "api-key": secret(SERVICE, domain.key_variable_for("devto")),
        "Accept": "application/vnd.forem.api-v1+json",
    }
    return Http(SERVICE, platforms.devto_url, platforms.timeout_seconds, headers, pause=1)


def articles(http: Http, left_out: list[str] | None = None) -> list[PublishedArticle]:
    """The published ones. `left_out` is as for `entries`."""

    def fetch(number: int) -> tuple[list[PublishedArticle], bool]:
        reply = http.get("/articles/me/published", page=number, per_page=PAGE_SIZE)
        page = entries(SERVICE, _Article, reply, left_out)
        return [article.seen() for article in page], len(reply) >= PAGE_SIZE

    return listing(SERVICE, fetch)
