"""The owner's own token, for setting up and checking at a desk. No role ever uses it."""

import base64
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from bot.forge.github.retries import TIMEOUT_SECONDS, RequestFailed, explanation, persist
from bot.forge.github.tokens import API_VERSION, PUBLIC_API_URL, server_url
from bot.git import Remote

TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
TOKEN_REMEDY = (
    "Set GH_TOKEN to a token with the scopes repo and workflow, "
    "or run `gh auth login --scopes workflow`."
)


def owner_token() -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in TOKEN_VARIABLES)), None)


def token_from_gh() -> str | None:
    """What GitHub's own command line is signed in with. Only `init` asks for it."""
    command = ["gh", "auth", "token", "--hostname", urlsplit(server_url()).netloc]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip() or None


def request(
    doing: str, method: str, path: str, body: object = None, *, token: str | None = None
) -> Any:
    """One call to the API, and its JSON."""
    from githubkit import GitHubCore, exception

    server = server_url()  # which also refuses a malformed GITHUB_API_URL
    client: GitHubCore[Any] = GitHubCore(
        token,
        base_url=os.environ.get("GITHUB_API_URL", "").strip() or PUBLIC_API_URL,
        timeout=TIMEOUT_SECONDS,
        auto_retry=False,
        http_cache=False,
    )

    def send() -> Any:
        try:
            version = {"X-GitHub-Api-Version": API_VERSION}
            answer = client.request(method, path, json=body, headers=version)
            return answer.json() if answer.content else {}
        except exception.RequestFailed as error:
            refusal, said = error.response, None
            with suppress(ValueError):
                said = refusal.json()
            status, headers = refusal.status_code, refusal.headers
            failure = RequestFailed(
                doing, explanation(said), where=server, status=status, headers=headers
            )
            if token and status in (401, 403):
                failure.remedy = failure.remedy or TOKEN_REMEDY
            raise failure from None
        except (exception.GitHubException, ValueError) as error:
            raise RequestFailed(doing, repr(error), where=server) from None

    return persist(send, repeatable=method != "POST")


@dataclass(frozen=True)
class Account:
    """GitHub, as the owner."""

    token: str = field(repr=False)

    def login(self) -> str:
        return str(self._send("find out whose token this is", "GET", "/user")["login"])

    def is_organisation(self, name: str) -> bool:
        return bool(self._send(f"find {name}", "GET", f"/users/{name}")["type"] == "Organization")

    def repository(self, name: str) -> Mapping[str, Any] | None:
        return self._find(f"/repos/{name}")

    def create_private_repository(self, name: str) -> None:
        owner, short = name.split("/")
        is_own = owner.lower() == self.login().lower()
        path = "/user/repos" if is_own else f"/orgs/{owner}/repos"
        self._send(f"create {name}", "POST", path, {"name": short, "private": True})

    def ensure_label(self, repository: str, name: str, colour: str, description: str) -> None:
        labels = f"/repos/{repository}/labels"
        if not self._find(f"{labels}/{name}"):
            label = {"name": name, "color": colour, "description": description}
            self._send(f"create the label {name}", "POST", labels, label)

    def has_secret(self, repository: str, name: str) -> bool:
        return self._find(f"/repos/{repository}/actions/secrets/{name}") is not None

    def put_secret(self, repository: str, name: str, value: str) -> None:
        from nacl.public import PublicKey, SealedBox

        secrets, doing = f"/repos/{repository}/actions/secrets", f"store the secret {name}"
        key = self._send(doing, "GET", f"{secrets}/public-key")
        sealed = SealedBox(PublicKey(base64.b64decode(key["key"]))).encrypt(value.encode())
        body = {"encrypted_value": base64.b64encode(sealed).decode(), "key_id": key["key_id"]}
        self._send(doing, "PUT", f"{secrets}/{name}", body)

    def has_variable(self, repository: str, name: str) -> bool:
        return self._find(f"/repos/{repository}/actions/variables/{name}") is not None

    def put_variable(self, repository: str, name: str, value: str) -> None:
        method, path = "POST", f"/repos/{repository}/actions/variables"
        if self.has_variable(repository, name):
            method, path = "PATCH", f"{path}/{name}"
        self._send(f"store the variable {name}", method, path, {"name": name, "value": value})

    def remote(self, repository: str) -> Remote:
        url = f"{server_url()}/{repository}.git"
        pair = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        settings = {
            "credential.helper": "",
            f"http.{url}.extraHeader": "",  # drops any other, as in `App.remote`
            f"http.{url}.extraheader": f"Authorization: Basic {pair}",
        }
        return Remote(url, lambda _renew: settings)

    def _send(self, doing: str, method: str, path: str, body: object = None) -> Any:
        return request(doing, method, path, body, token=self.token)

    def _find(self, path: str) -> Mapping[str, Any] | None:
        try:
            found: Mapping[str, Any] = self._send(f"read {path}", "GET", path)
        except RequestFailed as failure:
            if failure.status == 404:
                return None
            raise
        return found
