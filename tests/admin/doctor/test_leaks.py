import pytest

from bot.errors import Refused
from bot.workspace.hosting import Hosting
from bot.workspace.visibility import Visibility


def visibility_of(site, public=True):
    return Visibility(site.open().hosting, public)


@pytest.fixture
def public(make_site):
    site = make_site("github")
    site.repo.private = False
    site.hub.create_repo("owner/shop", {"shop.py": ""}, private=False)
    return site


def test_public_may_hunt_public_and_is_asked_about_once(public):
    visibility = visibility_of(public)
    public.hub.requests.clear()
    visibility.refuse_hunt("owner/shop", is_local=False)
    visibility.refuse_hunt("owner/shop", is_local=False)
    assert public.hub.requests.count(("GET", "/repos/owner/workspace")) == 1


@pytest.mark.parametrize("case", ["private", "local", "owner/shop", "owner/workspace"])
def test_private_local_and_unknown_are_refused(public, case):
    public.hub.repos["owner/shop"].private = case == "private"
    public.hub.fail("GET", f"^/repos/{case}$", 500, times=99)
    with pytest.raises(Refused) as refused:
        visibility_of(public).refuse_hunt("owner/shop", is_local=case == "local")
    assert refused.value.reason == "would-leak"
    assert refused.value.remedy


def test_the_local_forge_asks_nothing(make_site, hub):
    site = make_site(settings='forge = "local"\n')
    visibility_of(site, public=False).refuse_write()
    visibility_of(site).refuse_hunt("owner/shop", is_local=False)
    assert not hub.requests


def test_a_machine_with_no_token_asks_as_a_stranger(public, monkeypatch):
    monkeypatch.delenv("COUNTERSIGN_APP_ID")
    monkeypatch.delenv("COUNTERSIGN_APP_KEY")
    hosting = Hosting(public.root, "owner/workspace")
    with pytest.raises(Refused, match="public = true"):
        Visibility(hosting, False).refuse_write()
    public.repo.private = True
    Visibility(hosting, False).refuse_write()
