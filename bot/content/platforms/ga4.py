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
from bot.content.platforms.base import OR_UNKNOWN, checked, malformed, page_of, pages
from bot.errors import InputError
from bot.http import Http, PlatformError
from bot.settings.content import Platforms
from bot.text import escape
from bot.text.decode import read_document

# JOINED: Trades a service account's key for a token that can read Analytics.
# JOINED: Only a key that the owner names is used: never the machine's own identity.

SERVICE = "GA4"
SCOPE = "https://www.googleapis.com/auth/analytics.readonly"

_TEXT, _FILE = "GA4_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"
_REMEDY = f"Put a service account's JSON key in {_TEXT}, or the path of its file in {_FILE}."


def access_token(timeout: float) -> str:
    try:
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request
        from google.oauth2.service_account import Credentials
    except ImportError:
        remedy = extra_advice("ga4")
        raise PlatformError(SERVICE, "the `ga4` extra is missing", remedy) from None

    variable, key = _key()
    try:
        account = Credentials.from_service_account_info(json.loads(key), scopes=[SCOPE])  # type: ignore[no-untyped-call]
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
    """The variable that gives the key, and the key's text."""
    if text := os.environ.get(_TEXT, "").strip():
        return _TEXT, text
    if not (path := os.environ.get(_FILE, "").strip()):
        raise PlatformError(SERVICE, f"{_TEXT} isn't set", _REMEDY)
    try:
        return _FILE, read_document(Path(path)).text
    except (InputError, OSError):
        raise PlatformError(SERVICE, f"the file in {_FILE} can't be read", _REMEDY) from None


PAGE_SIZE = 50_000
_FIRST_DAY = date(2015, 8, 14)  # GA4 refuses an earlier start


@dataclass(frozen=True)
class Views:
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
    """An empty one has neither `rows` nor `rowCount`."""

    rows: list[Annotated[_Row | None, OR_UNKNOWN]] = []
    row_count: int = 0
    metadata: _Metadata = _Metadata()


def client(platforms: Platforms, property_id: str) -> Http:
    headers = {"Authorization": f"Bearer {access_token(platforms.timeout_seconds)}"}
    url = f"{platforms.ga4_url.rstrip('/')}/properties/{property_id}:runReport"
    return Http(SERVICE, url, platforms.timeout_seconds, headers)


def views(
    http: Http, published: Mapping[str, datetime], until: date, zone: tzinfo, host: str = ""
) -> Views:
    """`published` is keyed by `page_of`. GA4's days are in `zone`, unless it names its own.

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
        about = report.metadata
        rows = [row for row in report.rows if row]
        if report.rows and not rows:
            raise malformed(SERVICE, "no row has a path and a day")
        for page, number in _since_publication(rows, published, about.time_zone or zone):
            totals[page] += number or 0
            if number is None:
                odd.add(page)
        has_rows |= bool(rows)
        is_partial |= len(rows) < len(report.rows)
        is_sampled |= bool(about.sampling_metadatas)
        is_partial |= about.subject_to_thresholding or about.data_loss_from_other_row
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
    """The page and the views of each row that counts. None stands for an odd figure or day."""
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


def _reports(http: Http, start: date, end: date, host: str) -> Iterator[_Report]:
    question: dict[str, object] = {
        "dateRanges": [{"startDate": start.isoformat(), "endDate": end.isoformat()}],
        "dimensions": [{"name": "pagePath"}, {"name": "date"}],
        "metrics": [{"name": "screenPageViews"}],
        # Oldest first, so that a visit made between two requests doesn't shift the earlier rows.
        "orderBys": [{"dimension": {"dimensionName": name}} for name in ("date", "pagePath")],
        "limit": PAGE_SIZE,
    }
    if host:
        hosts = {"values": [host, f"www.{host}"]}
        question["dimensionFilter"] = {"filter": {"fieldName": "hostName", "inListFilter": hosts}}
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
