import pytest

from bot.agent.connection import make_client
from tests.agent.roles import run
from tests.support.model import IDENTITY_REQUEST_TOKEN, KEY, submit


@pytest.fixture
def keyless(model, monkeypatch):
    """As in a workflow, where a secret that isn't set arrives as an empty variable."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    model.always(submit(answer="yes"))


@pytest.fixture
def federated(keyless, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_FEDERATION_RULE_ID", "fdrl_1")
    monkeypatch.setenv("ANTHROPIC_ORGANIZATION_ID", "org")
    monkeypatch.setenv("ANTHROPIC_SERVICE_ACCOUNT_ID", "")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f"{model.url}/identity?api-version=2")
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", IDENTITY_REQUEST_TOKEN)


def test_missing_credentials_fail_before_any_call(keyless):
    outcome = run()
    assert (outcome.failure.reason, outcome.usage.calls) == ("no-credentials", 0)
    assert "ANTHROPIC_API_KEY" in outcome.failure.remedy


def test_a_token_serves_in_place_of_a_key(keyless, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "dummy-token")
    assert run().submission


def test_a_profile_that_is_missing_is_named(keyless, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_PROFILE", "absent")
    assert "absent" in str(run().failure)


def test_the_jobs_identity_is_exchanged_for_a_token(federated, model):
    assert run().submission
    [exchange] = model.exchanges
    assert exchange["assertion"].startswith("jwt:/identity?api-version=2&audience=https")
    assert "service_account_id" not in exchange


def test_a_key_outranks_federation(federated, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    assert run().submission
    assert not model.exchanges


def test_federation_without_the_permission_says_so(federated, monkeypatch):
    monkeypatch.delenv("ACTIONS_ID_TOKEN_REQUEST_URL")
    assert "id-token: write" in str(run().failure)


def test_a_refused_identity_is_a_fault_of_the_credentials(federated, monkeypatch):
    monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "dummy-but-wrong")
    assert run().failure.reason == "bad-credentials"


def test_an_empty_address_means_the_default(model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "")
    assert make_client().base_url.host == "api.anthropic.com"
