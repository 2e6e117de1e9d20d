"""The GitHub App and the addresses of its GitHub. Tokens are minted only here."""

import base64
import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from functools import partial
from operator import itemgetter
from time import time
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from bot.errors import InputError, ServiceError
from bot.forge.github.api import Api, RequestFailed, app_request
from bot.git import Remote

ID_VARIABLE = "COUNTERSIGN_APP_ID"
KEY_VARIABLE = "COUNTERSIGN_APP_KEY"
PUBLIC_API_URL = "https://api.github.com"
RENEW_EARLY_SECONDS = 600  # longer than any one git command may run

_KEY_REMEDY = "Set it to the whole text of the .pem file from the App's settings page."

T = TypeVar("T")


class Renamed(ServiceError):
    """The repository was renamed. GitHub redirects its old name, but gives no token for that."""

    reason = "renamed"

    def __init__(self, old: str, name: str) -> None:
        remedy = f"Write {name} wherever the settings or repos.txt name it."
        super().__init__(f"it has been renamed to {name}", where=old, remedy=remedy)
        self.name = name


class Access(Enum):
    """What a token may do. No token may change a workflow."""

    READ = "read"
    WRITE = "write"

    @property
    def permissions(self) -> dict[str, str]:
        if self is Access.READ:
            return {"contents": "read"}
        writes = dict.fromkeys(("contents", "pull_requests", "issues"), "write")
        return writes | dict.fromkeys(("checks", "statuses", "actions"), "read")


@dataclass(frozen=True)
class _Token:
    value: str = field(repr=False)
    expires: float

    @classmethod
    def parse(cls, answer: Mapping[str, Any]) -> Self:
        return cls(answer["token"], datetime.fromisoformat(answer["expires_at"]).timestamp())


def api_url() -> str:
    """Returns the address of GitHub's REST API, from the environment or else github.com's."""
    return (_url_variable("GITHUB_API_URL") or PUBLIC_API_URL).rstrip("/")


def server_url() -> str:
    """Returns GitHub's web address, from the environment or else from the API's address."""
    return (_url_variable("GITHUB_SERVER_URL") or _server_of_api(api_url())).rstrip("/")


def signed_remote(url: str, token: Callable[[bool], str]) -> Remote:
    """Returns a git remote whose requests carry `token(renew)`, and no other credentials."""

    def credentials(renew: bool) -> dict[str, str]:
        pair = base64.b64encode(f"x-access-token:{token(renew)}".encode()).decode()
        return {
            "credential.helper": "",
            # Git reads both spellings as one key. The empty value drops any header that a checkout
            # left in the repository's settings: GitHub refuses a request that has two.
            f"http.{url}.extraHeader": "",
            f"http.{url}.extraheader": f"Authorization: Basic {pair}",
        }

    return Remote(url, credentials)


