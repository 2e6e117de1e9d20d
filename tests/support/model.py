"""A scripted Messages API on loopback, for the real SDK to talk to.

    model.script(call("backtest", rule="..."), submit(proposals=[]).using(output_tokens=900))

It refuses what the real API refuses, and a test in which it had to refuse anything fails.

A second opinion agrees with the fix, unless `model.opinions` scripts it. Its requests are kept
apart, in `model.reviews`.
"""

import itertools
import json
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "dummy-model-key"
IDENTITY_REQUEST_TOKEN = "dummy-request-token"
FEDERATED_TOKEN = "dummy-federated-token"
SEARCH_TOKENS = 8_000
PAGE_TOKENS = 9_000
THOUGHT = {"type": "thinking", "thinking": "Let me see.", "signature": "c2lnbmVk"}

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_ids = itertools.count(1)


@dataclass(frozen=True)
class Reply:
    content: tuple[dict, ...] = ()
    stop_reason: str = "end_turn"
    stop_details: dict | None = None
    usage: dict = field(default_factory=lambda: {"input_tokens": 100, "output_tokens": 20})
    fault: str | None = None
    first_turn: dict | None = None
    """The usage that the stream opens with, where `usage` is a sum over the server's turns."""

    def using(self, **usage) -> "Reply":
        """Sets token counts, by the API's names for them."""
        return replace(self, usage=self.usage | usage)

    def stopping(self, reason: str, **details) -> "Reply":
        return replace(self, stop_reason=reason, stop_details=details or None)

    def breaking(self, fault: str) -> "Reply":
        """After the content: `error` (an event), `close`, `drop` (the socket), `garbage`, or
        `hang` (pings for ever)."""
        return replace(self, fault=fault)

    def __add__(self, other: "Reply") -> "Reply":
        """One reply with the content of both, which ends as `other` does."""
        return replace(other, content=self.content + other.content)


@dataclass(frozen=True)
class HttpError:
    status: int
    message: str
    retry_after: int | None = None


_NO_WORKSPACE = HttpError(400, "anthropic-workspace-id is required with this key")

Step = Reply | HttpError | Callable[[dict], Reply | HttpError]


def say(text: str) -> Reply:
    return Reply((THOUGHT, {"type": "text", "text": text}))


def think() -> Reply:
    return Reply((THOUGHT,))


def empty() -> Reply:
    return Reply()


def call(name: str, /, **arguments) -> Reply:
    return raw_call(name, arguments)


def raw_call(name: str, arguments: dict | str) -> Reply:
    """A string is streamed as it is, so it can be JSON that is cut short."""
    return Reply((THOUGHT, {"type": "tool_use", "name": name, "input": arguments}), "tool_use")


def submit(**arguments) -> Reply:
    return call("submit", **arguments)


def opinion(bug="yes", test="yes", fix="yes", reason="I followed the code.", **more) -> Reply:
    answers = {"bug_is_real": bug, "test_is_right": test, "fix_is_sound": fix}
    return submit(**{k: {"reason": reason, "answer": v} for k, v in answers.items()}, **more)


def refusal(category: str | None = None) -> Reply:
    return empty().stopping("refusal", type="refusal", category=category)


def searched(urls, then: Reply | None = None) -> Reply:
    """`urls` is a list, or a mapping to titles. Without `then`, the turn pauses."""
    titles = urls if isinstance(urls, dict) else {url: f"Title of {url}" for url in urls}
    results = [
        {"type": "web_search_result", "url": url, "title": title, "encrypted_content": "c2VhbGVk"}
        for url, title in titles.items()
    ]
    reply = _served("web_search", {"query": "anything"}, results, then)
    so_far = reply.usage.get("server_tool_use", {}).get("web_search_requests", 0)
    return reply.using(server_tool_use={"web_search_requests": so_far + 1})


def search_failed(code: str, then: Reply | None = None) -> Reply:
    error = {"type": "web_search_tool_result_error", "error_code": code}
    return _served("web_search", {"query": "anything"}, error, then)


