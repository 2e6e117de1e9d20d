"""PyGithub, with our tokens, our retries and our errors."""

from collections.abc import Callable
from typing import TypeVar

import requests
from github import Auth, BadAttributeException, Github, GithubException

from bot.forge.github.retries import TIMEOUT_SECONDS, RequestFailed, explanation, with_retries
from bot.forge.github.tokens import API_VERSION, Access, App

WRITE_PAUSE_SECONDS = 1.0  # GitHub asks for it, to stay under the limit on creating things

# What PyGithub lets out when an answer is missing, cut short, redirected or of the wrong shape.
_UNUSABLE = (
    requests.RequestException,
    BadAttributeException,
    AssertionError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)

T = TypeVar("T")


class _AppToken(Auth.Auth):
    def __init__(self, app: App, repository: str, access: Access) -> None:
        self._scope = repository, access
        self._app = app

    @property
    def token_type(self) -> str:
        return "Bearer"

    @property
    def token(self) -> str:
        return self._app.token(*self._scope)

    def renew(self) -> None:
        self._app.token(*self._scope, renew=True)


class Api:
    """One repository's REST API.

    PyGithub's objects are lazy: naming one is free, and touching an attribute that it lacks sends
    a request. So use them only inside `read` and `write`, and bring out plain values.
    """

    def __init__(self, app: App, repository: str, access: Access) -> None:
        self._repository = repository
        self._auth = _AppToken(app, repository, access)
        self.client = Github(
            auth=self._auth,
            base_url=app.api_url,
            api_version=API_VERSION,
            user_agent="countersign",
            timeout=TIMEOUT_SECONDS,
            per_page=100,
            lazy=True,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=WRITE_PAUSE_SECONDS,
        )

    def read(self, doing: str, call: Callable[[], T]) -> T:
        return self._send(doing, call, repeatable=True)

    def write(self, doing: str, call: Callable[[], T]) -> T:
        """`call` makes one request, which is sent again only if it surely took no effect."""
        return self._send(doing, call, repeatable=False)

    def _send(self, doing: str, call: Callable[[], T], *, repeatable: bool) -> T:
        def attempt() -> T:
            try:
                return call()
            except GithubException as error:
                raise RequestFailed(
                    doing,
                    explanation(error.data),
                    where=self._repository,
                    status=error.status,
                    headers=error.headers,
                ) from None
            except _UNUSABLE as error:
                said = f"{type(error).__name__}: {error}"
                raise RequestFailed(doing, said, where=self._repository) from None

        try:
            return with_retries(attempt, repeatable=repeatable)
        except RequestFailed as failure:
            if failure.status != 401:
                raise
        self._auth.renew()
        return with_retries(attempt, repeatable=repeatable)