class App:
    """The GitHub App, which mints narrow, short-lived tokens. Threads may share one App."""

    def __init__(
        self, app_id: str, key: str, api_url: str = PUBLIC_API_URL, server_url: str | None = None
    ) -> None:
        self.id = app_id
        self.api_url = api_url.rstrip("/")
        self.server_url = (server_url or _server_of_api(self.api_url)).rstrip("/")
        self._key = key
        self._lock = threading.RLock()
        self._installations: dict[str, tuple[int, str]] = {}
        self._tokens: dict[tuple[str, Access], _Token] = {}

    @classmethod
    def from_environment(cls) -> Self | None:
        """Returns the App that the environment names, or None. It makes no request."""
        # Actions passes a secret that doesn't exist as an empty string.
        app_id = os.environ.get(ID_VARIABLE, "").strip()
        key = os.environ.get(KEY_VARIABLE, "").strip()
        if not app_id and not key:
            return None
        if not key:
            raise InputError(
                f"isn't set, though {ID_VARIABLE} is", where=KEY_VARIABLE, remedy=_KEY_REMEDY
            )
        if not re.fullmatch(r"[\w.]+", app_id, re.ASCII):
            raise InputError(
                "isn't an App ID" if app_id else f"isn't set, though {KEY_VARIABLE} is",
                where=ID_VARIABLE,
                remedy="Set it to the App ID shown on the App's settings page.",
            )
        return cls(app_id, _checked_key(key), api_url(), _url_variable("GITHUB_SERVER_URL"))

    def login(self, repository: str) -> str:
        """Returns the login that the App acts as. It is cached with the repository's token."""
        _, slug = self._installation(repository)
        return f"{slug}[bot]"

    def token(self, repository: str, access: Access, renew: bool = False) -> str:
        """Returns a token for this repository alone. Pass `renew` if GitHub refused the last."""
        with self._lock:
            held = self._tokens.get((repository, access))
            if renew or held is None or held.expires - time() < RENEW_EARLY_SECONDS:
                held = self._tokens[repository, access] = self._mint(repository, access)
            return held.value

    def held_token(self, repository: str) -> str | None:
        """Returns the repository's write token, or None if none has been minted yet."""
        has_one = (repository, Access.WRITE) in self._tokens
        return self.token(repository, Access.WRITE) if has_one else None

    def api(self, repository: str, access: Access) -> Api:
        """Returns the REST API, called with this App's token for one repository."""
        token = partial(self.token, repository, access)
        return Api(self.api_url, repository, token, partial(token, renew=True))

    def remote(self, repository: str, access: Access) -> Remote:
        """Returns the repository as a git remote that is reached with this App's token."""
        url = f"{self.server_url}/{_checked_name(repository)}.git"
        return signed_remote(url, partial(self.token, repository, access))

    def _installation(self, repository: str) -> tuple[int, str]:
        """Returns the id of the App's installation on a repository, and the App's slug."""
        with self._lock:
            if repository not in self._installations:
                path = f"/repos/{_checked_name(repository)}/installation"
                parse = itemgetter("id", "app_slug")
                self._installations[repository] = self._request(repository, path, parse)
            return self._installations[repository]

    def _mint(self, repository: str, access: Access) -> _Token:
        installation, _ = self._installation(repository)
        path = f"/app/installations/{installation}/access_tokens"
        scope = {"repositories": [repository.split("/")[1]], "permissions": access.permissions}
        try:
            return self._request(repository, path, _Token.parse, scope)
        except ServiceError as error:
            # GitHub answers 422 for a missing permission, and for a name that is out of date.
            name = error.reason == "app-permissions" and self._current_name(repository, path)
            if name and name.lower() != repository.lower():
                raise Renamed(repository, name) from None
            raise

    def _current_name(self, repository: str, minting_path: str) -> str | None:
        """Returns a renamed repository's new name, using a token that can read no contents."""
        scope = {"permissions": {"metadata": "read"}}
        with suppress(ServiceError):
            token = self._request(repository, minting_path, _Token.parse, scope).value
            api, path = Api(self.api_url, repository, lambda: token), f"/repos/{repository}"
            return str(api.get("read the repository", path, itemgetter("full_name")))
        return None

    def _request(
        self,
        repository: str,
        path: str,
        parse: Callable[[Mapping[str, Any]], T],
        body: Mapping[str, object] | None = None,
    ) -> T:
        """Sends one of the requests that lead to a token, signed as the App itself."""
        try:
            return app_request(
                "get a token",
                "POST" if body else "GET",
                path,
                parse,
                api_url=self.api_url,
                where=repository,
                repeatable=True,  # a spare token does no harm
                id_and_key=(self.id, self._key),
                body=body,
            )
        except RequestFailed as failure:
            raise _token_error(failure) from None


def _token_error(failure: RequestFailed) -> ServiceError:
    """Explains why no token could be minted.

    The result is no `RequestFailed`, or it would pass for the answer to the call that needed the
    token.
    """
    what, reason, remedy = failure.what, failure.reason, failure.remedy
    if failure.status == 404:
        what = "the GitHub App isn't installed on this repository, or there is no such repository"
        reason = "app-not-installed"
        remedy = (
            "Check the name, and whether it has moved to another owner; then, in the App's "
            "settings, choose Install App and add it."
        )
    elif failure.status == 401:
        reason = "app-credentials"
        remedy = f"Check that {ID_VARIABLE} and {KEY_VARIABLE} are the same App's, and the clock."
    elif failure.status == 422:
        needed = ", ".join(f"{name} ({level})" for name, level in Access.WRITE.permissions.items())
        reason = "app-permissions"
        remedy = f"Give the App these permissions, and accept them on its installation: {needed}."
    return ServiceError(what, where=failure.where, remedy=remedy, reason=reason)


def _checked_key(text: str) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    pem = text.replace("\\n", "\n")  # how a key survives a one-line environment file
    with suppress(TypeError, ValueError, UnsupportedAlgorithm):
        if isinstance(load_pem_private_key(pem.encode(), password=None), RSAPrivateKey):
            return pem
    raise InputError("isn't an RSA private key in PEM form", where=KEY_VARIABLE, remedy=_KEY_REMEDY)


def _checked_name(repository: str) -> str:
    if not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", repository, re.ASCII):
        raise InputError(
            f"{repository!r} isn't the name of a GitHub repository",
            remedy="Write it as owner/name.",
        )
    return repository


def _url_variable(variable: str) -> str | None:
    url = os.environ.get(variable, "").strip()
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./-]*)?", url):
        raise InputError(
            "isn't a plain web address",
            where=variable,
            remedy="Write it as https://HOST/PATH, or unset it to use github.com.",
        )
    return url or None


def _server_of_api(api_url: str) -> str:
    """Derives the web address from the API's: api.HOST, or HOST/api/v3 on Enterprise Server."""
    if api_url.endswith("/api/v3"):
        return api_url.removesuffix("/api/v3")
    parts = urlsplit(api_url)
    return parts._replace(netloc=parts.netloc.removeprefix("api.")).geturl()
