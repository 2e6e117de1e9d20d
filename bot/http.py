"""One way to call a platform: time-outs, bounded retries and replies, and errors that name it."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import requests
import urllib3

from bot import __version__
from bot.errors import ServiceError
from bot.text import escape
from bot.text.secrets import redact

MAX_REPLY_BYTES = 64_000_000
MAX_WAIT_SECONDS = 65
ATTEMPTS = 4
sleep = time.sleep


class PlatformError(ServiceError):
    reason = "platform-failed"

    def __init__(self, service: str, what: str, remedy: str = "", status: int | None = None):
        super().__init__(redact(what), where=service, remedy=remedy)
        self.status = status


def secret(service: str, variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        raise PlatformError(service, f"{variable} isn't set", "Set it in the environment.")
    return value


@dataclass
class Http:
    service: str
    base_url: str
    timeout: float
    headers: Mapping[str, str] = field(default_factory=dict)
    pause: float = 0
    """The least time between two requests."""
    _session: requests.Session = field(default_factory=requests.Session)
    _last: float | None = None

    def get(self, path: str, **query: str | int) -> Any:
        return self.parse(self.request("GET", path, query=query))

    def post(self, path: str, body: object, *, is_read: bool = False) -> Any:
        """Unless it only reads, it is sent again only after a 429, which means it wasn't done."""
        return self.parse(self.request("POST", path, body=body, is_read=is_read))

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str | int] | None = None,
        body: object = None,
        is_read: bool = True,
    ) -> bytes:
        for attempt in range(ATTEMPTS):
            wait = float(2**attempt)
            try:
                response, content = self._send(method, path, query, body)
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                # The exception's own text holds the address, and an address may hold a token.
                what = f"there was no answer ({type(error).__name__})"
                failure, again = PlatformError(self.service, what), is_read
            else:
                status = response.status_code
                if 200 <= status < 300:
                    return content
                failure = self._refusal(status, content)
                again = status == 429 or (is_read and status >= 500)
                wait = _asked_wait(response, content) or wait
            if not again or wait > MAX_WAIT_SECONDS or attempt == ATTEMPTS - 1:
                break
            sleep(wait)
        raise failure

    def parse(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise PlatformError(self.service, f"the reply isn't JSON: {_gist(content)}") from None

    def _send(
        self, method: str, path: str, query: Mapping[str, str | int] | None, body: object
    ) -> tuple[requests.Response, bytes]:
        if self._last is not None and (early := self._last + self.pause - time.monotonic()) > 0:
            sleep(early)
        self._last = time.monotonic()
        deadline = self._last + 2 * self.timeout
        with self._session.request(
            method,
            self.base_url.rstrip("/") + path if path else self.base_url,
            params=query,
            json=body,
            headers={"User-Agent": f"countersign/{__version__}", **self.headers},
            timeout=self.timeout,
            stream=True,
            allow_redirects=not self.headers and method == "GET",  # a key must not follow one
        ) as response:
            content = bytearray()
            while chunk := response.raw.read1(65536, decode_content=True):
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise PlatformError(
                        self.service, f"the reply is over {MAX_REPLY_BYTES:,} bytes"
                    )
                if time.monotonic() > deadline:
                    raise requests.Timeout
            return response, bytes(content)

    def _refusal(self, status: int, content: bytes) -> PlatformError:
        remedies = {
            401: "Check its key.",
            403: "Check its key, or wait if its rate limit is used up.",
            404: "Check its names and address in countersign.toml.",
            429: "Its rate limit is used up; run again later.",
        }
        what = f"it answered {status}: {_gist(content)}"
        return PlatformError(self.service, what, remedies.get(status, ""), status)


def _asked_wait(response: requests.Response, content: bytes) -> float | None:
    try:
        if "Retry-After" in response.headers:
            return urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
        return max(float(json.loads(content)["parameters"]["retry_after"]), 0)  # as Telegram asks
    except (ValueError, LookupError, TypeError, urllib3.exceptions.InvalidHeader):
        return None


def _gist(content: bytes) -> str:
    return escape.line(redact(content[:2000].decode(errors="replace")), 200) or "(nothing)"
