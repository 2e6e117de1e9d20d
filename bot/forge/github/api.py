"""Sends requests to GitHub, with one retry policy and one kind of error.

`Api` makes the calls on repositories and accounts, through PyGithub. `app_request` makes the calls
that register the App and mint its tokens, through githubkit. Both SDKs are slow to import, so each
is imported only when it is first used.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from time import sleep, time
from typing import TYPE_CHECKING, Any, TypeVar

from bot.errors import ServiceError
from bot.text.escape import line
from bot.text.secrets import redact

if TYPE_CHECKING:
    import requests
    from github import Github

API_VERSION = "2026-03-10"
TIMEOUT_SECONDS = 30
BACKOFF_SECONDS = (0.5, 2.0, 5.0)
MAX_RATE_LIMIT_WAIT_SECONDS = 180
WRITE_PAUSE_SECONDS = 1.0  # GitHub asks for this pause, to stay under its limit on writes

_USER_AGENT = "countersign"
_VERSION_HEADER = {"X-GitHub-Api-Version": API_VERSION}
# What PyGithub or a parser raises when an answer is cut short, redirected or of the wrong shape.
_UNUSABLE = (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)

T = TypeVar("T")


class RequestFailed(ServiceError):
    """A request that GitHub refused or, if `status` is None, gave no usable answer to."""

    reason = "github-failed"

    def __init__(
        self,
        doing: str,
        said: str,
        where: str,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.said = line(redact(said), 400)
        self.status = status
        self.headers = headers or {}
        answer = f"GitHub answered {status}" if status else "no usable answer from GitHub"
        super().__init__(f"couldn't {doing}: {answer} ({self.said})", where=where)
        if self.rate_limit_wait is not None:
            self.reason = "rate-limited"
            self.remedy = "Run again when the rate limit has reset."
        elif self.is_transient:
            self.remedy = "Run again later."

    @property
    def is_transient(self) -> bool:
        return self.status is None or self.status >= 500

    @property
    def rate_limit_wait(self) -> float | None:
        """The seconds that GitHub asks us to wait, or None if the failure isn't a rate limit."""
        if self.status not in (403, 429):
            return None
        if (after := self.headers.get("retry-after", "")).isdecimal():
            return max(int(after), 1)
        reset = self.headers.get("x-ratelimit-reset", "")
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time(), 0) + 1
        return 60 if self.status == 429 or "rate limit" in self.said.lower() else None


class IgnoreStatus(AbstractContextManager[None]):
    """Ends a `with` block quietly if GitHub answers with one of these HTTP statuses."""

    def __init__(self, *statuses: int) -> None:
        self._statuses = statuses

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        return isinstance(error, RequestFailed) and error.status in self._statuses


@dataclass
class Api:
    """GitHub's REST API, called with one kind of token. Every failure is a `RequestFailed`.

    PyGithub's objects are lazy: naming one is free, and touching an attribute that it lacks sends
    a request. So use them only inside `read` and `write`, and bring out plain values.
    """

    url: str
    where: str
    """The repository or server that error messages name."""
    token: Callable[[], str] = field(repr=False)
    renew_token: Callable[[], object] | None = field(default=None, repr=False)

    @cached_property
    def client(self) -> "Github":
        from github import Auth, Github

        current_token = self.token

        class CurrentToken(Auth.Auth):
            token_type = "Bearer"

            @property
            def token(self) -> str:
                return current_token()

        return Github(
            auth=CurrentToken(),
            base_url=self.url,
            api_version=API_VERSION,
            user_agent=_USER_AGENT,
            timeout=TIMEOUT_SECONDS,
            per_page=100,
            lazy=True,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=WRITE_PAUSE_SECONDS,
        )

    def read(self, doing: str, call: Callable[[], T]) -> T:
        """Runs PyGithub calls that are safe to repeat. `doing` completes "couldn't …" in errors."""
        return self._send(doing, partial(self._call_pygithub, doing, call), repeatable=True)

    def write(self, doing: str, call: Callable[[], T]) -> T:
        """Runs one PyGithub request, and sends it again only if it surely took no effect."""
        return self._send(doing, partial(self._call_pygithub, doing, call), repeatable=False)

    def request(self, doing: str, method: str, path: str, body: object = None) -> Any:
        """Sends one request and returns its JSON. Any method but POST counts as safe to repeat."""
        send = self.write if method == "POST" else self.read
        return send(doing, lambda: self._exchange(doing, method, path, body)[0])

    def get(self, doing: str, path: str, parse: Callable[[Any], T]) -> T:
        """Returns what `parse` makes of the JSON at `path`."""
        return self.read(doing, lambda: parse(self._exchange(doing, "GET", path)[0]))

    def get_all(self, doing: str, path: str, parse: Callable[[Any], list[T]]) -> list[T]:
        """Returns the rows that `parse` takes from every page of the list at `path`."""

        def read_pages() -> list[T]:
            rows: list[T] = []
            number, has_more = 1, True
            while has_more:
                page, has_more = self._exchange(doing, "GET", f"{path}?per_page=100&page={number}")
                rows += parse(page)
                number += 1
            return rows

        return self.read(doing, read_pages)

    def download(self, doing: str, path: str, parse: Callable[["requests.Response"], T]) -> T:
        """Sends a GET without PyGithub, and returns what `parse` makes of the response.

        PyGithub can't fetch an archive from another host, and takes long to import. The token is
        dropped on a redirect to another host, and an empty token sends an anonymous request.
        """
        import requests

        def get() -> T:
            headers = {"User-Agent": _USER_AGENT, **_VERSION_HEADER}
            if token := self.token():
                headers["Authorization"] = f"Bearer {token}"
            # An `auth` that adds nothing keeps requests from signing with ~/.netrc.
            answer = requests.get(
                self.url + path, headers=headers, auth=lambda bare: bare, timeout=TIMEOUT_SECONDS
            )
            if (status := answer.status_code) != 200:
                said = _explanation(answer.text, default=answer.reason)
                raise RequestFailed(doing, said, self.where, status, answer.headers)
            return parse(answer)

        return self._send(doing, get, repeatable=True)

    def _exchange(
        self, doing: str, method: str, path: str, body: object = None
    ) -> tuple[Any, bool]:
        """Sends one request, and returns its JSON and whether another page follows."""
        send = partial(self.client.requester.requestJson, method, input=body)
        status, headers, text = send(path)
        if status in (302, 307):  # PyGithub follows only a 301. It keeps to the API's own host.
            status, headers, text = send(headers["location"])
        if status >= 300:
            raise RequestFailed(doing, _explanation(text), self.where, status, headers)
        return json.loads(text or "{}"), 'rel="next"' in headers.get("link", "")

    def _call_pygithub(self, doing: str, call: Callable[[], T]) -> T:
        from github import BadAttributeException, GithubException

        try:
            return call()
        except GithubException as error:
            said = _explanation(json.dumps(error.data))
            raise RequestFailed(doing, said, self.where, error.status, error.headers) from None
        except BadAttributeException as error:
            raise RequestFailed(doing, f"BadAttributeException: {error}", self.where) from None

    def _send(self, doing: str, call: Callable[[], T], *, repeatable: bool) -> T:
        """Runs `call` with retries, and once more with a new token if GitHub refuses the old."""
        from requests.exceptions import InvalidHeader, RequestException

        def attempt() -> T:
            try:
                return call()
            except InvalidHeader:  # its message would quote the token
                raise RequestFailed(doing, "InvalidHeader", self.where) from None
            except (RequestException, *_UNUSABLE) as error:
                raise RequestFailed(doing, f"{type(error).__name__}: {error}", self.where) from None

        try:
            return with_retries(attempt, repeatable=repeatable)
        except RequestFailed as failure:
            if failure.status != 401 or not self.renew_token:
                raise
        self.renew_token()
        return with_retries(attempt, repeatable=repeatable)


