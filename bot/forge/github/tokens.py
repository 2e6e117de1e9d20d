"""The GitHub App, and the only place where tokens are minted."""

import base64
import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from time import time
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from bot.errors import InputError, ServiceError
from bot.forge.github.retries import TIMEOUT_SECONDS, RequestFailed, explanation, with_retries
from bot.git import Remote

ID_VARIABLE = "COUNTERSIGN_APP_ID"
KEY_VARIABLE = "COUNTERSIGN_APP_KEY"
PUBLIC_API_URL = "https://api.github.com"
API_VERSION = "2026-03-10"
RENEW_EARLY_SECONDS = 600  # longer than any one git command may run

_KEY_REMEDY = "Set it to the whole text of the .pem file from the App's settings page."

T = TypeVar("T")


class Renamed(ServiceError):
    """GitHub redirects the repository's old name, but gives no token for it."""

    reason = "renamed"

    def __init__(self, old: str, name: str) -> None:
        remedy = f"Write {name} wherever the settings or repos.txt name it."
        super().__init__(f"it has been renamed to {name}", where=old, remedy=remedy)
        self.name = name


class Access(Enum):
    """What a token may do. None may change a workflow."""

    READ = "read"
    WRITE = "write"

    @property
    def permissions(self) -> dict[str, str]:
        if self is Access.READ:
            return {"contents": "read"}
        writes = dict.fromkeys(("contents", "pull_requests", "issues"), "write")
        return writes | dict.fromkeys(("checks", "statuses", "actions"), "read")


@dataclass(frozen=True)
class _Installation:
    id: int
    slug: str

    @classmethod
    def parse(cls, answer: Mapping[str, Any]) -> Self:
        return cls(answer["id"], answer["app_slug"])


@dataclass(frozen=True)
class _Token:
    value: str = field(repr=False)
    expires: float

    @classmethod
    def parse(cls, answer: Mapping[str, Any]) -> Self:
        return cls(answer["token"], datetime.fromisoformat(answer["expires_at"]).timestamp())


def api_url() -> str:
    return (_address("GITHUB_API_URL") or PUBLIC_API_URL).rstrip("/")


def server_url() -> str:
    """The web address of the GitHub that the environment names."""
    return (_address("GITHUB_SERVER_URL") or _server_behind(api_url())).rstrip("/")


