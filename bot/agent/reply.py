"""Builds a model's reply from its stream of events, without any I/O.

The SDK's own accumulator parses a tool's whole input again on every delta, and takes input that was
cut short for complete. `Reply` keeps plain JSON, which goes back to the API as it came.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Any

from bot.agent.budget import WEB_RESULT_TOKENS, Usage, guess_tokens

Json = dict[str, Any]

_TEXT_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_WEB_RESULTS = ("web_search_tool_result", "web_fetch_tool_result")
_THOUGHTS = ("thinking", "redacted_thinking")


class Reply:
    """One reply of the model, as far as its events have arrived."""

    def __init__(self) -> None:
        self.content: list[Json] = []
        self.stop_reason: str | None = None
        self.stop_details: Json = {}
        self.has_broken_input = False
        self._open_block: Json = {}
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)
        self._counts: Json = {}
        self._streamed_bytes = 0

    def add(self, event: Json) -> None:
        match event["type"]:
            case "message_start":
                self._update_counts(event["message"])
            case "content_block_start":
                self._open_block = event["content_block"]
            case "content_block_delta":
                self._extend_block(event["delta"])
            case "content_block_stop":
                self._close_block()
            case "message_delta":
                self._update_counts(event)
                self.stop_reason = event["delta"].get("stop_reason")
                self.stop_details = event["delta"].get("stop_details") or {}

    def usage(self) -> Usage:
        """Returns the tokens and searches that the reply is billed for, over all server turns.

        A stream that broke gave only its first prompt's size, so the rest is estimated.
        """
        counted = Usage(
            input_tokens=self._counts.get("input_tokens", 0),
            output_tokens=self._counts.get("output_tokens", 0),
            cache_read_tokens=self._counts.get("cache_read_input_tokens", 0),
            cache_write_tokens=self._counts.get("cache_creation_input_tokens", 0),
            searches=self._counts.get("web_search_requests", 0),
        )
        if self.stop_reason is not None:
            return counted
        added = len(self._blocks(*_WEB_RESULTS)) * WEB_RESULT_TOKENS
        uses = [use.get("name") for use in self._blocks("server_tool_use")]
        return counted + Usage(
            output_tokens=max(guess_tokens(self._streamed_bytes) - counted.output_tokens, 0),
            cache_read_tokens=(self.server_turns() - 1) * (counted.prompt_tokens + added // 2),
            cache_write_tokens=added,
            searches=uses.count("web_search"),
        )

    def server_turns(self) -> int:
        """Returns how many times the model read the prompt while writing this reply.

        Each reading gives one run of blocks. A search or fetch that the usage counts, but that no
        block shows, is one more reading.
        """
        runs = groupby(self.content, key=lambda block: block["type"] in _WEB_RESULTS)
        counted = sum(self._counts.get(f"web_{use}_requests", 0) for use in ("search", "fetch"))
        unshown = max(counted - len(self._blocks(*_WEB_RESULTS)), 0)
        return max(sum(not is_result for is_result, _ in runs), 1) + unshown

    def unread_results(self) -> int:
        """Returns how many search and fetch results end the reply, still unread by the model."""
        return len(list(takewhile(lambda b: b["type"] in _WEB_RESULTS, reversed(self.content))))

    def awaits_server(self) -> bool:
        """Returns whether the API's server must continue this turn before any text may follow."""
        answered = {result.get("tool_use_id") for result in self._blocks(*_WEB_RESULTS)}
        asked = {use.get("id") for use in self._blocks("server_tool_use")}
        return bool(asked - answered) or self.stop_reason == "pause_turn"

    def keep_only_research(self) -> None:
        """Shortens a reply that was cut off to its finished searches and fetches."""
        self.content = list(takewhile(lambda block: block["type"] != "tool_use", self.content))
        while self.content and (not self.unread_results() or self.awaits_server()):
            self.content.pop()

    def calls(self) -> list[Json]:
        """Returns the tool calls that the bot must answer, leaving out searches and fetches."""
        return self._blocks("tool_use")

    def is_empty(self) -> bool:
        """Returns whether the reply holds nothing but thinking."""
        return all(block["type"] in _THOUGHTS for block in self.content)

    def sources(self) -> Iterator[tuple[str, str]]:
        """Yields the address and title of each page that a search or a fetch returned."""
        for result in self._web_results():
            if url := result.get("url"):
                yield url, result.get("title") or result.get("content", {}).get("title") or url

    def search_errors(self) -> list[str]:
        """Returns the error codes of failed searches and fetches, which arrive under HTTP 200."""
        return [result["error_code"] for result in self._web_results() if "error_code" in result]

    def _web_results(self) -> Iterator[Json]:
        for block in self._blocks(*_WEB_RESULTS):
            found = block.get("content") or []
            yield from found if isinstance(found, list) else [found]

    def _blocks(self, *kinds: str) -> list[Json]:
        return [block for block in self.content if block["type"] in kinds]

    def _update_counts(self, part: Json) -> None:
        """Takes an event's running token totals. A missing or null count keeps its value."""
        usage = part.get("usage") or {}
        counts = usage | (usage.get("server_tool_use") or {})
        self._counts |= {name: count for name, count in counts.items() if isinstance(count, int)}

    def _extend_block(self, delta: Json) -> None:
        if field := _TEXT_DELTAS.get(delta["type"]):
            self._pieces[field].append(delta[field])
            self._streamed_bytes += len(delta[field].encode(errors="replace"))
        elif delta["type"] == "citations_delta":
            earlier = self._open_block.get("citations") or []
            self._open_block["citations"] = [*earlier, delta["citation"]]

    def _close_block(self) -> None:
        block, self._open_block = self._open_block, {}
        if arguments := "".join(self._pieces.pop("partial_json", [])):
            try:
                block["input"] = json.loads(arguments)
            except ValueError:
                self.has_broken_input = True
        for field, pieces in self._pieces.items():
            block[field] = (block.get(field) or "") + "".join(pieces)
        self._pieces.clear()
        if block["type"] in ("tool_use", "server_tool_use"):
            self.has_broken_input |= not block.keys() >= {"id", "name", "input"}
        # The API can send a blank text block, but refuses to take one back.
        if block["type"] != "text" or block["text"].strip():
            self.content.append(block)
