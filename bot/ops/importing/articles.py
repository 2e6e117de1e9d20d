"""Gives a page, known by its address or its title, the id that the Observer uses for it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from bot.errors import InputError
from bot.ops.importing.choices import Choices
from bot.platforms.sources.seen import page_of, site_of
from bot.rules.rows.cells import Row
from bot.rules.rows.dates import Dates

_SITE = re.compile(r"^\w+://[^/]*|^[\w.-]+\.[a-z]{2,}(?=/)", re.IGNORECASE)
_QIITA_ITEM = re.compile(r"/items/([0-9a-f]{20})$")
# What stands between a page's own title and its site's name.
_TITLE_JOINT = re.compile(r" ?[|•·»] ?| [-–—/] |:+ ")


@dataclass(frozen=True)
class Article:
    id: str
    title: str | None = None
    published_at: str | None = None
    tags: tuple[str, ...] | None = None
    host: str = ""


def page_path(address: str) -> str:
    return page_of("/" + _SITE.sub("", address).lstrip("/"))


def host_in(address: str) -> str:
    """Empty for a bare path."""
    site = _SITE.match(address)
    return site_of(site[0]) if site else ""


def by_path(rows: Iterable[Row], choices: Choices) -> dict[str, Article]:
    """The articles of the file given with --articles."""
    found = {}
    every = list(map(choices.cells, rows))
    dates = Dates(choices.zone, choices.day_first)
    dates.settle(text for cells in every if (text := cells.published_at()))
    for cells in every:
        address, given = cells.text("path"), cells.id()
        if not address or (choices.platform and not given):
            remedy = "Give --articles the platform's own list of your articles."
            raise cells.error("the article needs an id, and a path or url", remedy)
        path, published = page_path(address), choices.published_at(cells, dates)
        host = host_in(address)
        found[path] = Article(given or path, cells.text("title"), published, cells.tags(), host)
    return found


def identify(
    address: str, listed: Mapping[str, Article] | None, platform: str | None, where: str
) -> Article | None:
    """None for a page that is not an article."""
    if address.startswith("("):  # such as (not set) and (other)
        return None
    path = page_path(address)
    if listed is not None:
        return listed.get(path)
    if not platform:
        return Article(path)
    if platform == "qiita":
        item = _QIITA_ITEM.search(path)
        return Article(item[1]) if item else None
    raise needs_articles("address", platform, where)


def needs_articles(what: str, platform: str, where: str) -> InputError:
    return InputError(
        f"the row has only a page's {what}, and this domain goes by {platform}'s ids",
        where=where,
        remedy=f"Add --articles FILE, with {platform}'s list of your articles.",
    )


class Titles:
    """Finds an article by its page's title, to which a site usually adds its own name."""

    def __init__(self, articles: Iterable[Article] = ()) -> None:
        self._known: dict[str, dict[str, Article]] = defaultdict(dict)
        for article in articles:
            self._known[_plain(article.title or "")][article.id] = article

    def __bool__(self) -> bool:
        return bool(self._known)

    def find(self, page_title: str) -> Article | None:
        """None if no article has that title, or several have."""
        whole = _plain(page_title)
        for title in (whole, *sorted(filter(None, _without_site(whole)), key=len, reverse=True)):
            # The home page's title is the site's name, which is a part of every other title.
            found = [
                a for a in self._known.get(title, {}).values() if a.id != "/" or title == whole
            ]
            if found:
                return found[0] if len(found) == 1 else None
        return None


def _plain(title: str) -> str:
    text = (
        unicodedata.normalize("NFKC", title).casefold().translate(str.maketrans("‘’“”", "''\"\""))
    )
    return " ".join(text.split())


def _without_site(title: str) -> Iterator[str]:
    """The title without its first part, without its last, and up to each bar."""
    yield from (title[: bar.start()] for bar in re.finditer(r" ?\|", title))
    if joints := list(_TITLE_JOINT.finditer(title)):
        # `Git: part 2` is not the article `Git`, so a colon only ever follows a site's name.
        if not joints[-1][0].startswith(":"):
            yield title[: joints[-1].start()]
        yield title[joints[0].end() :]
