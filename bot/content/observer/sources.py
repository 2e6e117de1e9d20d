"""Asks each of a domain's sources, and joins their answers. One that fails stops no other."""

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

# JOINED: The articles whose views come from GA4, which knows only paths.
# JOINED: They are remembered because a feed forgets its older entries, and a platform can be down.

_FORMAT = TypeAdapter(list[PublishedArticle])


def load_followed(state: Snapshot, domain: Domain) -> list[PublishedArticle] | None:
    """None if the file is damaged. It is then set aside."""
    path = _path(domain)

    def parse(path: str) -> list[PublishedArticle]:
        try:
            return _FORMAT.validate_json(decode_utf8(state.require(path), path))
        except ValidationError as error:
            raise InputError(
                f"it isn't a list of articles ({error.errors()[0]['msg']})",
                remedy="Restore it from the state branch's history, or delete it.",
            ) from None

    return state.load_each([path], parse).get(path) if state.exists(path) else []


def save_followed(state: Transaction, domain: Domain, articles: Iterable[PublishedArticle]) -> None:
    bare = [replace(seen, views=None, reactions=None, comments=None) for seen in articles]
    bare.sort(key=lambda seen: seen.id)
    state.write(_path(domain), _FORMAT.dump_json(bare, indent=1, exclude_defaults=True) + b"\n")


def in_history(history: History, domain: Domain) -> list[PublishedArticle]:
    """The rows whose id is a path, as a blog's imported ones are."""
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


def merge(*oldest_first: Iterable[PublishedArticle]) -> list[PublishedArticle]:
    """One article a page, with its latest details under the id that its history began with."""
    merged: dict[str, PublishedArticle] = {}
    for articles in oldest_first:
        for seen in articles:
            page = page_of(seen.path)
            merged[page] = replace(seen, id=merged.get(page, seen).id)
    return list(merged.values())


def _path(domain: Domain) -> str:
    return f"{domain.data}/followed.json"


@dataclass
class SourceResults:
    lister: str
    """The source that lists the articles."""
    articles: list[PublishedArticle] = field(default_factory=list)
    to_follow: list[PublishedArticle] | None = None
    """None leaves the stored list as it is."""
    failures: dict[str, PlatformError] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    """A sentence on each entry of the list that couldn't be used."""
    caveats: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        """What the run must say about figures that are missing or inexact."""
        notes = [*self.left_out, *self.caveats]
        for name in ("views", "reactions", "comments"):
            unknown = [quoted(seen.id) for seen in self.articles if getattr(seen, name) is None]
            if 0 < len(unknown) < len(self.articles):  # some sources never give a counter
                notes.append(f"The {name} are unknown for {listed(unknown)}.")
        return notes

    @contextmanager
    def asking(self, source: str) -> Iterator[None]:
        try:
            yield
        except PlatformError as error:
            self.failures[source] = error

    def readings(self, day: date) -> list[Reading]:
        """A row with no counter would only hide the last one that had some."""
        return [
            _reading(seen, day)
            for seen in self.articles
            if (seen.views, seen.reactions, seen.comments) != (None, None, None)
        ]


def read_sources(state: Snapshot, domain: Domain, day: date) -> SourceResults:
    sources = domain.settings.metric_sources
    lister = next((source for source in sources if source != "ga4"), "feed")
    survey = SourceResults(lister)
    if not sources:
        return survey
    with survey.asking(lister):
        survey.articles = _list(lister, domain, survey.left_out)
    if "ga4" not in sources:
        return survey
    stored = load_followed(state, domain)
    if lister == "feed":
        imported = in_history(snapshot.latest_history(state, domain, day)[0], domain)
        survey.articles = merge(imported, stored or [], survey.articles)
    elif lister in survey.failures:
        survey.articles = stored or []
    without_views = [seen for seen in survey.articles if seen.views is None]
    # A damaged list may name articles that are known nowhere else, so it is kept for the owner.
    survey.to_follow = None if stored is None else without_views
    with survey.asking("ga4"):
        views, survey.caveats = _views(without_views, domain, day)
        survey.articles = [
            replace(seen, views=views.get(page_of(seen.path))) if seen.views is None else seen
            for seen in survey.articles
        ]
    return survey


def _list(source: str, domain: Domain, left_out: list[str]) -> list[PublishedArticle]:
    platforms, settings = domain.workspace_settings.platforms, domain.settings
    if source == "feed":
        assert settings.feed, "the settings require it"
        return feed.read_articles(settings.feed, platforms.timeout_seconds, left_out)
    read_articles = PLATFORMS[source].read_articles
    assert read_articles, "the settings allow no other source"
    return read_articles(platforms.account(source, settings), left_out)


def _views(
    articles: list[PublishedArticle], domain: Domain, day: date
) -> tuple[dict[str, int | None], list[str]]:
    """Each page's views on the site that its article is on, and what GA4 says about them."""
    assert domain.settings.ga4_property, "the settings require it"
    zone = domain.workspace_settings.zone
    # An article that is known only from imported rows has no address.
    usual = mode(
        [site_of(s.url) for s in articles if s.url] or [site_of(domain.settings.feed or "")]
    )
    sites: dict[str, dict[str, datetime]] = defaultdict(dict)
    for seen in articles:
        if seen.published_at and seen.published_at.astimezone(zone).date() <= day:
            sites[site_of(seen.url) or usual][page_of(seen.path)] = seen.published_at
    http = ga4.client(domain.workspace_settings.platforms, domain.settings.ga4_property)
    reports = [
        ga4.read_views(http, published, day, zone, host) for host, published in sites.items()
    ]
    by_page = {page: views for report in reports for page, views in report.by_page.items()}
    return by_page, list(dict.fromkeys(text for report in reports for text in report.caveats))


def _reading(seen: PublishedArticle, day: date) -> Reading:
    when = seen.published_at
    return Reading(
        date=day,
        id=seen.id,
        title=seen.title,
        published_at=f"{when.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if when else None,
        views=seen.views,
        reactions=seen.reactions,
        comments=seen.comments,
        tags=seen.tags,
    )
