"""Zenn: published to by commit, and read from an unofficial list that has no views or topics."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from pydantic import Field

from bot.platforms import replies
from bot.platforms.base import Account, Article, ArticleLimits, Platform
from bot.platforms.replies import Count, Id, Moment, PublishedArticle, Reply
from bot.platforms.repository import Repository


class _ListedArticle(Reply):
    id: Id
    title: str
    path: str
    published_at: Moment
    reactions: Count = Field(None, alias="liked_count")
    comments: Count = Field(None, alias="comments_count")


class _Page(Reply):
    articles: list[object]
    next_page: int | None


class Zenn(Repository):
    """Commits articles to the repository from which Zenn deploys."""

    def path(self, slug: str) -> str:
        return f"articles/{slug}.md"

    def front_matter(self, article: Article, live: bool) -> dict[str, object]:
        # No `published_at`: Zenn reads it as Japan time, and the slot has come already.
        fields = {"title": article.title, "emoji": article.emoji, "type": "tech"}
        return {**fields, "topics": list(article.tags), "published": live}

    def address(self, path: str) -> str:
        return f"https://zenn.dev/{self.domain.username}/articles/{PurePosixPath(path).stem}"


def _read_pages(account: Account) -> Iterator[list[object]]:
    http, username = account.http(), account.domain.username or ""
    for number in replies.page_numbers(http.service):
        reply = http.get("/articles", username=username, order="latest", page=number)
        page = replies.parse_reply(http.service, _Page, reply)
        yield page.articles
        if page.next_page is None:
            return


def _read_articles(account: Account, left_out: list[str] | None = None) -> list[PublishedArticle]:
    listed = replies.usable_entries(account.label, _ListedArticle, _read_pages(account), left_out)
    return replies.distinct(
        PublishedArticle(url=f"https://zenn.dev{each.path}", **dict(each)) for each in listed
    )


def _is_live(account: Account, slug: str) -> bool:
    """Looks for the article on Zenn. A push proves nothing, as Zenn has a hidden daily cap."""
    return any(each.path.endswith(f"/{slug}") for each in _read_articles(account, left_out=[]))


PLATFORM = Platform(
    label="Zenn",
    host="zenn.dev",
    api_url="https://zenn.dev/api",
    needs_username=True,
    needs_repository=True,
    has_drafts=True,
    read_articles=_read_articles,
    probe=_read_articles,
    limits=ArticleLimits(
        title_length=70,
        body_length=80_000,
        most_tags=5,
        tag_length=18,
        not_in_tags=r"[\W_]",
        needs_emoji=True,
    ),
    target=Zenn,
    is_live=_is_live,
    not_live_remedy=(
        "Its daily cap may be holding it back: see its deploy log, or cancel this entry."
    ),
)
