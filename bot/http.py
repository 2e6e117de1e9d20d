"""Calls a web service, with time-outs, bounded retries and replies, and errors that name it.

Every command loads this module, so requests is imported only when a request is made.
"""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from bot import __version__
from bot.errors import ServiceError
from bot.text import escape
from bot.text.secrets import redact

if TYPE_CHECKING:
    import requests

MAX_REPLY_BYTES = 64_000_000
MAX_WAIT_SECONDS = 65
RETRIES = 3
_REMEDIES = {
    401: "Check its key.",
    403: "Check its key, or wait if its rate limit is used up.",
    404: "Check its names and address in countersign.toml.",
    429: "Its rate limit is used up; run again later.",
}
sleep = time.sleep


class PlatformError(ServiceError):
    """A web service couldn't be reached, refused a request, or gave an unusable reply."""

    reason = "platform-failed"

    def __init__(self, service: str, what: str, remedy: str = "", status: int | None = None):
        super().__init__(redact(what), where=service, remedy=remedy)
        self.status = status


def secret(service: str, variable: str) -> str:
    """Reads a service's secret from the environment, or fails with the variable's name."""
    if not (value := os.environ.get(variable, "").strip()):
        raise PlatformError(service, f"{variable} isn't set", "Set it in the environment.")
    return value


@dataclass
class Http:
    """A client for one web service. Every failure is raised as a `PlatformError`."""

    service: str
    base_url: str
    timeout: float
    headers: Mapping[str, str] = field(default_factory=dict)
    pause: float = 0
    """The least number of seconds between two requests."""
    _last_request: float | None = None
    _sessions: dict[bool, "requests.Session"] = field(default_factory=dict)

    def get(self, path: str, **query: str | int) -> Any:
        return self._parse(self.request("GET", path, query=query))

    def post(self, path: str, body: object, *, is_read: bool = False) -> Any:
        """Posts JSON. A write is sent again only after a 429, which means that it wasn't done."""
        return self._parse(self.request("POST", path, body=body, is_read=is_read))

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str | int] | None = None,
        body: object = None,
        is_read: bool = True,
    ) -> bytes:
        """Makes a request, and returns the body of a successful reply."""
        import requests
        import urllib3

        if self._last_request and (early := self._last_request + self.pause - time.monotonic()) > 0:
            sleep(early)
        if is_read not in self._sessions:
            self._sessions[is_read] = _retrying_session(is_read)
        try:
            with self._sessions[is_read].request(
                method,
                self.base_url.rstrip("/") + path if path else self.base_url,
                params=query,
                json=body,
                headers={"User-Agent": f"countersign/{__version__}", **self.headers},
                timeout=self.timeout,
                stream=True,
                allow_redirects=not self.headers and method == "GET",  # never redirect a key
            ) as response:
                status, content = response.status_code, self._read_body(response)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            # Raised below, so that it doesn't carry this error, whose address may hold a token.
            failure = PlatformError(self.service, f"there was no answer ({type(error).__name__})")
        else:
            if 200 <= status < 300:
                return content
            what = f"it answered {status}: {_excerpt(content)}"
            failure = PlatformError(self.service, what, _REMEDIES.get(status, ""), status)
        finally:
            self._last_request = time.monotonic()
        raise failure

    def _read_body(self, response: "requests.Response") -> bytes:
        content, deadline = bytearray(), time.monotonic() + 2 * self.timeout
        while chunk := response.raw.read1(65536, decode_content=True):
            content += chunk
            if len(content) > MAX_REPLY_BYTES:
                raise PlatformError(self.service, f"the reply is over {MAX_REPLY_BYTES:,} bytes")
            if time.monotonic() > deadline:
                raise PlatformError(self.service, "there was no answer (Timeout)")
        return bytes(content)

    def _parse(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            what = f"the reply isn't JSON: {_excerpt(content)}"
            raise PlatformError(self.service, what) from None


def _retrying_session(is_read: bool) -> "requests.Session":
    """Makes a session that retries a read after any passing failure, and a write after a 429."""
    import requests
    from urllib3 import Retry, exceptions

    class BoundedRetry(Retry):
        """Waits 1, 2 and 4 seconds, or as `Retry-After` asks. It gives up rather than wait long."""

        wait = 0.0

        def increment(self, *args: Any, **details: Any) -> "BoundedRetry":
            following, response = super().increment(*args, **details), details.get("response")
            following.wait = 2 ** len(self.history)
            if response is not None:
                with suppress(exceptions.InvalidHeader):
                    following.wait = self.get_retry_after(response) or following.wait
                if following.wait > MAX_WAIT_SECONDS:
                    raise exceptions.MaxRetryError(None, "")  # type: ignore[arg-type]
                response.close()  # urllib3 would read the body, however long it is
            return following

        def sleep(self, response: object = None) -> None:
            sleep(self.wait)

    retry = BoundedRetry(
        total=RETRIES,
        read=RETRIES if is_read else 0,
        connect=RETRIES if is_read else 0,
        other=RETRIES if is_read else 0,
        allowed_methods=None,
        status_forcelist=[429, *range(500, 600)] if is_read else [429],
        respect_retry_after_header=False,  # or a 503 with Retry-After would repeat a write
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    return session


def _excerpt(content: bytes) -> str:
    return escape.line(redact(content[:2000].decode(errors="replace")), 200) or "(nothing)"
