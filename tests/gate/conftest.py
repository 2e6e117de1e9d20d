import pytest

from tests.proposals.drafts import propose


@pytest.fixture
def site(make_site):
    return make_site("github")


@pytest.fixture
def pull(site):
    """EVO-0001, which repairs the sample's rule."""
    return propose(site)
