"""Zenn: published to by commit, and read from an unofficial list that has no views or topics."""

from pathlib import PurePosixPath

from bot.platforms import replies
from bot.platforms.base import Account, Article, ArticleLimits, Platform
from bot.platforms.replies import Count, Id, Moment, PublishedArticle, Reply
from bot.platforms.repository import Repository


class _ListedArticle(Reply):
    id: Id
    title: str
    path: str
    published_at: Moment
    liked_count: Count = None
    comments_count: Count = None

    def as_published(self) -> PublishedArticle:
        return PublishedArticle(
            id=self.id,
            title=self.title,
            url=f"https://zenn.dev{self.path}",
            path=self.path,
            published_at=self.published_at,
            reactions=self.liked_count,
            comments=self.comments_count,
        )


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


def _read_articles(account: Account, left_out: list[str] | None = None) -> list[PublishedArticle]:
    http, username = account.http(), account.domain.username or ""

    def fetch(number: int) -> tuple[list[PublishedArticle], bool]:
        reply = http.get("/articles", username=username, order="latest", page=number)
        page = replies.parse_reply(http.service, _Page, reply)
        usable = replies.usable_entries(http.service, _ListedArticle, page.articles, left_out)
        return [article.as_published() for article in usable], page.next_page is not None

    return replies.list_articles(http.service, fetch)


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