def fetched(url: str, title: str, then: Reply | None = None) -> Reply:
    source = {"type": "text", "media_type": "text/plain", "data": "The page."}
    page = {"type": "document", "title": title, "source": source}
    result = {"type": "web_fetch_result", "url": url, "content": page}
    return _served("web_fetch", {"url": url}, result, then)


def researched(searches: int, fetches: int, then: Step, *, cached: bool = False) -> Step:
    """Searches and fetches in one reply, as far as the request allows, and reports usage as the
    API does: the prompt is read again after each result, and the readings are added up."""

    def step(body: dict) -> Reply:
        tools = {tool["name"]: tool for tool in body["tools"]}
        found = min(searches, tools["web_search"]["max_uses"])
        read = min(fetches, tools["web_fetch"]["max_uses"])
        page = min(PAGE_TOKENS, tools["web_fetch"].get("max_content_tokens", PAGE_TOKENS))
        reply = then(body) if callable(then) else then
        for number in range(read):
            reply = fetched(f"https://example.com/{number}", "A page", reply)
        for number in range(found):
            reply = searched([f"https://example.com/{number}"], reply)
        growth = [len(json.dumps(body)) // 4, *[SEARCH_TOKENS] * found, *[page] * read]
        *earlier, last = itertools.accumulate(growth)
        first, total = {"input_tokens": growth[0]}, {"input_tokens": sum(earlier) + last}
        if cached:
            first = {"input_tokens": 0, "cache_creation_input_tokens": growth[0]}
            total = first | {"cache_creation_input_tokens": last}
            total["cache_read_input_tokens"] = sum(earlier)
        return replace(reply.using(**total), first_turn=first)

    return step


def thinking(tokens: int, then: Step) -> Step:
    """Thinks for that many tokens first, and is cut off where the request allows fewer."""

    def step(body: dict) -> Reply:
        if body["max_tokens"] < tokens:
            return think().stopping("max_tokens").using(output_tokens=body["max_tokens"])
        return (then(body) if callable(then) else then).using(output_tokens=tokens)

    return step


def http_error(status: int, message: str = "scripted", retry_after: int | None = 0) -> HttpError:
    return HttpError(status, message, retry_after)


def _served(tool: str, arguments: dict, result, then: Reply | None) -> Reply:
    use = {"type": "server_tool_use", "id": f"srvtoolu_{next(_ids)}", "name": tool}
    answer = {"type": f"{tool}_tool_result", "tool_use_id": use["id"], "content": result}
    return Reply((use | {"input": arguments}, answer)) + (then or empty().stopping("pause_turn"))


class Model(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[dict] = []
        self.reviews: list[dict] = []
        self.opinions: deque[Step] = deque()
        self.exchanges: list[dict] = []
        """The bodies of identity federation's token requests."""
        self.refusals: list[str] = []
        self.workspace_id: str | None = None
        """If set, the key can act on several workspaces, and each request must name this one."""
        self.connections = 0
        self.stopped = threading.Event()
        self._steps: deque[Step] = deque()
        self._otherwise: Step | None = None

    def script(self, *steps: Step) -> None:
        """One for each request, in order. A step may be a function of the request's body."""
        self._steps.extend(steps)

    def always(self, step: Step) -> None:
        """For every request after the script has run out."""
        self._otherwise = step

    def results(self, request: int = -1) -> list[dict]:
        """The tool results that a request ended with."""
        return _blocks(self.requests[request]["messages"][-1], "tool_result")

    def answer(self, body: dict) -> Reply | HttpError:
        is_review = "fix_is_sound" in json.dumps(body.get("tools", []))
        (self.reviews if is_review else self.requests).append(body)
        if objection := next(objections(body), None):
            return self._refuse(objection)
        steps, otherwise = (
            (self.opinions, opinion()) if is_review else (self._steps, self._otherwise)
        )
        step = steps.popleft() if steps else otherwise
        if step is None:
            return self._refuse(f"the script has no reply for request {len(self.requests)}")
        return step(body) if callable(step) else step

    def process_request(self, request, client_address) -> None:
        self.connections += 1
        super().process_request(request, client_address)

    def _refuse(self, objection: str) -> HttpError:
        self.refusals.append(objection)
        return HttpError(400, objection)


@pytest.fixture
def model(isolated, monkeypatch) -> Iterator[Model]:
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setattr("bot.agent.loop.RETRY_SECONDS", (0, 0, 0))
        yield server
        server.stopped.set()
        server.shutdown()
    assert not server.refusals


def objections(body: dict) -> Iterator[str]:
    """What the real API would answer with a 400."""
    for name in body.keys() & {"temperature", "top_p", "top_k", "thinking"}:
        yield f"{name} is not supported"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "forced tool_choice is not supported"
    if body.get("max_tokens", 0) < 1 or not body.get("stream"):
        yield "max_tokens must be positive, and this server only streams"
    if body.get("output_config", {}).get("effort", "low") not in _EFFORTS:
        yield "effort is not one of the known levels"
    if any(tool.get("max_uses", 1) < 1 for tool in body.get("tools", [])):
        yield "max_uses must be positive"
    schemas = [tool["input_schema"] for tool in body.get("tools", []) if tool.get("strict")]
    nodes = [node for schema in schemas for node in _schema_nodes(schema)]
    for node in nodes:
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            yield "a strict schema must set additionalProperties to false"
        for keyword in node.keys() & {"minimum", "maximum", "minLength", "maxLength", "maxItems"}:
            yield f"a strict schema can't have {keyword}"
    if sum(len(n.get("properties", ())) - len(n.get("required", ())) for n in nodes) > 24:
        yield "strict schemas can have at most 24 optional parameters"
    yield from _history_objections(body["messages"])


def _history_objections(messages: list[dict]) -> Iterator[str]:
    for message, following in itertools.pairwise([*messages, {"content": []}]):
        if not message["content"] or any(not t["text"].strip() for t in _blocks(message, "text")):
            yield "messages and text blocks must contain non-whitespace text"
        if any(thought != THOUGHT for thought in _blocks(message, "thinking")):
            yield "thinking blocks can't be modified"
        asked = [use["id"] for use in _blocks(message, "tool_use")]
        if asked != [result["tool_use_id"] for result in _blocks(following, "tool_result")]:
            yield "each tool_use needs its tool_result in the next message"
    if messages[-1]["role"] == "assistant" and not _blocks(messages[-1], "server_tool_use"):
        yield "prefill is not supported"


def _blocks(message: dict, kind: str) -> list[dict]:
    content = message["content"]
    return [] if isinstance(content, str) else [each for each in content if each["type"] == kind]


def _schema_nodes(schema: dict) -> Iterator[dict]:
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    children += schema.get("anyOf", []) + ([schema["items"]] if "items" in schema else [])
    for child in children:
        yield from _schema_nodes(child)


def _events(reply: Reply, model_name: str) -> Iterator[dict]:
    at_start = reply.first_turn or {k: n for k, n in reply.usage.items() if k != "server_tool_use"}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "content": []}
    message |= {"model": model_name, "usage": at_start | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message}
    yield {"type": "ping"}
    for index, block in enumerate(reply.content):
        opening, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    if reply.fault == "error":
        yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    elif reply.fault == "garbage":
        yield {"type": "content_block_delta"}
    elif not reply.fault:
        delta = {"stop_reason": reply.stop_reason, "stop_details": reply.stop_details}
        yield {
            "type": "message_delta",
            "delta": delta,
            "usage": reply.usage | ({} if reply.first_turn else {"input_tokens": None}),
        }
        yield {"type": "message_stop"}


def _split(block: dict) -> tuple[dict, list[dict]]:
    """A block as it opens, and the deltas that fill it."""

    def halves(kind: str, name: str, text: str) -> list[dict]:
        middle = len(text) // 2
        return [{"type": kind, name: half} for half in (text[:middle], text[middle:])]

    match block["type"]:
        case "text":
            cited = [{"type": "citations_delta", "citation": c} for c in block.get("citations", [])]
            return {"type": "text", "text": ""}, cited + halves("text_delta", "text", block["text"])
        case "thinking":
            signed = {"type": "signature_delta", "signature": block["signature"]}
            thought = halves("thinking_delta", "thinking", block["thinking"])
            return block | {"thinking": "", "signature": ""}, [*thought, signed]
        case "tool_use" | "server_tool_use":
            given = block["input"]
            text = given if isinstance(given, str) else json.dumps(given)
            opening = {"id": f"toolu_{next(_ids)}"} | block | {"input": {}}
            return opening, halves("input_json_delta", "partial_json", text)
    return block, []


def as_stream(reply: Reply, model_name: str) -> bytes:
    return b"".join(map(_sse, _events(reply, model_name)))


def _sse(event: dict) -> bytes:
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Model

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client hangs up at its deadline
            super().handle()

    def do_GET(self) -> None:
        """Also stands in for the Actions runner's identity endpoint, whose token names its path."""
        if self.path.startswith("/v1/models/"):
            self._describe_model(self.path.rpartition("/")[2])
        elif self.headers["Authorization"] == f"Bearer {IDENTITY_REQUEST_TOKEN}":
            self._send_json(200, {"value": f"jwt:{self.path}"})
        else:
            self._send_json(403, {})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/oauth/token":
            self.server.exchanges.append(body)
            self._send_json(200, {"access_token": FEDERATED_TOKEN, "expires_in": 3600})
        elif self.path != "/v1/messages" or self.headers["Content-Type"] != "application/json":
            self._send_error(HttpError(404, "not found"))
        elif not (self.headers["X-Api-Key"] or self.headers["Authorization"]):
            self._send_error(HttpError(401, "no credentials"))
        elif self._lacks_workspace():
            self._send_error(_NO_WORKSPACE)
        elif isinstance(answer := self.server.answer(body), HttpError):
            self._send_error(answer)
        else:
            self._stream(answer, body["model"])

    def log_message(self, *args) -> None:
        """Keeps the tests' output clean."""

    def _lacks_workspace(self) -> bool:
        return self.headers["anthropic-workspace-id"] != self.server.workspace_id

    def _describe_model(self, name: str) -> None:
        given = self.headers["X-Api-Key"] or self.headers.get("Authorization", "")
        if given.removeprefix("Bearer ") not in (KEY, FEDERATED_TOKEN):
            self._send_error(HttpError(401, "invalid credentials"))
        elif self._lacks_workspace():
            self._send_error(_NO_WORKSPACE)
        elif not name.startswith("claude-"):
            self._send_error(HttpError(404, f"model: {name}"))
        else:
            self._send_json(200, {"type": "model", "id": name})

    def _stream(self, reply: Reply, model_name: str) -> None:
        self._start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self._chunk(as_stream(reply, model_name))
        while reply.fault == "hang" and not self.server.stopped.wait(0.02):
            self._chunk(_sse({"type": "ping"}))
        if reply.fault == "drop":
            self.close_connection = True
        else:
            self._chunk(b"")

    def _send_error(self, error: HttpError) -> None:
        body = {"type": "error", "error": {"type": "api_error", "message": error.message}}
        wait = {} if error.retry_after is None else {"Retry-After": error.retry_after}
        self._send_json(error.status, body, wait)

    def _send_json(self, status: int, body: dict, headers: dict | None = None) -> None:
        data = json.dumps(body).encode()
        described = {"Content-Type": "application/json", "Content-Length": len(data)}
        self._start(status, described | (headers or {}))
        self.wfile.write(data)

    def _start(self, status: int, headers: dict) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