def app_request(
    doing: str,
    method: str,
    path: str,
    parse: Callable[[Any], T],
    *,
    api_url: str,
    where: str,
    repeatable: bool,
    id_and_key: tuple[str, str] | None = None,
    body: object = None,
) -> T:
    """Sends one request through githubkit, signed as the App itself if `id_and_key` is given."""
    from githubkit import AppAuthStrategy, GitHubCore, exception
    from githubkit.cache import MemCacheStrategy

    client: GitHubCore[Any] = GitHubCore(
        AppAuthStrategy(*id_and_key) if id_and_key else None,
        base_url=api_url,
        timeout=TIMEOUT_SECONDS,
        auto_retry=False,
        http_cache=False,
        cache_strategy=MemCacheStrategy(),  # the default shares JWTs across the process
    )

    def attempt() -> T:
        try:
            return parse(client.request(method, path, json=body, headers=_VERSION_HEADER).json())
        except exception.RequestFailed as error:
            answer = error.response
            said = _explanation(answer.text)
            raise RequestFailed(doing, said, where, answer.status_code, answer.headers) from None
        except (exception.GitHubException, KeyError, TypeError, ValueError) as error:
            raise RequestFailed(doing, repr(error), where) from None

    return with_retries(attempt, repeatable=repeatable)


def with_retries(send: Callable[[], T], *, repeatable: bool) -> T:
    """Calls `send` up to four times, until it raises no `RequestFailed` that is worth retrying.

    A rate-limited request took no effect, so it can always go again. After a 5xx or a lost answer
    nobody knows, so only a `repeatable` one does. `urllib3.Retry` can't do this job: git and
    githubkit don't use urllib3, and it never sees a body that is cut short or names a rate limit.
    """
    wait_left: float = MAX_RATE_LIMIT_WAIT_SECONDS
    for backoff in BACKOFF_SECONDS:
        try:
            return send()
        except RequestFailed as failure:
            wait = failure.rate_limit_wait
            if wait is not None and wait <= wait_left:
                wait_left -= wait
                sleep(wait)
            elif repeatable and failure.is_transient:
                sleep(backoff)
            else:
                raise
    return send()


def poll(ask: Callable[[], T | None]) -> T | None:
    """Calls `ask` up to four times, until GitHub has finished computing the value asked for."""
    for backoff in BACKOFF_SECONDS:
        if (found := ask()) is not None:
            return found
        sleep(backoff)
    return ask()


def _explanation(text: str, default: str = "no message") -> str:
    """Returns GitHub's messages from the JSON body of an error."""
    body = None
    with suppress(ValueError):
        body = json.loads(text)
    if not isinstance(body, dict):
        return default
    errors = body.get("errors") or []
    details = [e.get("message") or e.get("code") if isinstance(e, dict) else e for e in errors]
    return ": ".join(str(part) for part in (body.get("message"), *details) if part) or default
