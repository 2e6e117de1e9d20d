"""Zenn and static sites, where publishing is a commit of one new file."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from bot.git import Author, Git, Remote
from bot.platforms.article import Article
from bot.platforms.targets.posts import Post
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
