"""Tries the credentials and a model's name, by a request that costs nothing."""

import asyncio
from urllib.parse import quote

import httpx2
from anthropic import AnthropicError, APIConnectionError, APIStatusError

from bot.agent.credentials import make_client
from bot.agent.failures import AgentFailed, Unavailable, http_failure

TIMEOUT_SECONDS = 30


def probe(model: str) -> None:
    """Raises AgentFailed, with the remedy, unless the API knows the model and lets us in."""
    try:
        asyncio.run(asyncio.wait_for(_retrieve(model), TIMEOUT_SECONDS))
    except APIStatusError as error:
        said = f"{error.api_message or error.message} (asked about {model})"
        raise http_failure(error.status_code, said) from None
    except (TimeoutError, APIConnectionError, httpx2.HTTPError) as error:
        raise Unavailable(f"the model's API gave no answer ({type(error).__name__})") from None
    except (AnthropicError, LookupError, ValueError) as error:
        raise AgentFailed("bad-credentials", f"signing in failed: {error}") from None


async def _retrieve(model: str) -> None:
    async with make_client() as client:
        await client.get(f"/v1/models/{quote(model, safe='')}", cast_to=httpx2.Response)
