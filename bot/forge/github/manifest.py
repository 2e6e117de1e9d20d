"""Creating the App from a manifest: what is asked for, where, and what comes back."""

from dataclasses import dataclass, field
from urllib.parse import quote

from bot.forge.github.owner import request
from bot.forge.github.tokens import Access, server_url

_LONGEST_NAME = 34


@dataclass(frozen=True)
class Registration:
    id: str
    key: str = field(repr=False)
    page: str = ""
    """The App's public page, if it is known."""


def manifest(repository: str, redirect_url: str) -> dict[str, object]:
    home = f"{server_url()}/{repository}"
    return {
        # Names are unique across GitHub. Its form lets the owner choose another.
        "name": f"countersign-{repository.replace('/', '-')}"[:_LONGEST_NAME].rstrip("-."),
        "description": f"Opens the proposals and fixes of {repository}.",
        "url": home,
        "redirect_url": redirect_url,
        "public": False,
        "hook_attributes": {"url": home, "active": False},
        "default_events": [],
        "default_permissions": Access.WRITE.permissions | {"metadata": "read"},
    }


def apps_page(organisation: str | None) -> str:
    """Where an account's Apps are listed. A manifest is posted to `/new` under it."""
    account = f"/organizations/{organisation}" if organisation else ""
    return f"{server_url()}{account}/settings/apps"


def redeem(code: str) -> Registration:
    """GitHub hands over the key this once."""
    path = f"/app-manifests/{quote(code, safe='')}/conversions"
    app = request("collect the new App's key", "POST", path)
    return Registration(str(app["id"]), app["pem"], app["html_url"])
