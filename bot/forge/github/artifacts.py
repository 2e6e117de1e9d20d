"""Fetches the transcripts that a workflow run uploaded."""

import io
import zipfile

import requests

from bot.errors import ServiceError
from bot.forge.github.owner import owner_token
from bot.forge.github.retries import TIMEOUT_SECONDS
from bot.forge.github.tokens import Access, App, api_url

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
