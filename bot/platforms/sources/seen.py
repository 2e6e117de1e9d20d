"""An article as a source shows it, and the page that its address stands for."""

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


def page_of(path: str) -> str:
    """One spelling for all the paths that lead to the same page."""
    bare = path.partition("#")[0].partition("?")[0]
    decoded = unicodedata.normalize("NFC", unquote(bare))
    return decoded.removesuffix("/index.html").rstrip("/") or "/"
