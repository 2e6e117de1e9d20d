"""Checks a service's replies, reads its lists page by page, and gives them a common shape."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, TypeVar
from urllib.parse import unquote

from pydantic import (
    AfterValidator,
    AliasChoices,
    AwareDatetime,
    BaseModel,
    Field,
    RootModel,
    ValidationError,
    WrapValidator,
)

from bot.http import Http, PlatformError
from bot.text import escape
from bot.text.wording import quoted

MAX_PAGES = 100
MAX_COUNT = 10**15

R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class PublishedArticle:
    """A public article with its lifetime counters. None means unknown, and never zero."""

    id: str
    title: str
    url: str
    path: str
    published_at: datetime | None
    views: int | None = None
    reactions: int | None = None
    comments: int | None = None
    tags: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Post:
    """A post on a platform, public or not, with only the fields that identify it."""

    id: str
    url: str
    title: str = ""
    body: str | None = None
    slug: str | None = None
    """The slug that the article was sent with, if the platform keeps it."""


class Reply(BaseModel, defer_build=True):
    """The base of a reply's shape. Its validator is built on first use, to keep start-up quick."""


def site_of(address: str) -> str:
    """Returns the host of an address or a bare host, in lower case and without `www.`."""
    authority = re.split("[/?#]", re.sub(r"^\w*:?//", "", address.strip()))[0]
    return authority.rpartition("@")[2].partition(":")[0].lower().rstrip(".").removeprefix("www.")


def page_of(path: str) -> str:
    """Returns one spelling for all the paths that lead to the same page."""
    bare = path.partition("#")[0].partition("?")[0]
    decoded = unicodedata.normalize("NFC", unquote(bare))
    return decoded.removesuffix("/index.html").rstrip("/") or "/"


def is_plausible(moment: datetime) -> bool:
    """Says whether a date can be a real one. Software writes year 1 or 1970 for "no date"."""
    return 1970 < moment.year < 2100


def _or_unknown(value: object, check: Callable[[object], object]) -> object:
    try:
        return check(value)
    except ValidationError:
        return None


OR_UNKNOWN = WrapValidator(_or_unknown)
"""Reads an invalid value, such as -2 reactions, as None, so that the rest of its entry counts."""
Count = Annotated[Annotated[int, Field(strict=True, ge=0, le=MAX_COUNT)] | None, OR_UNKNOWN]
Moment = Annotated[
    Annotated[AwareDatetime, AfterValidator(lambda at: at if is_plausible(at) else None)] | None,
    OR_UNKNOWN,
]
Id = Annotated[str, Field(pattern=r"^\S+$", coerce_numbers_to_str=True)]


def parse_reply(service: str, shape: type[R], reply: object) -> R:
    """Checks a reply against its shape, or raises an error that names the first wrong field."""
    try:
        return shape.model_validate(reply)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        cause = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise malformed(service, f"{place}: {cause}") from None


def usable_entries(
    service: str, shape: type[R], pages: Iterable[list[object]], left_out: list[str] | None
) -> Iterator[R]:
    """Yields a list's entries that fit the shape, and describes each other one in `left_out`.

    If `left_out` is None, one unusable entry is an error. So is a page with no usable entry.
    """
    for page in pages:
        usable, errors = [], {}
        for number, entry in enumerate(page, 1):
            try:
                usable.append(parse_reply(service, shape, entry))
            except PlatformError as error:
                name = entry.get("title") or entry.get("id") if isinstance(entry, dict) else None
                errors[quoted(name) if name else f"number {number}"] = error
        if errors and (left_out is None or not usable):
            raise next(iter(errors.values()))
        if left_out is not None:
            left_out += [f"The entry {name} was left out: {e.what}." for name, e in errors.items()]
        yield from usable


def malformed(service: str, cause: str) -> PlatformError:
    remedy = "Check its address in countersign.toml; if that is right, its format may have changed."
    return PlatformError(service, f"the reply is malformed ({escape.line(cause)})", remedy)


def page_numbers(service: str) -> Iterator[int]:
    """Counts a list's pages from 1, and then raises: a list cut short would pass for the whole."""
    yield from range(1, MAX_PAGES + 1)
    raise PlatformError(service, f"its list doesn't end within {MAX_PAGES} pages")


def read_pages(http: Http, path: str, page_size: int) -> Iterator[list[object]]:
    """Yields each page from an endpoint that takes `page` and `per_page`."""
    for number in page_numbers(http.service):
        reply = http.get(path, page=number, per_page=page_size)
        yield parse_reply(http.service, RootModel[list[object]], reply).root
        if len(reply) < page_size:
            return


def distinct(articles: Iterable[PublishedArticle]) -> list[PublishedArticle]:
    """Lists each article once. A new post can push an article onto two pages of a list."""
    return list({article.id: article for article in articles}.values())


class _ListedPost(Reply):
    """A listed post without its counters and dates, so that an odd one can't stop publishing."""

    id: Id
    url: str | None = None
    title: str | None = None
    body: str | None = Field(None, validation_alias=AliasChoices("body_markdown", "body"))


def list_posts(http: Http, path: str, page_size: int) -> list[Post]:
    shape, pages = RootModel[list[_ListedPost]], read_pages(http, path, page_size)
    listed = (each for page in pages for each in parse_reply(http.service, shape, page).root)
    return [Post(each.id, each.url or each.id, each.title or "", each.body) for each in listed]


def create_post(http: Http, path: str, fields: object) -> str:
    """Sends a new post, and returns the `url` in the reply."""
    reply = http.post(path, fields)
    if not isinstance(reply, dict) or not isinstance(reply.get("url"), str):
        raise PlatformError(http.service, "its reply to the post has no `url`")
    return str(reply["url"])
