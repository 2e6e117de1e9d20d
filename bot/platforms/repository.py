"""Publishes an article as a commit of one new file in a git repository."""

import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.git import Git
from bot.platforms.base import Account, Article, GitAccess
from bot.platforms.replies import Post
from bot.text import escape, frontmatter

_PUSH_ATTEMPTS = 3


class Repository(ABC):
    """The target of a platform that reads its articles from the domain's `repository`."""

    def __init__(self, account: Account, access: GitAccess) -> None:
        self.domain, self.now, self._author = account.domain, access.now, access.author()
        self._remote = access.remote_for(self.domain.repository or "")

    @abstractmethod
    def path(self, slug: str) -> str:
        """Returns the path of a new article's file."""

    @abstractmethod
    def front_matter(self, article: Article, live: bool) -> dict[str, object]: ...

    @abstractmethod
    def address(self, path: str) -> str:
        """Returns where the owner can find the article that is in the file at `path`."""

    def posts(self, slug: str) -> list[Post]:
        with self._empty_clone() as git:
            path = _find_file(git, self._fetch_tip(git), slug)
        return [Post(id=path, url=self.address(path), slug=slug)] if path else []

    def send(self, article: Article, *, live: bool) -> str:
        path = self.path(article.slug)
        page = frontmatter.join(self.front_matter(article, live), f"{article.body}\n")
        message = escape.unlinked(escape.line(f"Publish {article.slug}"))
        with self._empty_clone() as git:
            for _ in range(_PUSH_ATTEMPTS):
                tip = self._fetch_tip(git)
                if existing := _find_file(git, tip, article.slug):
                    return self.address(existing)
                commit = git.commit(tip, {path: page.encode()}, message, self._author)
                refspec = f"{commit}:refs/heads/{self.domain.branch}"
                pushed = git.attempt("push", self._remote.url, refspec)
                if pushed.returncode == 0:
                    return self.address(path)
            raise git.failure("push", pushed)

    def _fetch_tip(self, git: Git) -> str:
        branch = f"+refs/heads/{self.domain.branch}:refs/tip"
        git.run("fetch", "--quiet", "--depth=1", "--no-tags", "--", self._remote.url, branch)
        return git.run("rev-parse", "refs/tip")

    @contextmanager
    def _empty_clone(self) -> Iterator[Git]:
        with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
            Git(Path(folder)).run("init", "--quiet", "--bare", "--template=")
            yield Git(Path(folder), self._remote)


def _find_file(git: Git, commit: str, slug: str) -> str | None:
    """Finds an article's file, wherever it was moved. A slug ends in random digits."""
    paths = git.output("ls-tree", "-rz", "--name-only", commit).decode(errors="replace")
    named = re.compile(rf"(?:^|[/-]){re.escape(slug)}(?:/index)?\.(?:mdx?|markdown)$")
    return next(filter(named.search, paths.split("\0")), None)
