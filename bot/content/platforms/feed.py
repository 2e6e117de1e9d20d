"""Reads titles, dates and tags from a blog's RSS or Atom feed."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urljoin, urlsplit
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from bot.content.platforms.base import PublishedArticle, is_plausible, malformed, page_of
from bot.http import Http
from bot.settings.content import Platforms
from bot.text import escape

SERVICE = "Feed"

_ATOM = "{http://www.w3.org/2005/Atom}"
_RSS_1 = "{http://purl.org/rss/1.0/}"
_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
_ENTRIES = {
    "rss": "channel/item",
    f"{_ATOM}feed": f"{_ATOM}entry",
    "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}RDF": f"{_RSS_1}item",
}


def articles(
    platforms: Platforms, url: str, left_out: list[str] | None = None
) -> list[PublishedArticle]:
    """An article's id is its page. Entries without a date, such as "About", aren't articles.

    An entry that can't be used is described in `left_out`.
    """
    root = _parse(Http(SERVICE, url, platforms.timeout_seconds).request("GET", ""))
    if root.tag not in _ENTRIES:
        raise malformed(SERVICE, "it is neither RSS nor Atom")
    entries = root.findall(_ENTRIES[root.tag])
    found, faults = [], []
    for entry in entries:
        try:
            if when := _published(entry):
                found.append(_seen(entry, when, url))
        except ValueError as error:
            faults.append(f"the entry {escape.line(_title(entry), 60)!r}: {error}")
    if entries and not found:
        raise malformed(SERVICE, faults[0] if faults else "no entry has a date")
    if left_out is not None:
        left_out += [f"Left out of the feed: {escape.line(fault)}." for fault in faults]
    return list({seen.id: seen for seen in found}.values())


def _parse(content: bytes) -> Element:
    try:
        return ElementTree.fromstring(content.lstrip())
    except DefusedXmlException:
        raise malformed(SERVICE, "it declares XML entities, which aren't read") from None
    except (ParseError, ValueError, LookupError) as error:
        raise malformed(SERVICE, f"it can't be read as XML: {error}") from None


def _seen(entry: Element, published: datetime, base: str) -> PublishedArticle:
    if not (link := _link(entry)):
        raise ValueError("it has no link")
    url = urlsplit(urljoin(base, link))
    page = page_of(url.path)
    if page == "/" and url.query:
        raise ValueError(f"{link} has no path of its own, and GA4 counts views by path")
    categories = (*entry.findall("category"), *entry.findall(f"{_ATOM}category"))
    tags = ((each.get("term") or each.text or "").strip() for each in categories)
    known = tuple(filter(None, tags))
    return PublishedArticle(page, _title(entry), url.geturl(), url.path, published, tags=known)


def _title(entry: Element) -> str:
    return _text(entry, "title", f"{_ATOM}title", f"{_RSS_1}title")


def _link(entry: Element) -> str:
    for link in entry.findall(f"{_ATOM}link"):
        if link.get("rel", "alternate") == "alternate":
            return link.get("href", "")
    return _text(entry, "link", f"{_RSS_1}link", "guid[@isPermaLink='true']")


def _published(entry: Element) -> datetime | None:
    text = _text(entry, "pubDate", f"{_ATOM}published", f"{_DUBLIN_CORE}date", f"{_ATOM}updated")
    if not text or " 0001 " in text:  # Hugo's "no date", which mail's rules would read as 2001
        return None
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            moment = parse(text)
        except (ValueError, OverflowError):
            continue
        return moment.replace(tzinfo=moment.tzinfo or UTC) if is_plausible(moment) else None
    raise ValueError(f"{text!r} isn't a date")


def _text(entry: Element, *names: str) -> str:
    """Of the first of these children that has any."""
    children = (child for name in names for child in entry.findall(name))
    return next(filter(None, (" ".join("".join(c.itertext()).split()) for c in children)), "")
