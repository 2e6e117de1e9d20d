"""Reads from GA4 how often each page was viewed since it was published."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from bot.platforms.http import Http
from bot.platforms.sources.google_token import SERVICE, access_token
from bot.platforms.sources.replies import checked, malformed, pages
from bot.platforms.sources.seen import page_of
from bot.settings.content import Platforms

PAGE_SIZE = 50_000
_FIRST_DAY = date(2015, 8, 14)  # GA4 refuses an earlier start


@dataclass(frozen=True)
class Views:
    by_page: dict[str, int | None]
    caveats: tuple[str, ...] = ()
    """Why the figures aren't exact, if GA4 says so."""


class _Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Path(_Reply):
    value: str = ""


class _Day(_Reply):
    value: Annotated[str, Field(pattern=r"^[0-9]{8}$")]


class _Count(_Reply):
    value: Annotated[str, Field(pattern=r"^[0-9]{1,11}$")]


class _Other(_Reply):
    value: Annotated[str, Field(pattern=r"^\(other\)$")]


class _Row(_Reply):
    dimension_values: tuple[_Path, _Day | _Other]
    metric_values: tuple[_Count]


class _Metadata(_Reply):
    time_zone: ZoneInfo | None = None
    sampling_metadatas: list[object] = []
    subject_to_thresholding: bool = False
    data_loss_from_other_row: bool = False


class _Report(_Reply):
    """An empty one has neither `rows` nor `rowCount`."""

    rows: list[_Row] = []
    row_count: int = 0
    metadata: _Metadata = _Metadata()


def client(platforms: Platforms, property_id: str) -> Http:
    headers = {"Authorization": f"Bearer {access_token(platforms.timeout_seconds)}"}
    url = f"{platforms.ga4_url.rstrip('/')}/properties/{property_id}:runReport"
    return Http(SERVICE, url, platforms.timeout_seconds, headers)


def views(http: Http, published: Mapping[str, datetime], until: date, zone: tzinfo) -> Views:
    """`published` is keyed by `page_of`. GA4's days are in `zone`, unless it names its own."""
    if not published:
        return Views({})
    # Offsets differ by up to 26 hours, and the property's isn't known before the first reply.
    start = min(min(published.values()).date(), until) - timedelta(days=2)
    totals: Counter[str] = Counter()
    is_sampled = is_partial = False
    for report in _reports(http, max(start, _FIRST_DAY), until):
        about = report.metadata
        totals += _since_publication(report.rows, published, about.time_zone or zone)
        is_sampled |= bool(about.sampling_metadatas)
        is_partial |= about.subject_to_thresholding or about.data_loss_from_other_row
    caveats = {
        "GA4 sampled its data, so views are estimates.": is_sampled,
        "GA4 may have withheld rows, so views are lower bounds or unknown.": is_partial,
    }
    return Views(
        {page: totals.get(page, None if is_partial else 0) for page in published},
        tuple(text for text, applies in caveats.items() if applies),
    )


def _since_publication(
    rows: list[_Row], published: Mapping[str, datetime], zone: tzinfo
) -> Counter[str]:
    first_days = {page: f"{when.astimezone(zone):%Y%m%d}" for page, when in published.items()}
    totals: Counter[str] = Counter()
    for row in rows:
        path, day = row.dimension_values
        page = page_of(path.value)
        if page in first_days and isinstance(day, _Day) and day.value >= first_days[page]:
            totals[page] += int(row.metric_values[0].value)
    return totals


def _reports(http: Http, start: date, end: date) -> Iterator[_Report]:
    question = {
        "dateRanges": [{"startDate": start.isoformat(), "endDate": end.isoformat()}],
        "dimensions": [{"name": "pagePath"}, {"name": "date"}],
        "metrics": [{"name": "screenPageViews"}],
        # Oldest first, so that a visit made between two requests doesn't shift the earlier rows.
        "orderBys": [{"dimension": {"dimensionName": name}} for name in ("date", "pagePath")],
        "limit": PAGE_SIZE,
    }
    offset = 0

    def fetch(_: int) -> tuple[_Report, bool]:
        nonlocal offset
        reply = http.post("", question | {"offset": offset}, is_read=True)
        report = checked(SERVICE, _Report, reply)
        # Every field is optional, so any object at all would otherwise read as "no views".
        if not reply.keys() & {"rows", "kind", "metadata", "metricHeaders"}:
            raise malformed(SERVICE, "it isn't a report")
        offset += len(report.rows)
        has_more = offset < report.row_count
        if offset > report.row_count or (has_more and not report.rows):
            raise malformed(SERVICE, f"it has {offset} rows, but `rowCount` is {report.row_count}")
        return report, has_more

    return pages(SERVICE, fetch)
