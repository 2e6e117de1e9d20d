"""An article as a source shows it, and the page that its address stands for."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import unquote


@dataclass(frozen=True)
class Seen:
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
