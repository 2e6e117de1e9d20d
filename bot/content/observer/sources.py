"""Reads each of a domain's sources, and joins their answers. A failed source stops no other.

GA4 knows only paths, so the articles whose views come from it are stored in `followed.json`. A feed
forgets its older entries, and a platform can be down.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time
from statistics import mode

from pydantic import TypeAdapter, ValidationError

from bot.content.observer import feed, ga4, snapshot
from bot.errors import InputError
from bot.http import PlatformError
from bot.platforms import PLATFORMS
from bot.platforms.replies import PublishedArticle, page_of, site_of
from bot.rules.history import History
from bot.store.snapshot import Snapshot, Transaction
from bot.text.decode import decode_utf8
from bot.text.wording import listed, quoted
from bot.workspace.domain import Domain
from bot.workspace.metrics import Reading

_FOLLOWED_FILE = TypeAdapter(list[PublishedArticle])


@dataclass
class SourceResults:
    """The articles that a domain's sources gave, and what went wrong in reading them."""

    listing_source: str
    """The source that lists the articles: a platform's name, or `feed`."""
    articles: list[PublishedArticle] = field(default_factory=list)
    to_follow: list[PublishedArticle] | None = None
    """The articles to store in `followed.json`. None leaves that file as it is."""
    failures: dict[str, PlatformError] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """A sentence about each listed entry that couldn't be used."""
    caveats: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        """The sentences that tell the owner about missing or inexact figures."""
        notes = [*self.left_out, *self.caveats]
        for name in ("views", "reactions", "comments"):
            unknown = [quoted(each.id) for each in self.articles if getattr(each, name) is None]
            if 0 < len(unknown) < len(self.articles):  # some sources never give a counter
                notes.append(f"The {name} are unknown for {listed(unknown)}.")
        return notes

    @contextmanager
    def recording_failure(self, source: str) -> Iterator[None]:
        try:
            yield
        except PlatformError as error:
            self.failures[source] = error


def read_sources(state: Snapshot, domain: Domain, day: date) -> SourceResults:
    """Lists a domain's articles, and fills in from GA4 the views that the list doesn't give."""
    sources = domain.settings.metric_sources
    listing_source = next((source for source in sources if source != "ga4"), "feed")
    results = SourceResults(listing_source)
    if not sources:
        return results
    with results.recording_failure(listing_source):
        results.articles = _list_articles(listing_source, domain, results.left_out)
    if "ga4" not in sources:
        return results
    stored = load_followed(state, domain)
    if listing_source == "feed":
        imported = _imported_articles(snapshot.latest_history(state, domain, day)[0], domain)
        results.articles = _merge_by_page([*imported, *(stored or []), *results.articles])
    elif listing_source in results.failures:
        results.articles = stored or []
    without_views = [article for article in results.articles if article.views is None]
    # A damaged list may name articles that are known nowhere else, so it is kept for the owner.
    results.to_follow = None if stored is None else without_views
    with results.recording_failure("ga4"):
        views, results.caveats = _ga4_views(without_views, domain, day)
        results.articles = [
            replace(each, views=views.get(page_of(each.path))) if each.views is None else each
            for each in results.articles
        ]
    return results


def load_followed(state: Snapshot, domain: Domain) -> list[PublishedArticle] | None:
    """Reads the articles in `followed.json`. A damaged file is set aside, and gives None."""
    path = _followed_path(domain)

    def parse(path: str) -> list[PublishedArticle]:
        try:
            return _FOLLOWED_FILE.validate_json(decode_utf8(state.require(path), path))
        except ValidationError as error:
            raise InputError(
                f"it isn't a list of articles ({error.errors()[0]['msg']})",
                remedy="Restore it from the state branch's history, or delete it.",
            ) from None

    return state.load_each([path], parse).get(path) if state.exists(path) else []


def save_followed(state: Transaction, domain: Domain, articles: Iterable[PublishedArticle]) -> None:
    bare = [replace(article, views=None, reactions=None, comments=None) for article in articles]
    bare.sort(key=lambda article: article.id)
    content = _FOLLOWED_FILE.dump_json(bare, indent=1, exclude_defaults=True)
    state.write(_followed_path(domain), content + b"\n")


def _imported_articles(history: History, domain: Domain) -> list[PublishedArticle]:
    """Lists the stored articles whose id is a path, as the ids of a blog's imported rows are."""
    midnight = time(tzinfo=domain.workspace_settings.zone)
    return [
        PublishedArticle(
            id=item.id,
            title=item.title,
            url="",
            path=item.id,
            published_at=datetime.combine(item.published, midnight) if item.published else None,
            tags=item.tags,
        )
        for item in history.items
        if item.id.startswith("/")
    ]


def _merge_by_page(oldest_first: Iterable[PublishedArticle]) -> list[PublishedArticle]:
    """Keeps one article for each page, with its latest details under its earliest id."""
    merged: dict[str, PublishedArticle] = {}
    for article in oldest_first:
        page = page_of(article.path)
        merged[page] = replace(article, id=merged.get(page, article).id)
    return list(merged.values())


def _followed_path(domain: Domain) -> str:
    return f"{domain.data}/followed.json"


def _list_articles(source: str, domain: Domain, left_out: list[str]) -> list[PublishedArticle]:
    platforms, settings = domain.workspace_settings.platforms, domain.settings
    if source == "feed":
        assert settings.feed, "the settings require it"
        return feed.read_articles(settings.feed, platforms.timeout_seconds, left_out)
    read_articles = PLATFORMS[source].read_articles
    assert read_articles, "the settings allow no other source"
    return read_articles(platforms.account(source, settings), left_out)


def _ga4_views(
    articles: list[PublishedArticle], domain: Domain, day: date
) -> tuple[dict[str, int | None], list[str]]:
    """Returns each page's views on its own site, and GA4's caveats about those figures."""
    assert domain.settings.ga4_property, "the settings require it"
    zone = domain.workspace_settings.zone
    # An article that is known only from imported rows has no address.
    hosts = [site_of(article.url) for article in articles if article.url]
    usual = mode(hosts) if hosts else site_of(domain.settings.feed or "")
    sites: dict[str, dict[str, datetime]] = defaultdict(dict)
    for article in articles:
        if article.published_at and article.published_at.astimezone(zone).date() <= day:
            sites[site_of(article.url) or usual][page_of(article.path)] = article.published_at
    http = ga4.client(domain.workspace_settings.platforms, domain.settings.ga4_property)
    reports = [ga4.read_views(http, pages, day, zone, host) for host, pages in sites.items()]
    by_page = {page: views for report in reports for page, views in report.by_page.items()}
    return by_page, list(dict.fromkeys(text for report in reports for text in report.caveats))


def readings(articles: Iterable[PublishedArticle], day: date) -> Iterator[Reading]:
    """Yields each article's row of metrics. An article with no counter is skipped."""
    for article in articles:
        if (article.views, article.reactions, article.comments) == (None, None, None):
            continue
        when = article.published_at
        yield Reading(
            date=day,
            id=article.id,
            title=article.title,
            published_at=f"{when.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if when else None,
            views=article.views,
            reactions=article.reactions,
            comments=article.comments,
            tags=article.tags,
        )
