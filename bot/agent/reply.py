"""Builds one reply from its stream of events. No I/O.

The SDK's own accumulator parses a tool's whole input again on every delta, and takes input that was
cut short for complete. This one keeps plain JSON, which goes back to the API as it came.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from bot.agent.budget import Usage, guess_tokens

Json = dict[str, Any]

_TEXT_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_THOUGHTS = ("thinking", "redacted_thinking")


class Reply:
    def __init__(self) -> None:
        self.content: list[Json] = []
        self.stop_reason: str | None = None
        self.stop_details: Json = {}
        self.has_broken_input = False
        self._open: Json = {}
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)
        self._counts: Json = {}
        self._streamed_bytes = 0

    def add(self, event: Json) -> None:
        match event["type"]:
            case "message_start":
                self._count(event["message"])
            case "content_block_start":
                self._open = event["content_block"]
            case "content_block_delta":
                self._extend(event["delta"])
            case "content_block_stop":
                self._close()
            case "message_delta":
                self._count(event)
                self.stop_reason = event["delta"].get("stop_reason")
                self.stop_details = event["delta"].get("stop_details") or {}

    def usage(self) -> Usage:
        """A stream that broke never gave its totals, but is billed: guess them from what came."""
        output = self._counts.get("output_tokens", 0)
        searches = self._counts.get("web_search_requests", 0)
        if self.stop_reason is None:
            output = max(output, guess_tokens(self._streamed_bytes))
            searches = sum(use.get("name") == "web_search" for use in self._of("server_tool_use"))
        return Usage(
            input_tokens=self._counts.get("input_tokens", 0),
            output_tokens=output,
            cache_read_tokens=self._counts.get("cache_read_input_tokens", 0),
            cache_write_tokens=self._counts.get("cache_creation_input_tokens", 0),
            searches=searches,
        )

    def calls(self) -> list[Json]:
        """The tool calls that are ours to answer."""
        return self._of("tool_use")

    def is_empty(self) -> bool:
        return all(
            block["type"] in _THOUGHTS or (block["type"] == "text" and not block["text"].strip())
            for block in self.content
        )

    def sources(self) -> Iterator[tuple[str, str]]:
        """The address and title of each page that a search or a fetch returned."""
        for result in self._web_results():
            if url := result.get("url"):
                yield url, result.get("title") or result.get("content", {}).get("title") or url

    def search_errors(self) -> list[str]:
        """These come under HTTP 200, in the place of the results."""
        return [result["error_code"] for result in self._web_results() if "error_code" in result]

    def _web_results(self) -> Iterator[Json]:
        for block in self._of("web_search_tool_result", "web_fetch_tool_result"):
            found = block.get("content") or []
            yield from found if isinstance(found, list) else [found]

    def _of(self, *kinds: str) -> list[Json]:
        return [block for block in self.content if block["type"] in kinds]

    def _count(self, part: Json) -> None:
        """Counts are running totals, and one that is left out or null keeps its value."""
        usage = part.get("usage") or {}
        counts = usage | (usage.get("server_tool_use") or {})
        self._counts |= {name: count for name, count in counts.items() if isinstance(count, int)}

    def _extend(self, delta: Json) -> None:
        if field := _TEXT_DELTAS.get(delta["type"]):
            self._pieces[field].append(delta[field])
            self._streamed_bytes += len(delta[field].encode(errors="replace"))
        elif delta["type"] == "citations_delta":
            self._open["citations"] = [*(self._open.get("citations") or []), delta["citation"]]

    def _close(self) -> None:
        block, self._open = self._open, {}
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
        # The API can send an empty text block, but refuses to take one back.
        if block["type"] != "text" or block["text"]:
            self.content.append(block)
