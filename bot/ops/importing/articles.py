"""Gives a page the id that the Observer uses for it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bot.errors import InputError
from bot.ops.importing.cells import Cells
from bot.ops.importing.choices import Choices
from bot.ops.importing.rows import Row
from bot.platforms.sources.seen import page_of

_SITE = re.compile(r"^\w+://[^/]*|^[\w.-]+\.[a-z]{2,}(?=/)", re.IGNORECASE)
_QIITA_ITEM = re.compile(r"/items/([0-9a-f]{20})$")


@dataclass(frozen=True)
class Article:
    id: str
    title: str | None = None
    published_at: str | None = None
    tags: tuple[str, ...] | None = None


def page_path(address: str) -> str:
    return page_of("/" + _SITE.sub("", address).lstrip("/"))


def by_path(rows: Iterable[Row], choices: Choices) -> dict[str, Article]:
    """The articles of the file given with --articles."""
    found = {}
    for cells in (Cells(row, choices) for row in rows):
        address, given = cells.text("path"), cells.id()
        if not address or (choices.platform and not given):
            remedy = "Give --articles the platform's own list of your articles."
            problem = "the article needs an id, and a path or url"
            raise InputError(problem, where=cells.row.where, remedy=remedy)
        path = page_path(address)
        found[path] = Article(
            given or path, cells.text("title"), cells.published_at(), cells.tags()
        )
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
    raise InputError(
        f"the row has only a page's address, and this domain goes by {platform}'s ids",
        where=where,
        remedy=f"Add --articles FILE, with {platform}'s list of your articles.",
    )
