"""Dev.to and Qiita, which take an article in one request."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.platforms.article import Article
from bot.platforms.http import Http, PlatformError
from bot.platforms.sources import devto, qiita
from bot.platforms.sources.seen import Seen


@dataclass(frozen=True)
class DevTo:
    http: Http

    def find(self, slug: str, titles: Sequence[str]) -> str | None:
        return _titled(devto.articles(self.http, everything=True), titles)

    def send(self, article: Article, *, live: bool) -> str:
        fields = {
            "title": article.title,
            "body_markdown": article.body,
            "published": live,
            "tags": list(article.tags),
            "description": article.description,
        }
        self.http.pause = 1  # it allows one write a second
        return _address(self.http, self.http.post("/articles", {"article": fields}))


@dataclass(frozen=True)
class Qiita:
    http: Http

    def find(self, slug: str, titles: Sequence[str]) -> str | None:
        return _titled(qiita.articles(self.http, everything=True), titles)

    def send(self, article: Article, *, live: bool) -> str:
        assert live, "the settings refuse drafts on Qiita"
        tags = [{"name": tag, "versions": []} for tag in article.tags]
        fields = {"title": article.title, "body": article.body, "tags": tags, "private": False}
        return _address(self.http, self.http.post("/items", fields))


def _titled(articles: Iterable[Seen], titles: Sequence[str]) -> str | None:
    wanted = {" ".join(title.split()) for title in titles}
    found = (each for each in articles if " ".join((each.title or "").split()) in wanted)
    return next((each.url or each.id for each in found), None)


def _address(http: Http, reply: object) -> str:
    if not isinstance(reply, dict) or not isinstance(reply.get("url"), str):
        raise PlatformError(http.service, "its reply to the post has no `url`")
    return str(reply["url"])
