"""Where articles are sent. A target never sends twice on its own: callers use `store.effects`."""

from collections.abc import Sequence
from typing import Protocol

from bot.platforms.article import Article


class Target(Protocol):
    def find(self, slug: str, titles: Sequence[str]) -> str | None:
        """The address of an article that is there already, be it live, scheduled or a draft."""

    def send(self, article: Article, *, live: bool) -> str:
        """Gives its address."""
