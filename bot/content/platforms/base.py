"""Checks replies before anything is believed, and bounds how many pages are read."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Protocol, TypeVar
from urllib.parse import unquote

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    Field,
    RootModel,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from bot.content.platforms.article import Article
from bot.content.platforms.posts import Post
from bot.http import PlatformError
from bot.text import escape

# JOINED: An article as a source shows it, and the page that its address stands for.


@dataclass(frozen=True)
class PublishedArticle:
    """Counters are for its lifetime. None means that the source doesn't say, never zero."""

    id: str
    title: str
    url: str
    path: str
    published_at: datetime | None
    views: int | None = None
    reactions: int | None = None
    comments: int | None = None
    tags: tuple[str, ...] | None = None


def site_of(address: str) -> str:
    """The host of an address, or a bare host, in one spelling. `www.` makes no other site."""
    authority = re.split("[/?#]", re.sub(r"^\w*:?//", "", address.strip()))[0]
    return authority.rpartition("@")[2].partition(":")[0].lower().rstrip(".").removeprefix("www.")


def page_of(path: str) -> str:
    """One spelling for all the paths that lead to the same page."""
    bare = path.partition("#")[0].partition("?")[0]
    decoded = unicodedata.normalize("NFC", unquote(bare))
    return decoded.removesuffix("/index.html").rstrip("/") or "/"


# JOINED: Where articles are sent. A target never sends twice on its own: callers use `store.effects


class Target(Protocol):
    def posts(self, slug: str) -> list[Post]:
        """The posts that may be the article with this slug: live, scheduled, private or drafts."""

    def send(self, article: Article, *, live: bool) -> str:
        """Gives its address."""


MAX_PAGES = 100
MAX_COUNT = 10**15

R = TypeVar("R", bound=BaseModel)
T = TypeVar("T")


def is_plausible(moment: datetime) -> bool:
    """Software writes year 1 or 1970 for "no date", and the metrics can't hold every year."""
    return 1970 < moment.year < 2100


def _plausible(moment: datetime) -> datetime:
    if not is_plausible(moment):
        raise ValueError("the year is out of range")
    return moment


def _or_unknown(value: object, check: ValidatorFunctionWrapHandler) -> object:
    try:
        return check(value)
    except ValidationError:
        return None


OR_UNKNOWN = WrapValidator(_or_unknown)
"""Reads an odd value, such as -2 reactions, as None. The rest of its entry still counts."""
Count = Annotated[Annotated[int, Field(strict=True, ge=0, le=MAX_COUNT)] | None, OR_UNKNOWN]
Moment = Annotated[AwareDatetime, AfterValidator(_plausible)]
Id = Annotated[str, Field(pattern=r"^\S+$", coerce_numbers_to_str=True)]


def checked(service: str, shape: type[R], reply: object) -> R:
    try:
        return shape.model_validate(reply)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        cause = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise malformed(service, f"{place}: {cause}") from None


def entries(service: str, shape: type[R], reply: object, left_out: list[str] | None) -> list[R]:
    """The usable entries of a list. Each of the others is described in `left_out`.

    Without `left_out` one such entry is an error, and so is a list that has only those.
    """
    given = checked(service, RootModel[list[Any]], reply).root
    usable, errors = [], {}
    for number, entry in enumerate(given, 1):
        try:
            usable.append(checked(service, shape, entry))
        except PlatformError as error:
            name = entry.get("title") or entry.get("id") if isinstance(entry, dict) else None
            errors[f"`{escape.line(str(name), 60)}`" if name else f"number {number}"] = error
    if errors and (left_out is None or not usable):
        raise next(iter(errors.values()))
    if left_out is not None:
        left_out += [f"The entry {name} was left out: {e.what}." for name, e in errors.items()]
    return usable


def malformed(service: str, cause: str) -> PlatformError:
    remedy = "Check its address in countersign.toml; if that is right, its format may have changed."
    return PlatformError(service, f"the reply is malformed ({escape.line(cause)})", remedy)


def pages(service: str, fetch: Callable[[int], tuple[T, bool]]) -> Iterator[T]:
    """`fetch` takes a page's number, from 1, and gives the page and whether more follow."""
    for number in range(1, MAX_PAGES + 1):
        page, has_more = fetch(number)
        yield page
        if not has_more:
            return
    # A list that was cut short would pass for the whole.
    raise PlatformError(service, f"its list doesn't end within {MAX_PAGES} pages")


def listing(
    service: str, fetch: Callable[[int], tuple[list[PublishedArticle], bool]]
) -> list[PublishedArticle]:
    """Each article once, though a post made meanwhile pushes one onto the next page too."""
    return list({seen.id: seen for page in pages(service, fetch) for seen in page}.values())
