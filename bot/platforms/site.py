"""A static site, such as one made with Hugo, Jekyll or Eleventy: published to by commit."""

import re

from bot.platforms.base import Article, Platform
from bot.platforms.repository import Repository
from bot.platforms.templating import escape_liquid

_SHORTCODE = re.compile(r"\{\{([<%])(?!/\*)(?:((?:(?!\{\{[<%]).){0,2000}?)([>%])\}\})?", re.DOTALL)


class Site(Repository):
    """Commits articles to the domain's `folder` in a static site's repository."""

    def path(self, slug: str) -> str:
        # Jekyll ignores a post whose name doesn't start with a date.
        is_jekyll = _generator(self.domain.generator, self.domain.folder) == "jekyll"
        day = f"{self.now:%Y-%m-%d}-" if is_jekyll else ""
        return f"{self.domain.folder}/{day}{slug}.md"

    def front_matter(self, article: Article, live: bool) -> dict[str, object]:
        fields = {"title": article.title, "date": self.now.isoformat()}
        return {**fields, "description": article.description, "tags": list(article.tags)}

    def address(self, path: str) -> str:
        return f"{self.domain.repository}: {path}"


def _generator(named: str | None, folder: str) -> str:
    """Returns the generator that the owner named, or else the one that the folder suggests."""
    is_jekyll = any(part.startswith("_") for part in folder.split("/"))
    return named or ("jekyll" if is_jekyll else "hugo")


def _escape_body(body: str, generator: str) -> str:
    if generator in ("jekyll", "eleventy"):  # these run Liquid inside code too
        return escape_liquid(body)
    return _SHORTCODE.sub(_escape_shortcode, body) if generator == "hugo" else body


def _escape_shortcode(shortcode: re.Match[str]) -> str:
    """Rewrites `{{< x >}}` as `{{</* x */>}}`, which Hugo prints. An unclosed one gets a space."""
    opening, inside, closing = shortcode.groups()
    return f"{{{{{opening}/*{inside}*/{closing}}}}}" if closing else f"{{{{ {opening}"


PLATFORM = Platform(
    label="a static site",
    needs_repository=True,
    escape_body=lambda body, site: _escape_body(body, _generator(site.generator, site.folder)),
    target=Site,
)
