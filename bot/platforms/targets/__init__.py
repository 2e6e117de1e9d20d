"""Where articles are sent. A target never sends twice on its own: callers use `store.effects`."""

from typing import Protocol

from bot.platforms.article import Article
from bot.platforms.targets.posts import Post


class Target(Protocol):
    def posts(self, slug: str) -> list[Post]:
        """The posts that may be the article with this slug: live, scheduled, private or drafts."""

    def send(self, article: Article, *, live: bool) -> str:
        """Gives its address."""
