"""GA4's Data API, and the endpoint that trades a service account's signature for a token."""

import json
from collections import Counter
from datetime import date
from functools import cache
from urllib.parse import parse_qs

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.platforms.wire import require

ACCESS_TOKEN = "dummy-ga4-access-token"
SCOPE = "https://www.googleapis.com/auth/analytics.readonly"


@cache
def _key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def credentials(token_url):
    pem = _key().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "reader@example.com"}
    return json.dumps(account | {"private_key": pem.decode(), "token_uri": token_url})


def token(server, request):
    (assertion,) = parse_qs(request.body.decode())["assertion"]
    claims = jwt.decode(assertion, _key().public_key(), ["RS256"], {"verify_aud": False})
    require(claims["scope"] == SCOPE, 400, "invalid_scope")
    return 200, {"access_token": ACCESS_TOKEN, "expires_in": 3600, "token_type": "Bearer"}


def _host(path, given=None):
    """A row of `page_views` may name its host. Otherwise it is that of the stand-ins' articles."""
    if given:
        return given
    sites = {"/articles/": "zenn.dev", "/items/": "qiita.com"}
    return next((host for part, host in sites.items() if part in path), "blog.example")


def _passes(expression, values):
    if not expression:
        return True
    rule = expression["filter"]
    require(rule["fieldName"] in values and "inListFilter" in rule, 400, "INVALID_ARGUMENT")
    return values[rule["fieldName"]].lower() in map(str.lower, rule["inListFilter"]["values"])


def report(server, request):
    require(request.headers["Authorization"] == f"Bearer {ACCESS_TOKEN}", 401, "UNAUTHENTICATED")
    asked = request.body
    require(asked["metrics"] == [{"name": "screenPageViews"}], 400, "INVALID_ARGUMENT")
    (span,) = asked["dateRanges"]
    start, end = (
        server.now().date() if span[key] == "today" else date.fromisoformat(span[key])
        for key in ("startDate", "endDate")
    )
    require(date(2015, 8, 13) < start <= end, 400, "INVALID_ARGUMENT")
    totals = Counter()
    for path, day, views, *host in server.page_views:
        values = {"pagePath": path, "date": f"{day:%Y%m%d}", "hostName": _host(path, *host)}
        if views and start <= day <= end and _passes(asked.get("dimensionFilter"), values):
            totals[tuple(values[each["name"]] for each in asked["dimensions"])] += views
    rows = [
        {"dimensionValues": [{"value": v} for v in key], "metricValues": [{"value": str(views)}]}
        for key, views in sorted(totals.items())
    ]
    offset = int(asked.get("offset", 0))
    limit = min(int(asked.get("limit", 10_000)), server.ga4_page_size)
    reply = {"kind": "analyticsData#runReport", "metadata": server.ga4_metadata}
    if rows:
        reply |= {"rows": rows[offset : offset + limit], "rowCount": len(rows)}
    return 200, reply
