"""Reads the owner's articles from Dev.to."""

from pydantic import BaseModel, RootModel

from bot.platforms.http import Http, secret
from bot.platforms.sources.replies import Count, Id, Moment, checked, listing
from bot.platforms.sources.seen import Seen
from bot.settings.content import Domain, Platforms

SERVICE = "Dev.to"
PAGE_SIZE = 1000


class _Article(BaseModel):
    id: Id
    title: str
    url: str
    path: str
    published_at: Moment | None = None
    page_views_count: Count | None = None
    public_reactions_count: Count | None
    comments_count: Count | None
    tag_list: tuple[str, ...] = ()

    def seen(self) -> Seen:
        return Seen(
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


def articles(http: Http, everything: bool = False) -> list[Seen]:
    """`everything` adds drafts and scheduled posts."""
    path = "/articles/me/all" if everything else "/articles/me/published"

    def fetch(number: int) -> tuple[list[Seen], bool]:
        reply = http.get(path, page=number, per_page=PAGE_SIZE)
        page = checked(SERVICE, RootModel[list[_Article]], reply).root
        return [article.seen() for article in page], len(page) >= PAGE_SIZE

    return listing(SERVICE, fetch)
