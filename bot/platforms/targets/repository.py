"""Zenn and static sites, where publishing is a commit of one new file."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from bot.git import Author, Git, Remote
from bot.platforms.article import Article
from bot.settings.content import Domain
from bot.text import frontmatter

_PUSHES = 3


@dataclass(frozen=True)
class Repository:
    remote: Remote
    domain: Domain
    author: Author
    now: datetime

    def find(self, slug: str, titles: Sequence[str]) -> str | None:
        with self._clone() as git:
            return (
                self._address(slug) if git.resolve(f"{self._tip(git)}:{self._path(slug)}") else None
            )

    def send(self, article: Article, *, live: bool) -> str:
        path = self._path(article.slug)
        files = {path: self._page(article, live).encode()}
        # The title stays out of the message: `[skip ci]` in it would stop the deploy.
        message = f"Publish {article.slug}"
        with self._clone() as git:
            for _ in range(_PUSHES):
                tip = self._tip(git)
                if git.resolve(f"{tip}:{path}"):
                    return self._address(article.slug)
                commit = git.commit(tip, files, message, self.author)
                pushed = git.attempt(
                    "push", self.remote.url, f"{commit}:refs/heads/{self.domain.branch}"
                )
                if pushed.returncode == 0:
                    return self._address(article.slug)
            raise git.failure("push", pushed)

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
        return f"{'articles' if self.domain.platform == 'zenn' else self.domain.folder}/{slug}.md"

    def _address(self, slug: str) -> str:
        if self.domain.platform == "zenn":
            return f"https://zenn.dev/{self.domain.username}/articles/{slug}"
        return f"{self.domain.repository}: {self._path(slug)}"

    def _tip(self, git: Git) -> str:
        branch = f"+refs/heads/{self.domain.branch}:refs/tip"
        git.run("fetch", "--quiet", "--depth=1", "--no-tags", "--", self.remote.url, branch)
        return git.run("rev-parse", "refs/tip")

    @contextmanager
    def _clone(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
            Git(Path(folder)).run("init", "--quiet", "--bare", "--template=")
            yield Git(Path(folder), self.remote)
