"""Reads the owner's articles from Qiita."""

from pydantic import BaseModel, HttpUrl, RootModel

from bot.platforms.http import Http, secret
from bot.platforms.sources.replies import Count, Id, Moment, checked, listing
from bot.platforms.sources.seen import Seen
from bot.settings.content import Domain, Platforms

SERVICE = "Qiita"
PAGE_SIZE = 100


class _Tag(BaseModel):
    name: str


class _Item(BaseModel):
    id: Id
    title: str
    url: HttpUrl
    created_at: Moment
    page_views_count: Count | None = None
    likes_count: Count | None  # `reactions_count` is always 0
    comments_count: Count | None
    tags: tuple[_Tag, ...] = ()
    private: bool = False

    def seen(self) -> Seen:
        return Seen(
            id=self.id,
            title=self.title,
            url=str(self.url),
            path=self.url.path or "/",
            published_at=self.created_at,
            views=self.page_views_count,
            reactions=self.likes_count,
            comments=self.comments_count,
            tags=tuple(tag.name for tag in self.tags),
        )


def client(platforms: Platforms, domain: Domain) -> Http:
    token = secret(SERVICE, domain.key_variable_for("qiita"))
    headers = {"Authorization": f"Bearer {token}"}
    return Http(SERVICE, platforms.qiita_url, platforms.timeout_seconds, headers)


def articles(http: Http, everything: bool = False) -> list[Seen]:
    """`everything` adds private posts."""

    def fetch(number: int) -> tuple[list[Seen], bool]:
        reply = http.get("/authenticated_user/items", page=number, per_page=PAGE_SIZE)
        page = checked(SERVICE, RootModel[list[_Item]], reply).root
        wanted = [item.seen() for item in page if everything or not item.private]
        return wanted, len(page) >= PAGE_SIZE

    return listing(SERVICE, fetch)
