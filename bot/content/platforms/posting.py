"""Zenn and static sites, where publishing is a commit of one new file."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, RootModel

from bot.content.platforms import devto, qiita
from bot.content.platforms.article import Article
from bot.content.platforms.base import Id, checked, pages
from bot.content.platforms.posts import Post
from bot.git import Author, Git, Remote
from bot.http import Http, PlatformError
from bot.settings.content import Domain
from bot.text import escape, frontmatter

_PUSHES = 3


@dataclass(frozen=True)
class Repository:
    remote: Remote
    domain: Domain
    author: Author
    now: datetime

    def posts(self, slug: str) -> list[Post]:
        with self._clone() as git:
            path = self._existing(git, self._tip(git), slug)
        return [Post(id=path, url=self._address(path), slug=slug)] if path else []

    def send(self, article: Article, *, live: bool) -> str:
        path = self._path(article.slug)
        files = {path: self._page(article, live).encode()}
        message = escape.unlinked(escape.line(f"Publish {article.slug}"))
        with self._clone() as git:
            for _ in range(_PUSHES):
                tip = self._tip(git)
                if existing := self._existing(git, tip, article.slug):
                    return self._address(existing)
                commit = git.commit(tip, files, message, self.author)
                pushed = git.attempt(
                    "push", self.remote.url, f"{commit}:refs/heads/{self.domain.branch}"
                )
                if pushed.returncode == 0:
                    return self._address(path)
            raise git.failure("push", pushed)

    def _existing(self, git: Git, tip: str, slug: str) -> str | None:
        """The article's file, wherever it has been moved. Its slug ends in random digits."""
        paths = git.output("ls-tree", "-rz", "--name-only", tip).decode(errors="replace")
        named = re.compile(rf"(?:^|[/-]){re.escape(slug)}(?:/index)?\.(?:mdx?|markdown)$")
        return next(filter(named.search, paths.split("\0")), None)

    def _page(self, article: Article, live: bool) -> str:
        fields: dict[str, object] = {"title": article.title}
        if self.domain.platform == "zenn":
            # No `published_at`: Zenn reads it as Japan time, and the slot has come already.
            fields |= {"emoji": article.emoji, "type": "tech", "topics": list(article.tags)}
            fields["published"] = live
        else:
            fields |= {"date": self.now.isoformat(), "description": article.description}
            fields["tags"] = list(article.tags)
        return frontmatter.join(fields, f"{article.body}\n")

    def _path(self, slug: str) -> str:
        if self.domain.platform == "zenn":
            return f"articles/{slug}.md"
        # Jekyll passes over a post whose name doesn't start with a date.
        day = f"{self.now:%Y-%m-%d}-" if self.domain.renderer == "jekyll" else ""
        return f"{self.domain.folder}/{day}{slug}.md"

    def _address(self, path: str) -> str:
        if self.domain.platform == "zenn":
            return f"https://zenn.dev/{self.domain.username}/articles/{Path(path).stem}"
        return f"{self.domain.repository}: {path}"

    def _tip(self, git: Git) -> str:
        branch = f"+refs/heads/{self.domain.branch}:refs/tip"
        git.run("fetch", "--quiet", "--depth=1", "--no-tags", "--", self.remote.url, branch)
        return git.run("rev-parse", "refs/tip")

    @contextmanager
    def _clone(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
            Git(Path(folder)).run("init", "--quiet", "--bare", "--template=")
            yield Git(Path(folder), self.remote)


# JOINED: Dev.to and Qiita, which take an article in one request.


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
