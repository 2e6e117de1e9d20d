"""Reads from GA4 how often each page was viewed since it was published."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import partial
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from bot.assets import extra_advice
from bot.errors import InputError
from bot.http import Http, PlatformError
from bot.platforms.replies import OR_UNKNOWN, malformed, page_numbers, page_of, parse_reply
from bot.settings.content import Platforms
from bot.text import escape
from bot.text.decode import read_document

SERVICE = "GA4"
KEY_VARIABLE = "GA4_CREDENTIALS"

_FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
_REMEDY = (
    f"Put a service account's JSON key in {KEY_VARIABLE}, "
    f"or the path of its file in {_FILE_VARIABLE}."
)
_SCOPE = "https://www.googleapis.com/auth/analytics.readonly"
_PAGE_SIZE = 50_000
_FIRST_DAY = date(2015, 8, 14)  # GA4 refuses an earlier start


@dataclass(frozen=True)
class Views:
    """Each page's views since it was published. None means that GA4 doesn't say."""

    by_page: dict[str, int | None]
    caveats: tuple[str, ...] = ()
    """Why the figures aren't exact, if GA4 says so."""


class _Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Value(_Reply):
    value: Annotated[str | None, OR_UNKNOWN] = None


class _Row(_Reply):
    dimension_values: tuple[_Value, _Value]
    metric_values: Annotated[tuple[_Value] | None, OR_UNKNOWN] = None


class _Metadata(_Reply):
    time_zone: ZoneInfo | None = None
    sampling_metadatas: list[object] = []
    subject_to_thresholding: bool = False
    data_loss_from_other_row: bool = False


class _Report(_Reply):
    """One page of a GA4 report. An empty report has neither `rows` nor `rowCount`."""

    rows: list[Annotated[_Row | None, OR_UNKNOWN]] = []
    row_count: int = 0
    metadata: _Metadata = _Metadata()


def client(platforms: Platforms, property_id: str) -> Http:
    """Signs in to Google, and returns a client for one property's reports."""
    headers = {"Authorization": f"Bearer {access_token(platforms.timeout_seconds)}"}
    url = f"{platforms.ga4_url.rstrip('/')}/properties/{property_id}:runReport"
    return Http(SERVICE, url, platforms.timeout_seconds, headers)


def probe(http: Http) -> None:
    """Asks for one row of today's report, so that `doctor` can see whether GA4 answers."""
    http.post("", _query("today", "today") | {"limit": 1}, is_read=True)


def read_views(
    http: Http, published: Mapping[str, datetime], until: date, zone: tzinfo, host: str = ""
) -> Views:
    """Sums each page's views from its publication up to `until`.

    `published` is keyed by `page_of`. Days are in `zone`, unless the property names its own zone.
    Only views on `host` count, as one property may serve several sites with the same paths.
    """
    if not published:
        return Views({})
    # Offsets differ by up to 26 hours, and the property's isn't known before the first reply.
    start = min(min(published.values()).date(), until) - timedelta(days=2)
    totals: Counter[str] = Counter()
    odd: set[str] = set()
    is_sampled = is_partial = has_rows = False
    for report in _reports(http, max(start, _FIRST_DAY), until, host):
        metadata = report.metadata
        rows = [row for row in report.rows if row]
        if report.rows and not rows:
            raise malformed(SERVICE, "no row has a path and a day")
        for page, number in _since_publication(rows, published, metadata.time_zone or zone):
            totals[page] += number or 0
            if number is None:
                odd.add(page)
        has_rows |= bool(rows)
        is_partial |= len(rows) < len(report.rows)
        is_sampled |= bool(metadata.sampling_metadatas)
        is_partial |= metadata.subject_to_thresholding or metadata.data_loss_from_other_row
    named = escape.line(", ".join(sorted(odd)))
    is_elsewhere = bool(host) and not has_rows
    caveats = {
        "GA4 sampled its data, so views are estimates.": is_sampled,
        "GA4 may have withheld rows, so views are lower bounds or unknown.": is_partial,
        f"GA4 gave odd figures, so views are unknown for {named}.": odd,
        f"GA4 has no rows for {host}, so its views are unknown. Check `ga4_property`, and that "
        "the articles' addresses name the host that readers visit.": is_elsewhere,
    }
    absent = None if is_partial or is_elsewhere else 0
    return Views(
        {page: None if page in odd else totals.get(page, absent) for page in published},
        tuple(text for text, applies in caveats.items() if applies),
    )


