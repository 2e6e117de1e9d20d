"""Sends one request through the SDK and streams its reply, within a time and a size."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from urllib.parse import quote

import httpx2
from anthropic import AnthropicError, APIConnectionError, APIStatusError, AsyncStream

from bot.agent.credentials import make_client
from bot.agent.failures import AgentFailed, Unavailable, http_failure
from bot.agent.reply import Reply

MAX_REPLY_BYTES = 16_000_000  # half of the largest request, and a reply goes back in the next one


class Connection:
    """For one run, on one thread. Async inside, as only cancelling makes a true deadline: the SDK's
    `timeout` starts again with every ping."""

    def __init__(self) -> None:
        self._client = make_client()
        self._runner = asyncio.Runner()

    def send(self, request: bytes, reply: Reply, seconds: float) -> None:
        """Fills `reply` as events arrive, so that a failure leaves the usage so far in it."""
        try:
            self._runner.run(asyncio.wait_for(self._stream(request, reply), seconds))
        except TimeoutError:
            raise AgentFailed("deadline", "time ran out while waiting for the model") from None
        except APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise http_failure(
                error.status_code, error.api_message or error.message, wait
            ) from None
        except (APIConnectionError, httpx2.HTTPError) as error:
            raise Unavailable(f"the connection to the model failed: {error}") from None
        except AnthropicError as error:
            raise AgentFailed("bad-credentials", f"signing in failed: {error}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Unavailable(f"the model's reply can't be read: {error!r}") from None
        if reply.stop_reason is None:
            raise Unavailable("the model's reply ended before it was complete")

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._client.close())

    async def _stream(self, request: bytes, reply: Reply) -> None:
        # Sent as bytes, because `messages.create` walks and encodes the whole history every time.
        response = await self._client.post(
            "/v1/messages", content=request, cast_to=httpx2.Response, stream=True
        )
        async with aclosing(response):
            bounded = httpx2.Response(200, content=_bounded(response.aiter_bytes()))
            async for event in AsyncStream.raw_events(bounded):
                if event.event == "error":
                    raise Unavailable(f"the model's reply broke off: {event.data}")
                if event.data:
                    reply.add(json.loads(event.data))


async def _bounded(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            raise AgentFailed("reply-too-large", f"a reply went past {MAX_REPLY_BYTES:,} bytes")
        yield chunk


# JOINED: Tries the credentials and a model's name, by a request that costs nothing.

TIMEOUT_SECONDS = 30


def check_access(model: str) -> None:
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
