"""Reads the owner's articles from Qiita."""

from typing import Annotated

from pydantic import BaseModel, HttpUrl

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

SERVICE = "Qiita"
PAGE_SIZE = 100


class _Tag(BaseModel):
    name: str


class _Item(BaseModel):
    id: Id
    title: str
    url: HttpUrl
    created_at: Annotated[Moment | None, OR_UNKNOWN]
    page_views_count: Count = None
    likes_count: Count = None  # `reactions_count` is always 0
    comments_count: Count = None
    tags: Annotated[tuple[_Tag, ...] | None, OR_UNKNOWN] = ()
    private: bool = False

    def seen(self) -> PublishedArticle:
        return PublishedArticle(
            id=self.id,
            title=self.title,
            url=str(self.url),
            path=self.url.path or "/",
            published_at=self.created_at,
            views=self.page_views_count,
            reactions=self.likes_count,
            comments=self.comments_count,
            tags=None if self.tags is None else tuple(tag.name for tag in self.tags),
        )


def client(platforms: Platforms, domain: Domain) -> Http:
    token = secret(SERVICE, domain.key_variable_for("qiita"))
    headers = {"Authorization": f"Bearer {token}"}
    return Http(SERVICE, platforms.qiita_url, platforms.timeout_seconds, headers)


def articles(http: Http, left_out: list[str] | None = None) -> list[PublishedArticle]:
    """The public ones. `left_out` is as for `entries`."""

    def fetch(number: int) -> tuple[list[PublishedArticle], bool]:
        reply = http.get("/authenticated_user/items", page=number, per_page=PAGE_SIZE)
        page = entries(SERVICE, _Item, reply, left_out)
        wanted = [item.seen() for item in page if not item.private]
        return wanted, len(reply) >= PAGE_SIZE

    return listing(SERVICE, fetch)
