"""Holds the messages of an agent's run, and builds each request from them.

Messages that were sent never change: models refuse edited turns, and an edit loses the cache.
"""

import json
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from bot.agent.reply import Json
from bot.text.secrets import redact

_CACHED = {"type": "ephemeral"}


class Conversation:
    """The messages of one run. Each is encoded once, so a late turn is as cheap as an early one."""

    def __init__(self, model: str, system: str, tools: list[Json], prompt: str) -> None:
        # A second cache mark, so that the next article or repository can reuse the system prompt.
        shared = [{"type": "text", "text": redact(system), "cache_control": _CACHED}]
        self._fixed = _encode({"model": model, "system": shared, "tools": tools})[1:-1]
        self._messages: list[bytes] = []
        self._sent = 0
        self.unread_bytes = len(self._fixed)
        """How many bytes have been added since the model last replied."""
        self.add("user", redact(prompt))

    def add(self, role: Literal["user", "assistant"], content: str | list[Json]) -> None:
        message = _encode({"role": role, "content": content})
        self._messages.append(message)
        self.unread_bytes = self.unread_bytes + len(message) if role == "user" else 0

    def add_user_text(self, text: str) -> None:
        """Adds `text` to the user message that is about to be sent, or else to a new one."""
        if len(self._messages) == self._sent or not self.unread_bytes:
            return self.add("user", text)
        message = self._messages.pop()
        self.unread_bytes -= len(message)
        content = json.loads(message)["content"]
        if isinstance(content, str):
            return self.add("user", f"{content}\n\n{text}")
        return self.add("user", [*content, {"type": "text", "text": text}])

    def request(self, max_tokens: int, effort: str | None = None) -> bytes:
        """Returns the JSON body of the next request."""
        self._sent = len(self._messages)
        options = {"max_tokens": max_tokens, "stream": True, "cache_control": _CACHED}
        if effort:
            options["output_config"] = {"effort": effort}
        return b"{%b,%b}" % (_encode(options)[1:-1], self._json_members())

    def transcript(self) -> Json:
        """Returns the whole conversation as JSON, with secrets removed."""
        # Redacting reads the environment each time, and most strings here are the same few tags.
        transcript: Json = _map_strings(cache(redact), json.loads(b"{%b}" % self._json_members()))
        return transcript

    def _json_members(self) -> bytes:
        return b'%b,"messages":[%b]' % (self._fixed, b",".join(self._messages))


def _encode(value: Json) -> bytes:
    # A lone surrogate, as from an undecodable file name, would have the request refused.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _map_strings(change: Callable[[str], str], value: Any) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [_map_strings(change, item) for item in value]
        case dict():
            return {key: _map_strings(change, item) for key, item in value.items()}
    return value
