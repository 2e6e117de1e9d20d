"""Asks each of a domain's sources, and joins their answers. One that fails stops no other."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, date

from bot.platforms.http import PlatformError
from bot.platforms.sources import devto, feed, ga4, qiita, zenn
from bot.platforms.sources.seen import Seen, page_of
from bot.roles.observer import followed, recent
from bot.store.snapshot import Snapshot
from bot.workspace.domain import Domain
from bot.workspace.readings import Reading


@dataclass
class Survey:
    articles: list[Seen] = field(default_factory=list)
    to_follow: list[Seen] | None = None
    """None leaves the stored list as it is."""
    failures: dict[str, PlatformError] = field(default_factory=dict)
    caveats: tuple[str, ...] = ()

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


def take(state: Snapshot, domain: Domain, day: date) -> Survey:
    survey, sources = Survey(), domain.settings.metric_sources
    if not sources:
        return survey
    lister = next((source for source in sources if source != "ga4"), "feed")
    with survey.asking(lister):
        survey.articles = _list(lister, domain)
    if "ga4" not in sources:
        return survey
    if lister == "feed":
        imported = followed.in_history(recent.history(state, domain, day), domain)
        survey.articles = followed.merge(imported, followed.load(state, domain), survey.articles)
    elif lister in survey.failures:
        survey.articles = followed.load(state, domain)
    survey.to_follow = [seen for seen in survey.articles if seen.views is None]
    with survey.asking("ga4"):
        views = _views(survey.to_follow, domain, day)
        survey.caveats = views.caveats
        survey.articles = [_joined(seen, views) for seen in survey.articles]
    return survey


def _list(source: str, domain: Domain) -> list[Seen]:
    platforms, settings = domain.workspace_settings.platforms, domain.settings
    if source == "devto":
        return devto.articles(devto.client(platforms, settings))
    if source == "qiita":
        return qiita.articles(qiita.client(platforms, settings))
    if source == "zenn":
        assert settings.username, "the settings require it"
        return zenn.articles(platforms, settings.username)
    assert settings.feed, "the settings require it"
    return feed.articles(platforms, settings.feed)


def _views(articles: list[Seen], domain: Domain, day: date) -> ga4.Views:
    assert domain.settings.ga4_property, "the settings require it"
    zone = domain.workspace_settings.zone
    published = {
        page_of(seen.path): seen.published_at
        for seen in articles
        if seen.published_at and seen.published_at.astimezone(zone).date() <= day
    }
    http = ga4.client(domain.workspace_settings.platforms, domain.settings.ga4_property)
    return ga4.views(http, published, day, zone)


def _joined(seen: Seen, views: ga4.Views) -> Seen:
    if seen.views is not None:
        return seen
    return replace(seen, views=views.by_page.get(page_of(seen.path)))


def _reading(seen: Seen, day: date) -> Reading:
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
