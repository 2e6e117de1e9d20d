"""Reads the titles, dates and tags of a blog's articles from its RSS or Atom feed."""

import html
import io
import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin, urlsplit

from bot.http import Http
from bot.platforms.replies import PublishedArticle, distinct, is_plausible, malformed, page_of
from bot.text import escape

SERVICE = "Feed"


def read_articles(
    url: str, timeout: float, left_out: list[str] | None = None
) -> list[PublishedArticle]:
    """Lists a feed's articles, each with its page's path as its id.

    Entries without a date, such as "About", are ignored. Faulty ones are described in `left_out`.
    """
    entries = _parse(Http(SERVICE, url, timeout).request("GET", ""))
    found, faults = [], []
    for entry in entries:
        try:
            if published := _published(entry):
                found.append(_article(entry, published, url))
        except ValueError as error:
            faults.append(f"the entry {escape.line(_title(entry), 60)!r}: {error}")
    if entries and not found:
        raise malformed(SERVICE, faults[0] if faults else "no entry has a date")
    if left_out is not None:
        left_out += [f"Left out of the feed: {escape.line(fault)}." for fault in faults]
    return distinct(found)


def _parse(content: bytes) -> list[dict[str, Any]]:
    import feedparser  # type: ignore[import-untyped]  # slow to import

    if b"<!ENTITY" in re.split(rb"<\w", content, maxsplit=1)[0]:
        raise malformed(SERVICE, "it declares XML entities, which aren't read")
    try:
        # A stream, because feedparser first tries to open plain bytes as a file's name.
        feed = feedparser.parse(
            io.BytesIO(content.lstrip()), sanitize_html=False, resolve_relative_uris=False
        )
    except (ValueError, OverflowError) as error:  # such as an invalid character reference
        raise malformed(SERVICE, f"it can't be read as XML: {error}") from None
    if feed.bozo:  # the entries of a feed that was cut off would pass for all of them
        raise malformed(SERVICE, f"it can't be read as XML: {feed.bozo_exception}")
    if not feed.get("version"):
        raise malformed(SERVICE, "it is neither RSS nor Atom")
    return [dict(entry) for entry in feed.entries]


def _article(entry: dict[str, Any], published: datetime, feed_url: str) -> PublishedArticle:
    link = entry.get("link", "")
    # feedparser offers an entry's id in place of a missing link, though it may be no address.
    if not link or (link == entry.get("id") and not link.startswith(("http", "/"))):
        raise ValueError("it has no link")
    url = urlsplit(urljoin(feed_url, link))
    page = page_of(url.path)
    if page == "/" and url.query:
        raise ValueError(f"{link} has no path of its own, and GA4 counts views by path")
    tags = tuple(filter(None, ((tag["term"] or "").strip() for tag in entry.get("tags", ()))))
    return PublishedArticle(page, _title(entry), url.geturl(), url.path, published, tags=tags)


def _title(entry: dict[str, Any]) -> str:
    title = entry.get("title", "")
    if entry.get("title_detail", {}).get("type") == "application/xhtml+xml":
        title = html.unescape(re.sub("<[^>]*>", "", title))
    return " ".join(title.split())


def _published(entry: dict[str, Any]) -> datetime | None:
    """Reads an entry's date strictly. feedparser would read `2026/05/01` as 1 December."""
    text = " ".join((entry.get("published") or entry.get("updated") or "").split())
    if not text or " 0001 " in text:  # Hugo's "no date", which the email parser reads as 2001
        return None
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            moment = parse(text)
        except (ValueError, OverflowError):
            continue
        return moment.replace(tzinfo=moment.tzinfo or UTC) if is_plausible(moment) else None
    raise ValueError(f"{text!r} isn't a date")
