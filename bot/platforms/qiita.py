"""Qiita: read and posted to through its API. It has no drafts."""

from typing import Annotated

from pydantic import HttpUrl

from bot.http import Http
from bot.platforms import replies
from bot.platforms.base import Account, Article, ArticleLimits, GitAccess, Platform
from bot.platforms.replies import OR_UNKNOWN, Count, Id, Moment, Post, PublishedArticle, Reply
from bot.platforms.templating import MENTION, in_backticks

_PAGE_SIZE = 100
_OWN_ITEMS = "/authenticated_user/items"


class _Tag(Reply):
    name: str


class _Item(Reply):
    id: Id
    title: str
    url: HttpUrl
    created_at: Moment
    page_views_count: Count = None
    likes_count: Count = None  # `reactions_count` is always 0
    comments_count: Count = None
    tags: Annotated[tuple[_Tag, ...] | None, OR_UNKNOWN] = ()
    private: bool = False

    def as_published(self) -> PublishedArticle:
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


class Qiita:
    """Posts articles to Qiita as public items."""

    def __init__(self, account: Account, access: GitAccess) -> None:
        self._http = _client(account)

    def posts(self, slug: str) -> list[Post]:
        return replies.list_posts(self._http, _OWN_ITEMS, _PAGE_SIZE)

    def send(self, article: Article, *, live: bool) -> str:
        assert live, "the settings refuse drafts on Qiita"
        tags = [{"name": tag, "versions": []} for tag in article.tags]
        fields = {"title": article.title, "body": article.body, "tags": tags, "private": False}
        return replies.create_post(self._http, "/items", fields)


def _client(account: Account) -> Http:
    return account.http({"Authorization": f"Bearer {account.key()}"})


def _read_articles(account: Account, left_out: list[str] | None) -> list[PublishedArticle]:
    pages = replies.read_pages(_client(account), _OWN_ITEMS, _PAGE_SIZE)
    items = replies.usable_entries(account.label, _Item, pages, left_out)
    return replies.distinct(item.as_published() for item in items if not item.private)


PLATFORM = Platform(
    label="Qiita",
    host="qiita.com",
    api_url="https://qiita.com/api/v2",
    key_variable="QIITA_TOKEN",
    read_articles=_read_articles,
    probe=lambda account: _client(account).get(_OWN_ITEMS, per_page=1),
    id_in_path=r"/items/([0-9a-f]{20})$",
    limits=ArticleLimits(fewest_tags=1, most_tags=5),
    escape_body=lambda body, domain: in_backticks(MENTION, body),
    target=Qiita,
)