class App:
    """Holds the private key and hands out narrow, short-lived tokens. Threads may share one."""

    def __init__(
        self, app_id: str, key: str, api_url: str = PUBLIC_API_URL, server_url: str | None = None
    ) -> None:
        self.id = app_id
        self.api_url = api_url.rstrip("/")
        self.server_url = (server_url or _server_behind(self.api_url)).rstrip("/")
        self._key = key
        self._lock = threading.RLock()
        self._installations: dict[str, _Installation] = {}
        self._tokens: dict[tuple[str, Access], _Token] = {}

    @classmethod
    def from_environment(cls) -> Self | None:
        """None if no App is set up. Makes no request and imports no SDK."""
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
        return cls(app_id, _checked_key(key), api_url(), _address("GITHUB_SERVER_URL"))

    def login(self, repository: str) -> str:
        """The account that the App acts as. Costs nothing once the repository has a token."""
        return f"{self._installation(repository).slug}[bot]"

    def token(self, repository: str, access: Access, renew: bool = False) -> str:
        """A token for this repository alone. Pass `renew` after GitHub refused the last one."""
        with self._lock:
            held = self._tokens.get((repository, access))
            if renew or held is None or held.expires - time() < RENEW_EARLY_SECONDS:
                held = self._tokens[repository, access] = self._mint(repository, access)
            return held.value

    def held_token(self, repository: str) -> str | None:
        """The write token, if this repository has been given one already. Else None."""
        has_one = (repository, Access.WRITE) in self._tokens
        return self.token(repository, Access.WRITE) if has_one else None

    def remote(self, repository: str, access: Access) -> Remote:
        url = f"{self.server_url}/{_checked_name(repository)}.git"

        def credentials(renew: bool) -> dict[str, str]:
            pair = f"x-access-token:{self.token(repository, access, renew)}"
            header = f"Authorization: Basic {base64.b64encode(pair.encode()).decode()}"
            return {
                "credential.helper": "",
                # One key to git, spelt two ways. The empty value drops any header that a checkout
                # left in the repository's settings: GitHub refuses a request that has two.
                f"http.{url}.extraHeader": "",
                f"http.{url}.extraheader": header,
            }

        return Remote(url, credentials)

    def _installation(self, repository: str) -> _Installation:
        with self._lock:
            if repository not in self._installations:
                path = f"/repos/{_checked_name(repository)}/installation"
                self._installations[repository] = self._ask(repository, path, _Installation.parse)
            return self._installations[repository]

    def _mint(self, repository: str, access: Access) -> _Token:
        path = f"/app/installations/{self._installation(repository).id}/access_tokens"
        scope = {"repositories": [repository.split("/")[1]], "permissions": access.permissions}
        try:
            return self._ask(repository, path, _Token.parse, scope)
        except ServiceError as error:
            # GitHub answers 422 for a missing permission, and for a name that is out of date.
            name = self._name_now(repository, path) if error.reason == "app-permissions" else None
            if name and name.lower() != repository.lower():
                raise Renamed(repository, name) from None
            raise

    def _name_now(self, repository: str, minting_path: str) -> str | None:
        """Follows GitHub's redirect, with a token that can read no repository's contents."""
        from bot.forge.github.inspection import Inspector

        scope = {"permissions": {"metadata": "read"}}
        with suppress(ServiceError):
            token = self._ask(repository, minting_path, _Token.parse, scope).value
            return Inspector(repository, self.api_url, lambda _: token).about().name
        return None

    def _ask(
        self,
        repository: str,
        path: str,
        parse: Callable[[Mapping[str, Any]], T],
        body: Mapping[str, object] | None = None,
    ) -> T:
        """One request, signed as the App itself."""
        from githubkit import AppAuthStrategy, GitHubCore, exception
        from githubkit.cache import MemCacheStrategy

        client = GitHubCore(
            AppAuthStrategy(self.id, self._key),
            base_url=self.api_url,
            timeout=TIMEOUT_SECONDS,
            auto_retry=False,
            http_cache=False,
            cache_strategy=MemCacheStrategy(),  # the default shares JWTs across the process
        )
        method, doing = "POST" if body else "GET", "get a token"
        version = {"X-GitHub-Api-Version": API_VERSION}

        def send() -> T:
            try:
                return parse(client.request(method, path, json=body, headers=version).json())
            except exception.RequestFailed as error:
                answer, said = error.response, None
                with suppress(ValueError):
                    said = answer.json()
                raise RequestFailed(
                    doing,
                    explanation(said),
                    where=repository,
                    status=answer.status_code,
                    headers=answer.headers,
                ) from None
            except (exception.GitHubException, KeyError, TypeError, ValueError) as error:
                raise RequestFailed(doing, repr(error), where=repository) from None

        try:
            return with_retries(send, repeatable=True)  # a spare token does no harm
        except RequestFailed as failure:
            raise _explained(failure) from None


def _explained(failure: RequestFailed) -> ServiceError:
    """Not a RequestFailed, or it would pass for the answer to the call that needed the token."""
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


def _address(variable: str) -> str | None:
    url = os.environ.get(variable, "").strip()
    if url and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./-]*)?", url):
        raise InputError(
            "isn't a plain web address",
            where=variable,
            remedy="Write it as https://HOST/PATH, or unset it to use github.com.",
        )
    return url or None


def _server_behind(api_url: str) -> str:
    """GitHub's cloud serves its API from api.HOST, and Enterprise Server from HOST/api/v3."""
    if api_url.endswith("/api/v3"):
        return api_url.removesuffix("/api/v3")
    parts = urlsplit(api_url)
    return parts._replace(netloc=parts.netloc.removeprefix("api.")).geturl()
