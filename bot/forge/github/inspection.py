"""Reads how a repository is set up, as the App or as its owner. Changes nothing."""

import io
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import PurePosixPath
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

import requests

from bot.errors import ServiceError
from bot.forge.github.api import Api
from bot.forge.github.owner import owner_token
from bot.forge.github.retries import TIMEOUT_SECONDS, RequestFailed, explanation, with_retries
from bot.forge.github.reviews_and_checks import login_of
from bot.forge.github.tokens import API_VERSION, Access, App, api_url, server_url

_WHY_DISABLED = {
    "disabled_inactivity": "disabled by GitHub after 60 days without activity",
    "disabled_manually": "disabled by hand",
    "disabled_fork": "disabled because this repository is a fork",
}

T = TypeVar("T")


@dataclass(frozen=True)
class About:
    id: int
    """It stays the same through a rename or a transfer."""
    name: str
    default_branch: str
    is_archived: bool
    accepts_pulls: bool

    @classmethod
    def parse(cls, answer: Any) -> Self:
        return cls(
            id=answer["id"],
            name=answer["full_name"],
            default_branch=answer["default_branch"],
            is_archived=bool(answer.get("archived")),
            accepts_pulls=answer.get("has_pull_requests") is not False,
        )


@dataclass(frozen=True)
class Inspector:
    repository: str
    api_url: str
    token: Callable[[Access], str]

    @classmethod
    def of(cls, repository: str, app: App | None) -> Self | None:
        """By the App, or else the owner's token. None if there is neither."""
        if app:
            return cls(repository, app.api_url, lambda access: app.token(repository, access))
        if not (token := owner_token()):
            return None
        return cls(repository, api_url(), lambda _: token)

    def about(self) -> About:
        """Asks with the token that a fix would be pushed with, which shows that there is one."""
        return self._read("read the repository", "", About.parse, Access.WRITE)[0]

    def is_private(self) -> bool:
        return self._read("read the repository", "", itemgetter("private"))[0] is True

    def has_issues(self) -> bool:
        return self._read("read the repository", "", itemgetter("has_issues"))[0] is True

    def default_branch(self) -> str:
        return str(self._read("read the repository", "", itemgetter("default_branch"))[0])

    def is_protected(self, branch: str) -> bool | None:
        """None if there is no such branch."""
        path = f"/branches/{quote(branch, safe='')}"
        try:
            return self._read(f"read {branch}", path, itemgetter("protected"))[0] is True
        except RequestFailed as failure:
            if failure.status == 404:
                return None
            raise

    def has_branch(self, branch: str) -> bool:
        """Compares the name, because GitHub redirects that of a renamed branch to its new one."""
        path = f"/branches/{quote(branch, safe='')}"
        try:
            return bool(self._read(f"read {branch}", path, itemgetter("name"))[0] == branch)
        except RequestFailed as failure:
            if failure.status == 404:
                return False
            raise

    def knows_author(self, email: str) -> bool:
        """Whether a commit here has this address, and GitHub ties it to an account."""
        path = f"/commits?per_page=1&author={quote(email, safe='')}"
        return self._read("list the commits", path, lambda page: any(c["author"] for c in page))[0]

    def labels(self) -> set[str]:
        return set(self._list("labels", "/labels", lambda page: [row["name"] for row in page]))

    def stored_names(self, kind: Literal["secrets", "variables"]) -> set[str]:
        """Only the owner may list these. An organisation's count where they are shared."""

        def names(page: Any) -> list[str]:
            return [row["name"] for row in page[kind]]

        found = self._list(kind, f"/actions/{kind}", names)
        if self._read("read the repository", "", _is_in_organisation)[0]:
            found += self._list(f"shared {kind}", f"/actions/organization-{kind}", names)
        return set(found)

    def disabled_workflows(self) -> list[str]:
        def disabled(page: Any) -> list[str]:
            states = {PurePosixPath(row["path"]).name: row["state"] for row in page["workflows"]}
            return [
                f"{name} is {_WHY_DISABLED.get(state, state)}"
                for name, state in states.items()
                if name.startswith("countersign-") and state not in ("active", "deleted")
            ]

        return self._list("workflows", "/actions/workflows", disabled)

    def _list(self, what: str, path: str, parse: Callable[[Any], list[T]]) -> list[T]:
        found: list[T] = []
        number, more = 0, True
        while more:
            number += 1
            page = f"{path}?per_page=100&page={number}"
            # Of the App's two kinds of token, only this one sees more than the contents.
            rows, more = self._read(f"list the {what}", page, parse, Access.WRITE)
            found += rows
        return found

    def _read(
        self, doing: str, path: str, parse: Callable[[Any], T], access: Access = Access.READ
    ) -> tuple[T, bool]:
        """The answer, and whether another page follows. Not by PyGithub: it is slow to import."""
        url, where = f"{self.api_url}/repos/{self.repository}{path}", self.repository
        headers = {
            "Authorization": f"Bearer {self.token(access)}",
            "User-Agent": "countersign",
            "X-GitHub-Api-Version": API_VERSION,
        }

        def send() -> tuple[T, bool]:
            try:
                answer = requests.get(url, headers=headers, timeout=TIMEOUT_SECONDS)
                if answer.ok:
                    return parse(answer.json()), "next" in answer.links
            except (requests.RequestException, LookupError, TypeError, ValueError) as error:
                raise RequestFailed(doing, type(error).__name__, where=where) from None
            said = None
            with suppress(ValueError):
                said = answer.json()
            status = answer.status_code
            raise RequestFailed(
                doing, explanation(said), where=where, status=status, headers=answer.headers
            )

        return with_retries(send, repeatable=True)


