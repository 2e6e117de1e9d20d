"""Makes the SDK's client from whichever credentials the environment holds."""

import os

import httpx2
from anthropic import AnthropicError, AsyncAnthropic, CredentialsError
from anthropic.lib.credentials import WorkloadIdentityCredentials

from bot.agent.failures import AgentFailed

_DEFAULT_URL = "https://api.anthropic.com"
_AUDIENCE = "https://api.anthropic.com"
_OUTRANK_FEDERATION = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_IDENTITY_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN_FILE",
)
_FEDERATION_NEEDS = (
    "ANTHROPIC_ORGANIZATION_ID",
    "ACTIONS_ID_TOKEN_REQUEST_URL",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
)


def make_client() -> AsyncAnthropic:
    # A workflow passes an unset variable as an empty one, which the SDK would take for an address.
    base_url = _DEFAULT_URL if os.environ.get("ANTHROPIC_BASE_URL") == "" else None
    try:
        # The loop does the retrying, so that every attempt is checked against the budget.
        client = AsyncAnthropic(credentials=_actions_identity(), base_url=base_url, max_retries=0)
    except AnthropicError as error:
        raise AgentFailed("bad-credentials", f"the credentials can't be loaded: {error}") from None
    except httpx2.InvalidURL as error:
        raise AgentFailed("model-unavailable", f"the API's address is wrong: {error}") from None
    if not (client.api_key or client.auth_token or client.credentials):
        raise AgentFailed("no-credentials", "a model is configured, but there are no credentials")
    workspace = os.environ.get("ANTHROPIC_WORKSPACE_ID", "").strip()
    # A federated token is made for one workspace, and takes no such header.
    if workspace and (client.api_key or client.auth_token):
        return client.with_options(default_headers={"anthropic-workspace-id": workspace})
    return client


def _actions_identity() -> WorkloadIdentityCredentials | None:
    """Federation on GitHub Actions: the one source that the SDK doesn't find for itself."""
    rule = os.environ.get("ANTHROPIC_FEDERATION_RULE_ID")
    if not rule or any(map(os.environ.get, _OUTRANK_FEDERATION)):
        return None
    if missing := [name for name in _FEDERATION_NEEDS if not os.environ.get(name)]:
        what = f"identity federation needs {', '.join(missing)}"
        raise AgentFailed("no-credentials", f"{what} (`id-token: write` gives a job ACTIONS_*)")
    return WorkloadIdentityCredentials(
        identity_token_provider=_actions_token,
        federation_rule_id=rule,
        organization_id=os.environ["ANTHROPIC_ORGANIZATION_ID"],
        service_account_id=os.environ.get("ANTHROPIC_SERVICE_ACCOUNT_ID") or None,
        workspace_id=os.environ.get("ANTHROPIC_WORKSPACE_ID") or None,
    )


def _actions_token() -> str:
    """Asked for afresh at each exchange, because it lasts only five minutes."""
    url = httpx2.URL(os.environ["ACTIONS_ID_TOKEN_REQUEST_URL"])
    response = httpx2.get(
        url.copy_add_param("audience", _AUDIENCE),
        headers={"Authorization": f"Bearer {os.environ['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"},
    )
    if response.is_client_error:
        raise CredentialsError(f"GitHub gave no identity token (HTTP {response.status_code})")
    return str(response.raise_for_status().json()["value"])
