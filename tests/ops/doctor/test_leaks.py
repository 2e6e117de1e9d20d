import pytest

from bot.errors import Refused
from bot.fixes.leaks import refuse_leak
from bot.fixes.repos import Listed

SHOP = Listed(line=1, typed="owner/shop", name="owner/shop", key="shop")


@pytest.fixture
def public(make_site):
    site = make_site("github")
    site.repo.private = False
    site.hub.create_repo("owner/shop", {"shop.py": ""}, private=False)
    return site


def test_public_may_hunt_public_and_is_asked_about_once(public):
    workspace = public.open()
    refuse_leak(workspace, SHOP)
    refuse_leak(workspace, SHOP)
    assert public.hub.requests.count(("GET", "/repos/owner/workspace")) == 1


@pytest.mark.parametrize("case", ["private", "local", "owner/shop", "owner/workspace"])
def test_private_local_and_unknown_are_refused(public, case):
    public.hub.repos["owner/shop"].private = case == "private"
    public.hub.fail("GET", f"^/repos/{case}$", 500, times=99)
    repo = SHOP.model_copy(update={"path": str(public.root)}) if case == "local" else SHOP
    with pytest.raises(Refused) as refused:
        refuse_leak(public.open(), repo)
    assert refused.value.reason == "would-leak"
    assert refused.value.remedy


def test_the_local_forge_asks_nothing(make_site, hub):
    site = make_site(settings='forge = "local"\n')
    refuse_leak(site.open(), SHOP)
    assert not hub.requests