def is_public(repository: str, app: App | None) -> bool:
    """Whether everyone can read the repository."""
    if app and (held := app.held_token(repository)):  # so that none is minted for this alone
        return not Inspector(repository, app.api_url, lambda _: held).is_private()
    inspector = Inspector.of(repository, app)
    return not inspector.is_private() if inspector else _can_be_cloned_by_a_stranger(repository)


def current_name(old_name: str, reader: str, app: App) -> str | None:
    """Today's name of the repository once called `old_name`, if `reader`'s token can see it."""
    try:
        return Inspector(old_name, app.api_url, partial(app.token, reader)).about().name
    except RequestFailed as failure:
        if failure.status in (403, 404) and failure.rate_limit_wait is None:
            return None
        raise


def _can_be_cloned_by_a_stranger(repository: str) -> bool:
    """Makes a clone's first request, unsigned. Unlike the API, it has no hourly limit."""
    url = f"{server_url()}/{repository}.git/info/refs?service=git-upload-pack"
    doing = "ask who can read it"

    def send() -> bool:
        try:
            # An `auth` that adds nothing keeps requests from signing it with ~/.netrc.
            answer = requests.get(url, auth=lambda bare: bare, timeout=TIMEOUT_SECONDS)
        except requests.RequestException as error:
            raise RequestFailed(doing, type(error).__name__, where=repository) from None
        if answer.status_code not in (200, 401, 404):
            raise RequestFailed(doing, answer.reason, where=repository, status=answer.status_code)
        return answer.ok

    return with_retries(send, repeatable=True)


def disabled_workflows(repository: str, app: App | None) -> list[str] | None:
    """Each of our workflows that isn't active, with why. None if there is no way to ask."""
    inspector = Inspector.of(repository, app)
    return inspector.disabled_workflows() if inspector else None


def _is_in_organisation(repository: Any) -> bool:
    return bool(repository["owner"]["type"] == "Organization")


# JOINED: Fetches the transcripts that a workflow run uploaded.

_LARGEST = 100_000_000


def transcript_files(repository: str, app: App | None, job: str) -> dict[str, bytes]:
    """By file name. Artifacts expire, so there may be none."""
    token = app.token(repository, Access.WRITE) if app else owner_token()
    if not token:
        raise ServiceError("its transcript is on GitHub", remedy="Set GH_TOKEN to read it.")
    actions = f"{api_url()}/repos/{repository}/actions"
    files: dict[str, bytes] = {}

    def get(url: str) -> requests.Response:
        # requests drops this header when a download is redirected to another host.
        response = requests.get(
            url, headers={"Authorization": f"Bearer {token}"}, timeout=TIMEOUT_SECONDS
        )
        response.raise_for_status()
        return response

    try:
        page: str | None = f"{actions}/runs/{job}/artifacts?per_page=100"
        while page:
            listing = get(page)
            for artifact in listing.json()["artifacts"]:
                if artifact["name"].startswith("transcripts-") and not artifact["expired"]:
                    files |= _unzipped(get(f"{actions}/artifacts/{artifact['id']}/zip").content)
            page = listing.links.get("next", {}).get("url")
    except (requests.RequestException, zipfile.BadZipFile, LookupError) as error:
        raise ServiceError(f"its transcript couldn't be fetched ({type(error).__name__})") from None
    return files


def _unzipped(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {e.filename: archive.read(e) for e in archive.infolist() if e.file_size <= _LARGEST}


# JOINED: Lists the issues and pull requests that the App has ever opened in a repository.


def own_thread_names(app: App, repository: str) -> list[str]:
    """The title of each issue and pull request, and the branch of each pull request."""
    api, login = Api(app, repository, Access.WRITE), app.login(repository)

    def read() -> list[str]:
        repo = api.client.get_repo(repository)
        titles = [thread.title for thread in repo.get_issues(state="all", creator=login)]
        pulls = repo.get_pulls(state="all") if titles else ()
        return [*titles, *(pull.head.ref for pull in pulls if login_of(pull.user) == login)]

    return api.read("list our issues and pull requests", read)
