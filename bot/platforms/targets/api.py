"""Dev.to and Qiita, which take an article in one request."""

from dataclasses import dataclass

from pydantic import AliasChoices, BaseModel, Field, RootModel

from bot.platforms.article import Article
from bot.platforms.http import Http, PlatformError
from bot.platforms.sources import devto, qiita
from bot.platforms.sources.replies import Id, checked, pages
from bot.platforms.targets.posts import Post


class _Listed(BaseModel):
    """Only what tells one post from another, so that no odd figure or date stops publishing."""

    id: Id
    url: str | None = None
    title: str | None = None
    body: str | None = Field(None, validation_alias=AliasChoices("body_markdown", "body"))


@dataclass(frozen=True)
class DevTo:
    http: Http
    ai_disclosure_level: str

    def posts(self, slug: str) -> list[Post]:
        return _listing(self.http, "/articles/me/all", devto.PAGE_SIZE)

    def send(self, article: Article, *, live: bool) -> str:
        fields = {
            "title": article.title,
            "body_markdown": article.body,
            "published": live,
            "tags": list(article.tags),
            "description": article.description,
            "ai_disclosure_level": self.ai_disclosure_level,
        }
        self.http.pause = 1  # it allows one write a second
        return _address(self.http, self.http.post("/articles", {"article": fields}))


@dataclass(frozen=True)
class Qiita:
    http: Http

    def posts(self, slug: str) -> list[Post]:
        return _listing(self.http, "/authenticated_user/items", qiita.PAGE_SIZE)

    def send(self, article: Article, *, live: bool) -> str:
        assert live, "the settings refuse drafts on Qiita"
        tags = [{"name": tag, "versions": []} for tag in article.tags]
        fields = {"title": article.title, "body": article.body, "tags": tags, "private": False}
        return _address(self.http, self.http.post("/items", fields))


def _listing(http: Http, path: str, size: int) -> list[Post]:
    def fetch(number: int) -> tuple[list[_Listed], bool]:
        reply = http.get(path, page=number, per_page=size)
        page = checked(http.service, RootModel[list[_Listed]], reply).root
        return page, len(page) >= size

    listed = (each for page in pages(http.service, fetch) for each in page)
    return [Post(each.id, each.url or each.id, each.title or "", each.body) for each in listed]


def _address(http: Http, reply: object) -> str:
    if not isinstance(reply, dict) or not isinstance(reply.get("url"), str):
        raise PlatformError(http.service, "its reply to the post has no `url`")
    return str(reply["url"])
