"""The stand-in's state, its routes, and the failures that a test can ask of it."""

import itertools
import json
import re
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tests.support import samples
from tests.support.platforms import devto, feed, ga4, qiita, telegram, zenn
from tests.support.platforms.wire import Refusal, Request, moment

_SHAPES = {"devto": devto, "qiita": qiita, "zenn": zenn, "feed": feed}
_ROUTES = {
    "GET /devto/articles/me/(published|all)": devto.listing,
    "POST /devto/articles": devto.create,
    "GET /qiita/authenticated_user/items": qiita.listing,
    "POST /qiita/items": qiita.create,
    "GET /zenn/articles": zenn.listing,
    "POST /oauth/token": ga4.token,
    r"POST /ga4/properties/\d+:runReport": ga4.report,
    "GET /feed.xml": feed.rss,
    "GET /atom.xml": feed.atom,
    "POST /telegram/bot[^/]+/sendMessage": telegram.send,
    "GET /telegram/bot[^/]+/getMe": telegram.get_me,
    "GET /telegram/bot[^/]+/getChat": telegram.get_chat,
}


@dataclass
class Fault:
    method: str
    path: str
    status: int | None
    after: bool
    times: int
    body: Any
    headers: dict[str, str]


class Platforms(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.feed_url, self.atom_url = f"{self.url}/feed.xml", f"{self.url}/atom.xml"
        self.settings = "[platforms]\n" + "".join(
            f'{name}_url = "{self.url}/{name}"\n'
            for name in ("devto", "qiita", "zenn", "ga4", "telegram")
        )
        self.telegram_environment = {
            "TELEGRAM_BOT_TOKEN": telegram.TOKEN,
            "TELEGRAM_CHAT_ID": telegram.CHAT,
        }
        self.now = lambda: datetime.combine(samples.SATURDAY, time(9, 10), UTC)
        self.devto, self.qiita, self.zenn, self.feed = [], [], [], []
        self.page_views = []  # what GA4 knows: (path, day, views)
        self.ga4_credentials = ga4.credentials(f"{self.url}/oauth/token")
        self.ga4_metadata, self.ga4_page_size = {}, 250_000
        self.messages, self.requests, self.waits = [], [], []
        self.titles_used = {}
        self._faults = []
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def add(
        self,
        name,
        *,
        title=None,
        views=0,
        reactions=0,
        comments=0,
        published_at=None,
        tags=(),
        **fields,
    ):
        """Gives the new article. The views of one on "zenn" or in the "feed" go to GA4."""
        number, when = next(self._numbers), moment(published_at or self.now())
        title = title or f"Article {number}"
        shape = _SHAPES[name].article
        article = shape(number, title, views, reactions, comments, when, list(tags)) | fields
        getattr(self, name).append(article)
        if name in ("zenn", "feed"):
            self.page_views.append((article["path"], when.date(), views))
        return article

    def fail(self, method, path_regex, status, *, after=False, times=1, body=None, headers=None):
        """With `after`, the request takes effect first. A `status` of None hangs up."""
        body = {"error": "failed on purpose"} if body is None else body
        self._faults.append(Fault(method, path_regex, status, after, times, body, headers or {}))

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                applies = fault.method == request.method and re.search(fault.path, request.path)
                if applies and fault.times:
                    fault.times -= 1
                    if fault.after:
                        self._route(request)
                    return fault.status, fault.body, fault.headers
            return *self._route(request), {}

    def _route(self, request):
        for pattern, handle in _ROUTES.items():
            if re.fullmatch(pattern, f"{request.method} {request.path}"):
                try:
                    return handle(self, request)
                except Refusal as refusal:
                    return refusal.status, refusal.body
        return 404, {"error": "not found"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get_content_type() == "application/json":
            body = json.loads(body)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        status, reply, headers = self.server.answer(request)
        if status is None:
            return
        if not isinstance(reply, str | bytes):
            reply, headers = json.dumps(reply), {"Content-Type": "application/json"} | headers
        content = reply.encode() if isinstance(reply, str) else reply
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *args):
        pass