def _since_publication(
    rows: list[_Row], published: Mapping[str, datetime], zone: tzinfo
) -> Iterator[tuple[str, int | None]]:
    """Yields the page and views of each row since publication, with None for an unreadable row."""
    first_days = {page: f"{when.astimezone(zone):%Y%m%d}" for page, when in published.items()}
    for row in rows:
        path, day = (each.value or "" for each in row.dimension_values)
        if (page := page_of(path)) not in first_days or not path or day == "(other)":
            continue
        figure = (row.metric_values[0].value if row.metric_values else None) or ""
        if not re.fullmatch("[0-9]{8}", day):
            yield page, None
        elif day >= first_days[page]:
            yield page, int(figure) if re.fullmatch("[0-9]{1,11}", figure) else None


def _query(start: str, end: str) -> dict[str, object]:
    return {
        "dateRanges": [{"startDate": start, "endDate": end}],
        "dimensions": [{"name": "pagePath"}, {"name": "date"}],
        "metrics": [{"name": "screenPageViews"}],
    }


def _reports(http: Http, start: date, end: date, host: str) -> Iterator[_Report]:
    query = _query(start.isoformat(), end.isoformat()) | {
        # Oldest first, so that a visit made between two requests doesn't shift the earlier rows.
        "orderBys": [{"dimension": {"dimensionName": name}} for name in ("date", "pagePath")],
        "limit": _PAGE_SIZE,
    }
    if host:
        hosts = {"values": [host, f"www.{host}"]}
        query["dimensionFilter"] = {"filter": {"fieldName": "hostName", "inListFilter": hosts}}
    offset = 0
    for _ in page_numbers(SERVICE):
        reply = http.post("", query | {"offset": offset}, is_read=True)
        report = parse_reply(SERVICE, _Report, reply)
        # Every field is optional, so any object at all would otherwise read as "no views".
        if not reply.keys() & {"rows", "kind", "metadata", "metricHeaders"}:
            raise malformed(SERVICE, "it isn't a report")
        offset += len(report.rows)
        has_more = offset < report.row_count
        if offset > report.row_count or (has_more and not report.rows):
            raise malformed(SERVICE, f"it has {offset} rows, but `rowCount` is {report.row_count}")
        yield report
        if not has_more:
            return


def access_token(timeout: float) -> str:
    """Trades the owner's service account key for a token. The machine's identity is never used."""
    try:
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request
        from google.oauth2.service_account import Credentials
    except ImportError:
        raise PlatformError(SERVICE, "the `ga4` extra is missing", extra_advice("ga4")) from None

    variable, key = _key()
    try:
        account = Credentials.from_service_account_info(json.loads(key), scopes=[_SCOPE])  # type: ignore[no-untyped-call]
    except (ValueError, TypeError, AttributeError, GoogleAuthError):
        # The exception's own text may quote the key.
        raise PlatformError(SERVICE, f"{variable} isn't a service account's key", _REMEDY) from None
    try:
        account.refresh(partial(Request(), timeout=timeout))
    except (GoogleAuthError, ValueError, TypeError) as error:
        what = f"Google gave no token: {escape.line(str(error.args[0] if error.args else error))}"
        raise PlatformError(SERVICE, what, f"Check the key in {variable}.") from None
    return str(account.token)


def _key() -> tuple[str, str]:
    """Returns the name of the variable that gives the service account's key, and the key."""
    if text := os.environ.get(KEY_VARIABLE, "").strip():
        return KEY_VARIABLE, text
    if not (path := os.environ.get(_FILE_VARIABLE, "").strip()):
        raise PlatformError(SERVICE, f"{KEY_VARIABLE} isn't set", _REMEDY)
    try:
        return _FILE_VARIABLE, read_document(Path(path)).text
    except (InputError, OSError):
        what = f"the file in {_FILE_VARIABLE} can't be read"
        raise PlatformError(SERVICE, what, _REMEDY) from None
